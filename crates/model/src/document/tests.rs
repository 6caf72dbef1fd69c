use std::borrow::Cow;

use bytes::Bytes;
use serde_json::{Value, json};

use super::*;
use crate::geo::GeoPoint;
use crate::mapping::{FieldKind, Mapping, range_of_term};
use crate::settings::IndexSettings;

fn mapping_of(properties: Value) -> Mapping {
    Mapping::parse(&json!({"properties": properties})).unwrap()
}

fn new_fields(mapping: &Mapping, source: &str) -> DynamicFields {
    match parse_document(mapping, &IndexSettings::default(), source.as_bytes()).unwrap() {
        Parsed::NeedsFields(fields) => fields,
        Parsed::Document(_) => panic!("{source} has no new fields"),
    }
}

/// Parses as a primary does, growing the mapping if it must. Returns each value as `path=value`.
fn index(mapping: &mut Mapping, source: &str) -> Result<String, ApiError> {
    match parse_document(mapping, &IndexSettings::default(), source.as_bytes())? {
        Parsed::Document(document) => Ok(describe(mapping, &document)),
        Parsed::NeedsFields(fields) => {
            let grown = mapping.with_dynamic(&fields, &IndexSettings::default())?;
            assert_ne!(grown, *mapping, "{source} would be parsed for ever");
            *mapping = grown;
            index(mapping, source)
        }
    }
}

