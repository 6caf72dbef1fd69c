use bytes::Bytes;
use serde_json::{Value, json};

use super::*;
use crate::mapping::Mapping;
use crate::settings::IndexSettings;

fn mapping_of(properties: Value) -> Mapping {
    Mapping::parse(&json!({"properties": properties})).unwrap()
}

fn new_fields(mapping: &Mapping, source: &str) -> DynamicFields {
    match parse_document(mapping, source.as_bytes()).unwrap() {
        Parsed::NeedsFields(fields) => fields,
        Parsed::Document(_) => panic!("{source} has no new fields"),
    }
}

/// Parses as a primary does, growing the mapping if it must. Returns each value as `path=value`.
fn index(mapping: &mut Mapping, source: &str) -> Result<String, ApiError> {
    match parse_document(mapping, source.as_bytes())? {
        Parsed::Document(document) => Ok(describe(mapping, &document)),
        Parsed::NeedsFields(fields) => {
            let grown = mapping.with_dynamic(&fields, &IndexSettings::default())?;
            assert_ne!(grown, *mapping, "{source} would be parsed for ever");
            *mapping = grown;
            index(mapping, source)
        }
    }
}

fn describe(mapping: &Mapping, document: &ParsedDocument) -> String {
    let values = document.values().map(|(id, value)| {
        let field = &mapping.fields()[id.index()];
        match value {
            FieldValue::Text(text) => format!("{}={text}", field.path),
            FieldValue::Keyword(term) => format!("{}={}", field.path, str::from_utf8(term).unwrap()),
            FieldValue::Number(encoded) => format!("{}={}", field.path, field.kind.sort_value(encoded)),
        }
    });
    values.collect::<Vec<_>>().join(" ")
}

fn index_value(definition: Value, value: &str) -> Result<String, ApiError> {
    index(&mut mapping_of(json!({"f": definition})), &format!(r#"{{"f":{value}}}"#))
}

#[test]
fn a_new_field_takes_its_type_from_its_first_value() {
    let text = json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}});
    for (value, expected) in [
        (json!("fern"), text.clone()),
        (json!("2015"), text),
        (json!([null, 1]), json!({"type": "long"})),
        (json!(1.0), json!({"type": "float"})),
        (json!(true), json!({"type": "boolean"})),
        (json!("2015-01"), json!({"type": "date"})),
        (json!("2015/01/02"), json!({"type": "date", "format": "yyyy/MM/dd HH:mm:ss||yyyy/MM/dd||epoch_millis"})),
        (json!({}), json!({"type": "object"})),
        (json!([{"a.b": 1}]), json!({"properties": {"a": {"properties": {"b": {"type": "long"}}}}})),
        (json!(null), Value::Null),
        (json!([]), Value::Null),
    ] {
        let mut mapping = Mapping::default();
        index(&mut mapping, &json!({"f": value}).to_string()).unwrap();
        assert_eq!(mapping.to_json()["properties"]["f"], expected, "{value}");
    }
}

