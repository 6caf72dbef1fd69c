use std::ops::Bound::{self, Excluded, Included, Unbounded};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::dates::DateContext;

fn with_field(definition: Value) -> Value {
    json!({"properties": {"f": definition}})
}

fn merged(first: &Value, second: &Value) -> Result<Mapping, ApiError> {
    Mapping::parse(first).unwrap().merged(second, &IndexSettings::default())
}

fn kind(name: &str) -> FieldKind {
    FieldKind::named(name).unwrap()
}

fn rich_mapping() -> Value {
    json!({
        "dynamic": "strict",
        "_meta": {"owner": "docs"},
        "_routing": {"required": true},
        "date_detection": false,
        "properties": {
            "at": {"type": "date", "format": "yyyy", "null_value": "1999"},
            "blob": {"type": "object", "enabled": false},
            "title": {"type": "text", "norms": false, "fields": {"raw": {"type": "keyword", "ignore_above": 9}}},
            "user": {"dynamic": "true", "properties": {"age": {"type": "byte", "coerce": false}}},
        },
    })
}

#[test]
fn a_mapping_shows_as_it_was_given_and_merging_that_changes_nothing() {
    let mapping = Mapping::parse(&rich_mapping()).unwrap();
    assert_eq!(mapping.to_json(), rich_mapping());
    assert_eq!(merged(&rich_mapping(), &rich_mapping()).unwrap(), mapping);
    assert_eq!(Mapping::default().to_json(), json!({}));
}

#[test]
fn a_mapping_survives_storage_and_the_wire() {
    let mapping = merged(&rich_mapping(), &json!({"properties": {"a.b": {"type": "long"}}})).unwrap();
    assert_eq!(mapping, serde_json::from_slice(&serde_json::to_vec(&mapping).unwrap()).unwrap());
    assert_eq!(mapping, rmp_serde::from_slice(&rmp_serde::to_vec_named(&mapping).unwrap()).unwrap());
}

#[test]
fn parameters_are_shown_in_their_normal_form_without_defaults() {
    for (given, shown) in [
        (json!({"type": "text", "index": "true", "store": false, "doc_values": false}), json!({"type": "text"})),
        (json!({"type": "keyword", "null_value": 5}), json!({"type": "keyword", "null_value": "5"})),
        (json!({"type": "long", "null_value": "5"}), json!({"type": "long", "null_value": 5})),
        (json!({"type": "boolean", "null_value": "true"}), json!({"type": "boolean", "null_value": true})),
        (json!({"type": "date", "format": "strict_date_optional_time||epoch_millis"}), json!({"type": "date"})),
        (json!({"properties": [], "dynamic": false}), json!({"type": "object", "dynamic": "false"})),
    ] {
        assert_eq!(Mapping::parse(&with_field(given)).unwrap().to_json(), with_field(shown));
    }
}

#[test]
fn what_is_invalid_or_unsupported_is_refused_by_name() {
    for (json, expected) in [
        (with_field(json!({})), "No type specified for field [f]"),
        (with_field(json!("long")), "[f] on mapper [_doc] must be an object"),
        (with_field(json!({"type": "geo_point"})), "type [geo_point] declared on field [f]: Skerry does not support"),
        (with_field(json!({"type": "text", "copy_to": "all"})), "[copy_to] on mapper [f]"),
        (with_field(json!({"type": "long", "store": true})), "[store] on mapper [f]"),
        (with_field(json!({"type": "text", "analyzer": "english"})), "does not support the analyzer [english]"),
        (with_field(json!({"type": "keyword", "index": "no"})), "[index] on mapper [f] must be true or false"),
        (with_field(json!({"type": "keyword", "index_options": "positions"})), "[index_options: positions]"),
        (with_field(json!({"type": "byte", "null_value": 300})), "[null_value] on field [f]"),
        (with_field(json!({"type": "date", "format": "nope"})), "[format] on field [f]"),
        (with_field(json!({"type": "text", "fields": {"a.b": {"type": "long"}}})), "contain '.'"),
        (with_field(json!({"type": "object", "subobjects": false})), "[subobjects] on mapper [f]"),
        (json!({"properties": {"": {"type": "long"}}}), "empty string"),
        (json!({"properties": {"_id": {"type": "long"}}}), "[_id] is a metadata field"),
        (json!({"dynamic": "runtime"}), "[dynamic: runtime]"),
        (json!({"dynamic_templates": [{}]}), "[dynamic_templates]"),
        (json!({"_source": {"enabled": false}}), "[enabled: false] on mapper [_source]"),
        (json!({"_source": {"excludes": ["a"]}}), "[excludes] on mapper [_source]"),
    ] {
        let error = Mapping::parse(&json).unwrap_err();
        assert_eq!(error.kind, ErrorKind::MapperParsing, "{json}");
        assert!(error.reason.contains(expected), "{json}: {error}");
    }
}

#[test]
fn a_merge_cannot_change_how_existing_values_were_indexed() {
    for (first, second, expected) in [
        (json!({"type": "long"}), json!({"type": "text"}), "cannot be changed from type [long] to [text]"),
        (json!({"type": "long"}), json!({"type": "object"}), "can't merge a non object mapping [f]"),
        (json!({"type": "object"}), json!({"type": "long"}), "can't merge a non object mapping [f]"),
        (json!({"type": "long", "index": false}), json!({"type": "long"}), "[index] from [false] to [true]"),
        (json!({"type": "text", "norms": false}), json!({"type": "text"}), "[norms] from [false] to [true]"),
        (json!({"type": "date"}), json!({"type": "date", "format": "yyyy"}), "[format] from [default] to [yyyy]"),
        (json!({"enabled": false}), json!({"enabled": true}), "[enabled] parameter can't be updated"),
    ] {
        let error = merged(&with_field(first), &with_field(second)).unwrap_err();
        assert_eq!(error.kind, ErrorKind::IllegalArgument);
        assert!(error.reason.contains(expected), "{error}");
    }
    assert!(merged(&rich_mapping(), &json!({"_routing": {"required": false}})).is_err());
}