/// Nested documents come first, each in braces.
fn describe(mapping: &Mapping, document: &ParsedDocument) -> String {
    let describe = |(id, value): (FieldId, FieldValue<'_>)| {
        let metadata = || {
            ["_ignored", "_doc_count"].into_iter().flat_map(|name| mapping.resolve(name)).find(|field| field.id == id)
        };
        let field = mapping.fields().get(id.index()).map(Cow::Borrowed).or_else(metadata).unwrap();
        let text = match (value, &field.kind) {
            (FieldValue::Text(text), _) => text.to_owned(),
            (FieldValue::Term(term), FieldKind::Range(element)) => {
                let range = range_of_term(term);
                format!("{}..{}", element.sort_value(*range.start() as u64), element.sort_value(*range.end() as u64))
            }
            (FieldValue::Term(term), kind) => kind.term_text(term).into_owned(),
            (FieldValue::Keyed(term), _) => term.escape_ascii().to_string(),
            (FieldValue::Number(point), FieldKind::GeoPoint) => GeoPoint::decode(point).geohash(3),
            (FieldValue::Number(encoded), kind) => kind.sort_value(encoded).to_string(),
            (FieldValue::Suggestion(suggestion), _) => format!("{}*{}", suggestion.input, suggestion.weight),
        };
        format!("{}={text}", field.path)
    };
    let nested = document
        .nested()
        .map(|(path, values)| format!("{path}{{{}}}", values.map(describe).collect::<Vec<_>>().join(" ")));
    nested.chain(document.values().map(describe)).collect::<Vec<_>>().join(" ")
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
        ("half_float", "1.1", "f=1.0996094"),
        ("unsigned_long", r#"[18446744073709551615,"1.5"]"#, "f=18446744073709551615 f=1"),
        ("date_nanos", r#"["1970-01-01T00:00:01.000000002Z",1.5]"#, "f=1000000002 f=1500000"),
        ("ip", r#"["::ffff:1.2.3.4","FE80::1%eth0"]"#, "f=1.2.3.4 f=fe80::1"),
        ("geo_point", r#"[[10.4,57.6],"u4p",{"lat":57.6,"lon":10.4},null]"#, "f=u4p f=u4p f=u4p"),
        ("geo_point", "[10.4,57.6]", "f=u4p"),
        ("integer_range", r#"[{"gt":1,"lt":"5"},{"lte":null}]"#, "f=2..4 f=-2147483648..2147483647"),
        ("float_range", r#"{"gt":1,"lte":2}"#, "f=1.0000001..2.0"),
        ("date_range", r#"{"gte":"1970-01-01||+1s","lte":"1970-01-02"}"#, "f=1000..86400000"),
        ("rank_feature", "3.001", "f=3.0"),
        ("flattened", r#"{"a":{"b":[1.50,null]}}"#, r"f=1.50 f=a.b\x001.50"),
        ("completion", r#"["a",{"input":["b"," "],"weight":"3"}]"#, "f=a*1 f=b*3 _ignored=f"),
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
        ("half_float", &["70000"]),
        ("unsigned_long", &["-1", "18446744073709551616"]),
        ("date_nanos", &[r#""1969-12-31""#, r#""2263-01-01""#]),
        ("ip", &[r#""1.2.3""#, "1"]),
        ("geo_point", &["[200,0]", r#"{"lat":1}"#, "true", "[1e999,0]"]),
        ("long_range", &["1", r#"{"gt":1,"lt":2}"#, r#"{"from":1}"#]),
        ("date_range", &[r#"{"gte":"now"}"#]),
        ("rank_feature", &["0", "-1", "[1,2]"]),
        ("rank_features", &[r#"{"a":0}"#, r#"{"a":{"b":1}}"#, "1"]),
        ("flattened", &[r#""text""#]),
        ("completion", &[r#"{"input":"a","weight":-1}"#, r#"{"inputs":"a"}"#]),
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
fn a_malformed_value_can_be_left_out_and_noted() {
    let lenient = |kind| json!({"type": kind, "ignore_malformed": true});
    assert_eq!(index_value(lenient("long"), r#"["x",1]"#).unwrap(), "_ignored=f f=1");
    assert_eq!(index_value(lenient("geo_point"), r#"[{"x":1},[370.4,57.6]]"#).unwrap(), "_ignored=f f=u4p");
    assert_eq!(index_value(lenient("ip"), r#"{"a":1}"#).unwrap(), "_ignored=f");
}

#[test]
fn nested_objects_become_documents_that_come_before_their_parents() {
    let inner = json!({"type": "nested", "include_in_parent": true, "properties": {"n": {"type": "long"}}});
    let outer = json!({"type": "nested", "properties": {"b": inner, "m": {"type": "long", "copy_to": "all"}}});
    let mut mapping = mapping_of(json!({"a": outer, "all": {"type": "keyword"}}));
    let values = index(&mut mapping, r#"{"a":[{"m":1,"b":[{"n":2},{}]},null],"a.b.n":3,"_doc_count":4}"#);
    let expected = "a.b{a.b.n=2} a.b{} a{a.m=1 a.b.n=2} a.b{a.b.n=3} a{a.b.n=3} all=1 _doc_count=4";
    assert_eq!(values.unwrap(), expected);
    let too_many = json!({"a": vec![json!({}); 10_001]}).to_string();
    assert!(index(&mut mapping, &too_many).unwrap_err().reason.contains("nested documents has exceeded"));
}

#[test]
fn a_value_is_copied_once_even_to_a_field_that_is_new() {
    let mut mapping =
        mapping_of(json!({"a": {"type": "long", "copy_to": ["b", "x.y"]}, "b": {"type": "long", "copy_to": "a"}}));
    assert_eq!(index(&mut mapping, r#"{"a":1}"#).unwrap(), "a=1 b=1 x.y=1");
}

#[test]
fn the_first_template_that_fits_defines_a_new_field() {
    let templates = json!([
        {"places": {"match": "*_at", "unmatch": "not_*", "mapping": {"type": "geo_point"}}},
        {"lists": {"path_match": "in.*", "match_mapping_type": "object", "mapping": {"type": "nested"}}},
        {"coded": {"match_pattern": "regex", "match": "c[0-9]", "mapping": {"type": "{dynamic_type}", "copy_to": "{name}s"}}},
        {"strings": {"match_mapping_type": "string", "mapping": {"type": "keyword"}}},
    ]);
    let mut mapping = Mapping::parse(&json!({"dynamic_templates": templates})).unwrap();
    let source = r#"{"a_at":{"lat":57.6,"lon":10.4},"b_at":[10,57.6],"not_at":1,"in":{"l":[{"s":"x"}]},"c1":true}"#;
    let expected = "in.l{in.l.s=x} a_at=u4p b_at=u4p not_at=1 c1=1 c1s=1";
    assert_eq!(index(&mut mapping, source).unwrap(), expected);
}

#[test]
fn without_subobjects_a_name_can_be_both_a_field_and_the_start_of_another() {
    let mut mapping = mapping_of(json!({"m": {"type": "object", "subobjects": false}}));
    assert_eq!(index(&mut mapping, r#"{"m.t":1,"m":{"t.max":2,"t":{"min":0}}}"#).unwrap(), "m.t=1 m.t.max=2 m.t.min=0");
    assert_eq!(mapping.to_json()["properties"]["m"]["properties"]["t.max"], json!({"type": "long"}));
}

#[test]
fn the_first_document_decides_a_constant_that_the_mapping_leaves_open() {
    let mut mapping = mapping_of(json!({"c": {"type": "constant_keyword"}}));
    assert_eq!([r#"{"c":"x"}"#, "{}"].map(|source| index(&mut mapping, source).unwrap()), ["c=x"; 2]);
    assert!(index(&mut mapping, r#"{"c":"y"}"#).unwrap_err().reason.contains("only accepts [x]"));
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
fn a_small_source_cannot_become_a_huge_document() {
    let keyed = json!({"k".repeat(30_000): vec![1; 2000]});
    let contexts = json!([{"name": "c", "type": "category"}]);
    let suggested = json!({"input": vec!["a"; 2000], "contexts": {"c": "c".repeat(30_000)}});
    for (definition, value) in
        [(json!({"type": "flattened"}), keyed), (json!({"type": "completion", "contexts": contexts}), suggested)]
    {
        assert!(index_value(definition, &value.to_string()).unwrap_err().reason.contains("repeated for each value"));
    }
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
    assert_eq!(describe(&mapping, &reparse_document(&mapping, &IndexSettings::default(), source)), "n.k=x n=3 n.k=3");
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