#[test]
fn detection_in_strings_can_be_switched() {
    let mut mapping = Mapping::parse(&json!({"date_detection": false, "numeric_detection": true})).unwrap();
    index(&mut mapping, r#"{"a":"2015-01-01","b":"7","c":"7.5","d":"NaN"}"#).unwrap();
    let kinds = ["a", "b", "c", "d"].map(|path| mapping.field(path).unwrap().kind.name());
    assert_eq!(kinds, ["text", "long", "float", "text"]);
}

#[test]
fn values_come_in_document_order_with_their_multi_fields() {
    let values = index(&mut Mapping::default(), r#"{"z":[["a\tb"],null],"o.n":1,"o":[{"n":2}],"t.":true}"#);
    assert_eq!(values.unwrap(), "z=a\tb z.keyword=a\tb o.n=1 o.n=2 t=1");
}

#[test]
fn values_are_coerced_as_in_elasticsearch() {
    for (kind, value, expected) in [
        ("long", r#"["+12",1.9,"-1.9",1e3,".5",""]"#, "f=12 f=1 f=-1 f=1000 f=0"),
        ("long", r#""9007199254740993.5""#, "f=9007199254740993"),
        ("byte", r#"[127.9,"-128.5"]"#, "f=127 f=-128"),
        ("double", r#"[" 1.5 ",-0,-0.0]"#, "f=1.5 f=0.0 f=-0.0"),
        ("float", "16777217", "f=16777216.0"),
        ("boolean", r#"["true",""]"#, "f=1 f=0"),
        ("date", r#"[20150,"1970-01-02"]"#, "f=20150 f=86400000"),
        ("keyword", r#"[1.50,true,""]"#, "f=1.50 f=true f="),
    ] {
        assert_eq!(index_value(json!({"type": kind}), value).as_deref(), Ok(expected), "{kind} {value}");
    }
}

#[test]
fn a_value_that_does_not_fit_names_its_field_and_type() {
    for (kind, values) in [
        ("long", &[r#"" 12""#, "true", "9223372036854775808", "1e30", "{}"][..]),
        ("integer", &["2147483648"]),
        ("short", &["-32769"]),
        ("byte", &["128"]),
        ("double", &["1e400", r#""NaN""#]),
        ("float", &["1e39", r#""Infinity""#]),
        ("boolean", &["1", r#""True""#]),
        ("date", &[r#""""#, "true"]),
        ("keyword", &[r#"{"a":1}"#]),
    ] {
        for value in values {
            let error = index_value(json!({"type": kind}), value).unwrap_err();
            assert_eq!(error.kind, ErrorKind::MapperParsing);
            assert!(error.reason.contains(&format!("field [f] of type [{kind}]")), "{error}");
        }
    }
}

#[test]
fn without_coercion_only_exact_numbers_fit() {
    let strict = |value| index_value(json!({"type": "long", "coerce": false}), value);
    assert_eq!(strict("1.0").unwrap(), "f=1");
    assert!([r#""1""#, r#""""#, "1.5"].into_iter().all(|value| strict(value).is_err()));
}

#[test]
fn each_field_and_multi_field_has_its_own_null_value() {
    let definition =
        json!({"type": "long", "null_value": 7, "fields": {"k": {"type": "keyword", "null_value": "none"}}});
    assert_eq!(index_value(definition, r#"[null,"",[]]"#).unwrap(), "f=7 f.k=none f=7 f.k=");
}

#[test]
fn ignore_above_counts_utf16_units() {
    let values = index_value(json!({"type": "keyword", "ignore_above": 2}), r#"["ab","abc","éé","😀","a😀"]"#);
    assert_eq!(values.unwrap(), "f=ab f=éé f=😀");
}

#[test]
fn an_immense_term_is_refused_wherever_it_would_be_indexed() {
    let (longest, immense) = (json!("x".repeat(32_766)).to_string(), json!("x".repeat(32_767)).to_string());
    for definition in [json!({"type": "keyword"}), json!({"type": "text", "analyzer": "keyword"})] {
        assert!(index_value(definition.clone(), &longest).is_ok());
        assert!(index_value(definition, &immense).unwrap_err().reason.contains("immense term"));
    }
    assert!(index_value(json!({"type": "text"}), &immense).is_ok());
    assert!(index_value(json!({"type": "keyword", "index": false, "doc_values": false}), &immense).is_ok());
}

#[test]
fn positions_cannot_overflow() {
    let values = json!(vec!["a"; 2200]).to_string();
    let error = index_value(json!({"type": "text", "position_increment_gap": 1_000_000}), &values).unwrap_err();
    assert!(error.reason.contains("too many values"), "{error}");
}

#[test]
fn an_object_follows_the_dynamic_setting_around_it_unless_it_has_its_own() {
    let properties = json!({
        "inherits": {"type": "object"},
        "open": {"type": "object", "dynamic": true},
        "closed": {"dynamic": false, "properties": {"n": {"type": "long"}}},
        "off": {"enabled": false, "properties": {"n": {"type": "long"}}},
    });
    let mut mapping = Mapping::parse(&json!({"dynamic": "strict", "properties": properties})).unwrap();
    let source = r#"{"open":{"a.b":1},"closed":{"x":{"y":1},"n":2},"off":[1,{"":1}],"off.n":3}"#;
    assert_eq!(index(&mut mapping, source).unwrap(), "open.a.b=1 closed.n=2");
    for (source, expected) in [(r#"{"x":null}"#, "[x] within [_doc]"), (r#"{"inherits.x":1}"#, "[x] within [inherits]")]
    {
        let error = index(&mut mapping, source).unwrap_err();
        assert_eq!(error.kind, ErrorKind::StrictDynamicMapping);
        assert!(error.reason.contains(expected), "{error}");
    }
}

#[test]
fn a_refused_document_leaves_the_mapping_alone() {
    use ErrorKind::{IllegalArgument, MapperParsing};
    let too_many = (0..1000).map(|n| (n.to_string(), n)).collect::<Value>().to_string();
    let nested = |depth| format!(r#"{{"{}a":1}}"#, "a.".repeat(depth));
    let too_long = format!(r#"{{"{}":1}}"#, "é".repeat(600));
    for (source, kind, expected) in [
        ("[]", MapperParsing, "expected an object"),
        (r#"{"a":1,"a":2}"#, MapperParsing, "Duplicate field 'a'"),
        (r#"{"a":1,"_id":"1"}"#, MapperParsing, "[_id] is a metadata field"),
        (r#"{"a":{"":1}}"#, MapperParsing, "empty string"),
        (r#"{"a..b":1}"#, MapperParsing, "dot"),
        (r#"{"a":99999999999999999999}"#, MapperParsing, "out of range for a long"),
        (r#"{"a":1,"o":[1]}"#, MapperParsing, "found a concrete value"),
        (r#"{"t.raw":"x"}"#, MapperParsing, "field [t] of type [text]"),
        (r#"{"a":[1,1.5]}"#, IllegalArgument, "from type [long] to [float]"),
        (r#"{"a":1,"a.b":1}"#, IllegalArgument, "non object mapping [a]"),
        (&too_many, IllegalArgument, "Limit of total fields [1000]"),
        (&nested(20), IllegalArgument, "Limit of mapping depth [20]"),
        (&nested(20_000), IllegalArgument, "Limit of mapping depth"),
        (&too_long, IllegalArgument, "longer than 1024 bytes"),
    ] {
        let before =
            mapping_of(json!({"o": {"type": "object"}, "t": {"type": "text", "fields": {"raw": {"type": "keyword"}}}}));
        let mut mapping = before.clone();
        let error = index(&mut mapping, source).unwrap_err();
        assert_eq!((error.kind, mapping), (kind, before), "{error}");
        assert!(error.reason.contains(expected), "{error}");
    }
}

#[test]
fn when_documents_disagree_on_a_new_field_the_first_wins() {
    let (empty, settings) = (Mapping::default(), IndexSettings::default());
    let mut fields = new_fields(&empty, r#"{"a":1}"#);
    fields.extend(new_fields(&empty, r#"{"a":{"b":1},"c":true}"#));
    let grown = empty.with_dynamic(&fields, &settings).unwrap();
    assert_eq!(grown, mapping_of(json!({"a": {"type": "long"}, "c": {"type": "boolean"}})));
    assert_eq!(grown.with_dynamic(&new_fields(&empty, r#"{"c":"x"}"#), &settings).unwrap(), grown);
}

#[test]
fn a_replay_leaves_out_what_no_longer_fits() {
    let properties = json!({"n": {"type": "long", "fields": {"k": {"type": "keyword"}}}, "o": {"type": "object"}});
    let mapping = Mapping::parse(&json!({"dynamic": "strict", "properties": properties})).unwrap();
    let source = br#"{"unknown":1,"o":[1,{"":2}],"n.x":1,"n":["x",{"a":1},3]}"#;
    assert_eq!(describe(&mapping, &reparse_document(&mapping, source)), "n.k=x n=3 n.k=3");
}

#[test]
fn an_update_merges_objects_and_replaces_everything_else() {
    let current = br#"{"z": 1.50, "o": {"a": 1, "b": [1, 2]}, "s": {"x": 1}}"#;
    let merged = merge_source(current, br#"{"new":null,"o":{"b":[3],"c":{}},"s":0}"#).unwrap().unwrap();
    assert_eq!(merged, r#"{"z":1.50,"o":{"a":1,"b":[3],"c":{}},"s":0,"new":null}"#);
}

#[test]
fn an_update_that_changes_nothing_says_so() {
    let current = br#"{"n":1,"o":{"s":"a"},"l":[{"a":1,"b":2}]}"#;
    for partial in ["{}", r#"{"o":{}}"#, r#"{"o":{"s":"\u0061"}}"#, r#"{"l":[{"b":2,"a":1}]}"#] {
        assert_eq!(merge_source(current, partial.as_bytes()), Ok(None), "{partial}");
    }
    for partial in [r#"{"n":1.0}"#, r#"{"n":"1"}"#, r#"{"x":null}"#] {
        assert!(merge_source(current, partial.as_bytes()).unwrap().is_some(), "{partial}");
    }
    assert_eq!(merge_source(current, b"[]").unwrap_err().kind, ErrorKind::MapperParsing);
}

#[test]
fn a_source_filter_keeps_what_is_included_and_not_excluded() {
    let source = Bytes::from(r#"{"a": {"b":1.50,"c":{"d":2}}, "g":[{"h":1},{"i":2},{},3], "j.k":5, "m":[]}"#);
    for (filter, expected) in [
        (json!(true), str::from_utf8(&source).unwrap()),
        (json!("a.b"), r#"{"a":{"b":1.50}}"#),
        (json!(["j", "m"]), r#"{"j.k":5,"m":[]}"#),
        (json!(["*.h"]), r#"{"g":[{"h":1}]}"#),
        (json!(["x"]), "{}"),
        (json!({"includes": "a", "excludes": "a.*"}), r#"{"a":{}}"#),
        (json!({"includes": "a.c.d", "excludes": "a.c"}), "{}"),
        (json!({"includes": "g", "excludes": "g.h"}), r#"{"g":[{"i":2},3]}"#),
        (json!({"excludes": ["a", "j*"]}), r#"{"g":[{"h":1},{"i":2},{},3],"m":[]}"#),
    ] {
        assert_eq!(SourceFilter::parse(&filter).unwrap().apply(&source).unwrap(), expected, "{filter}");
    }
    assert_eq!(SourceFilter::parse(&json!(false)).unwrap().apply(&source), None);
    assert!([json!(1), json!([1]), json!({"only": "a"})].iter().all(|filter| SourceFilter::parse(filter).is_err()));
}