#[test]
fn a_merge_adds_fields_after_the_old_and_updates_what_it_may() {
    let first = with_field(json!({"type": "text", "fields": {"z": {"type": "keyword", "ignore_above": 5}}}));
    let fields = json!({"a": {"type": "long"}, "z": {"type": "keyword"}});
    let second = with_field(json!({"type": "text", "norms": false, "fields": fields}));
    let mapping = merged(&first, &second).unwrap();
    assert_eq!(mapping.to_json(), second);
    assert_eq!(mapping.fields().iter().map(|field| &field.path).collect::<Vec<_>>(), ["f", "f.z", "f.a"]);
    assert_eq!(mapping.field("f").unwrap().multi_fields, [FieldId(1), FieldId(2)]);
}

#[test]
fn objects_and_multi_fields_count_towards_the_limits() {
    let json = json!({"properties": {"a.b": {"type": "text", "fields": {"raw": {"type": "keyword"}}}}});
    let under = |settings| Mapping::default().merged(&json, &IndexSettings::parse(&settings).unwrap());
    assert!(under(json!({"mapping.total_fields.limit": 3, "mapping.depth.limit": 2})).is_ok());
    assert!(under(json!({"mapping.total_fields.limit": 2})).unwrap_err().reason.contains("total fields [2]"));
    assert!(under(json!({"mapping.depth.limit": 1})).unwrap_err().reason.contains("depth [1]"));
}

#[test]
fn an_object_or_a_pattern_stands_for_the_fields_within_it() {
    let mapping = Mapping::parse(&rich_mapping()).unwrap();
    let within = |pattern| mapping.fields_within(pattern).iter().map(|field| field.path.as_str()).collect::<Vec<_>>();
    assert_eq!(within("title"), ["title"]);
    assert_eq!(within("user"), ["user.age"]);
    assert_eq!(within("t*"), ["title", "title.raw"]);
    assert!(within("use").is_empty());
}

fn integer_range(name: &str, lower: Bound<Value>, upper: Bound<Value>) -> Result<Option<(i64, i64)>, ApiError> {
    let range = kind(name).range(lower.as_ref(), upper.as_ref(), &DateContext::default())?;
    Ok(range.map(|range| (decode_i64(*range.start()), decode_i64(*range.end()))))
}

#[test]
fn a_range_holds_exactly_the_values_between_its_bounds() {
    for (name, lower, upper, expected) in [
        ("long", Excluded(json!(-1.5)), Excluded(json!("2.5")), Some((-1, 2))),
        ("long", Included(json!(-0.5)), Included(json!(0.5)), Some((0, 0))),
        ("long", Included(json!(1.5)), Included(json!(1.5)), None),
        ("long", Excluded(json!(i64::MAX)), Unbounded, None),
        ("long", Included(Value::Null), Excluded(json!("9007199254740993")), Some((i64::MIN, 9_007_199_254_740_992))),
        ("byte", Included(json!(1)), Included(json!(1000)), Some((1, 1000))),
        ("boolean", Excluded(json!(false)), Included(json!("true")), Some((1, 1))),
        ("date", Excluded(json!("1970-01-01")), Included(json!("1970-01-02")), Some((86_400_000, 172_799_999))),
    ] {
        assert_eq!(integer_range(name, lower.clone(), upper), Ok(expected), "{name} {lower:?}");
    }
}

#[test]
fn a_literal_that_the_type_cannot_hold_is_refused() {
    for (name, literal) in [
        ("long", json!("x")),
        ("long", json!(true)),
        ("long", Value::Null),
        ("integer", json!(3e10)),
        ("float", json!(1e50)),
        ("boolean", json!(1)),
        ("date", json!("junk")),
    ] {
        assert!(kind(name).term_range(&literal, &DateContext::default()).is_err(), "{name} {literal}");
    }
}

#[test]
fn a_float_is_searched_and_sorted_at_its_own_precision() {
    let (float, stored) = (kind("float"), encode_f64(1.1_f32.into()));
    assert_eq!(float.term_range(&json!(1.1), &DateContext::default()), Ok(Some(stored..=stored)));
    assert_eq!((float.sort_value(stored), float.bucket_key(stored)), (json!(1.1), json!(1.100000023841858)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn encodings_keep_the_order_of_numbers(integers: (i64, i64), doubles: (f64, f64)) {
        prop_assert_eq!(encode_i64(integers.0).cmp(&encode_i64(integers.1)), integers.0.cmp(&integers.1));
        prop_assert_eq!(encode_f64(doubles.0).cmp(&encode_f64(doubles.1)), doubles.0.total_cmp(&doubles.1));
    }

    #[test]
    fn search_after_takes_back_any_sort_value(integer: i64, float in any::<f32>().boxed().prop_union(Just(f32::INFINITY).boxed())) {
        let (integer, float) = (encode_i64(integer), encode_f64(float.into()));
        for (name, encoded) in [("short", integer), ("date", integer), ("float", float), ("double", float)] {
            prop_assert_eq!(kind(name).encode(&kind(name).sort_value(encoded), &DateContext::default()), Ok(encoded));
        }
    }
}
