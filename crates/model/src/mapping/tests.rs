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
    FieldKind::of_type(name).unwrap().1
}

fn rich_mapping() -> Value {
    json!({
        "dynamic": "strict",
        "_meta": {"owner": "docs"},
        "_routing": {"required": true},
        "_source": {"excludes": ["blob"]},
        "date_detection": false,
        "dynamic_date_formats": ["yyyy"],
        "dynamic_templates": [{"ids": {"match": "*_id", "mapping": {"type": "keyword"}}}],
        "properties": {
            "also": {"type": "alias", "path": "at"},
            "flat": {"subobjects": false, "properties": {"a": {"type": "ip"}, "a.b": {"type": "flattened"}}},
            "parts": {"type": "nested", "include_in_root": true, "properties": {"n": {"type": "long", "copy_to": ["x"]}}},
            "name": {"type": "search_as_you_type", "doc_values": false, "max_shingle_size": 3},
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
        (
            json!({"type": "text", "search_analyzer": "simple"}),
            json!({"type": "text", "analyzer": "default", "search_analyzer": "simple"}),
        ),
        (
            json!({"type": "geo_point", "null_value": "1,2"}),
            json!({"type": "geo_point", "null_value": {"lat": 1.0, "lon": 2.0}}),
        ),
        (
            json!({"type": "scaled_float", "scaling_factor": "10"}),
            json!({"type": "scaled_float", "scaling_factor": 10.0}),
        ),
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
        (with_field(json!({"type": "join"})), "type [join] declared on field [f]: Skerry does not support"),
        (with_field(json!({"type": "long", "analyzer": "simple"})), "[analyzer] on mapper [f]"),
        (with_field(json!({"type": "scaled_float"})), "required parameter [scaling_factor]"),
        (with_field(json!({"type": "alias", "path": "g"})), "must refer to an existing field"),
        (with_field(json!({"type": "text", "similarity": "mine"})), "Unknown Similarity type [mine]"),
        (with_field(json!({"type": "date", "locale": "de"})), "[locale: de]"),
        (with_field(json!({"type": "keyword", "index": "no"})), "[index] on mapper [f] must be true or false"),
        (with_field(json!({"type": "keyword", "index_options": "positions"})), "[index_options] on mapper [f]"),
        (with_field(json!({"type": "byte", "null_value": 300})), "[null_value] on field [f]"),
        (with_field(json!({"type": "date", "format": "nope"})), "[format] on field [f]"),
        (with_field(json!({"type": "text", "fields": {"a.b": {"type": "long"}}})), "contain '.'"),
        (with_field(json!({"type": "object", "index": false})), "[index] on mapper [f]"),
        (json!({"properties": {"": {"type": "long"}}}), "empty string"),
        (json!({"properties": {"_id": {"type": "long"}}}), "[_id] is a metadata field"),
        (json!({"dynamic": "runtime"}), "[dynamic: runtime]"),
        (json!({"dynamic_templates": [{}]}), "[dynamic_templates]"),
        (json!({"dynamic_templates": [{"t": {"match": "*", "mapping": {"type": "x"}}}]}), "dynamic template [t]"),
        (json!({"_source": {"mode": "synthetic"}}), "[mode] on mapper [_source]"),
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
        (json!({"type": "keyword"}), json!({"type": "wildcard"}), "from type [keyword] to [wildcard]"),
        (json!({"type": "nested"}), json!({"type": "object"}), "from nested to non-nested"),
        (json!({"type": "text"}), json!({"type": "text", "analyzer": "stop"}), "[analyzer] from [default] to [stop]"),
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

#[test]
fn a_name_resolves_through_aliases_keys_and_subfields() {
    let mapping = Mapping::parse(&rich_mapping()).unwrap();
    for (name, expected) in [
        ("also", Some(("at", "date"))),
        ("flat.a.b.c.d", Some(("flat.a.b.c.d", "keyword"))),
        ("name._3gram", Some(("name._3gram", "text"))),
        ("_routing", Some(("_routing", "keyword"))),
        ("title.absent", None),
        ("user", None),
    ] {
        assert_eq!(mapping.resolve(name).as_deref().map(|field| (&*field.path, field.kind.name())), expected);
    }
    assert_eq!(mapping.field("parts.n").unwrap().nested.as_deref(), Some("parts"));
}

#[test]
fn a_field_scores_by_its_own_similarity_or_the_default() {
    let settings = json!({"similarity": {"default": {"type": "BM25", "b": 0}, "mine": {"type": "BM25", "k1": 2}}});
    let settings = IndexSettings::parse(&settings).unwrap();
    for (definition, expected) in [
        (json!({"type": "text"}), Similarity::Bm25 { k1: 1.2, b: 0.0 }),
        (json!({"type": "text", "similarity": "mine"}), Similarity::Bm25 { k1: 2.0, b: 0.75 }),
        (json!({"type": "keyword", "similarity": "boolean"}), Similarity::Boolean),
    ] {
        let mapping = Mapping::default().merged(&with_field(definition), &settings).unwrap();
        assert_eq!(settings.similarity(&mapping.fields()[0]), expected);
    }
    assert!(IndexSettings::parse(&json!({"similarity.mine.type": "DFR"})).is_err());
}

#[test]
fn a_source_value_is_fetched_in_its_normal_form() {
    for (definition, value, expected) in [
        (json!({"type": "long"}), json!("1.9"), json!(1)),
        (json!({"type": "scaled_float", "scaling_factor": 100}), json!(1.151), json!(1.15)),
        (json!({"type": "keyword", "null_value": "none"}), json!(null), json!("none")),
        (json!({"type": "keyword", "ignore_above": 1}), json!("ab"), json!(null)),
        (json!({"type": "ip"}), json!("2001:DB8:0::1"), json!("2001:db8::1")),
        (json!({"type": "geo_point"}), json!("1,2"), json!({"type": "Point", "coordinates": [2.0, 1.0]})),
        (json!({"type": "date_range"}), json!({"lt": "2020"}), json!({"lt": "2020-01-01T00:00:00.000Z"})),
        (
            json!({"type": "date_nanos", "format": "strict_date_optional_time_nanos"}),
            json!("2020-01-01T00:00:00.1234500Z"),
            json!("2020-01-01T00:00:00.12345Z"),
        ),
    ] {
        let mapping = Mapping::parse(&with_field(definition)).unwrap();
        assert_eq!(mapping.fields()[0].source_value(&value, None).unwrap_or_default(), expected);
    }
}

#[test]
fn a_block_of_addresses_covers_its_whole_prefix() {
    let ends = |text| {
        ip_block(text).map(|block| [block.start(), block.end()].map(|end| FieldKind::Ip.term_text(end).into_owned()))
    };
    assert_eq!(ends("10.1.2.3/8").unwrap(), ["10.0.0.0", "10.255.255.255"]);
    assert_eq!(ends("::/0").unwrap(), ["::", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"]);
    assert!(ends("10.0.0.0/33").is_err() && ends("10.0.0").is_err());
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
        ("date_nanos", Included(json!(1)), Included(json!("1970-01-01T00:00:01Z")), Some((1_000_000, 1_999_999_999))),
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
        for (name, encoded) in [("short", integer), ("date", integer), ("date_nanos", integer), ("unsigned_long", integer), ("float", float), ("double", float)] {
            prop_assert_eq!(kind(name).encode(&kind(name).sort_value(encoded), &DateContext::default()), Ok(encoded));
        }
    }
}

#[test]
fn the_kinds_of_definition_in_log_shippers_templates_are_accepted() {
    let keyword = json!({"type": "keyword", "ignore_above": 1024});
    let searchable = json!({"text": {"type": "match_only_text"}, "old": {"type": "text", "norms": false}});
    let json = json!({
        "_meta": {"beat": "filebeat"},
        "_data_stream_timestamp": {"enabled": true},
        "date_detection": false,
        "dynamic_templates": [
            {"labels": {"path_match": "labels.*", "match_mapping_type": "*", "mapping": {"type": "keyword"}}},
            {"cpu": {"path_match": "cpu.*.pct", "mapping": {"type": "scaled_float", "scaling_factor": 1000}}},
            {"strings": {"match_mapping_type": "string", "mapping": keyword}},
        ],
        "properties": {
            "@timestamp": {"type": "date"},
            "data_stream": {"properties": {"dataset": {"type": "constant_keyword"}}},
            "error.stack_trace": {"type": "wildcard", "ignore_above": 1024, "fields": searchable},
            "event.original": {"type": "keyword", "index": false, "doc_values": false, "ignore_above": 1024},
            "geoip": {"dynamic": true, "properties": {"at": {"type": "geo_point"}, "lat": {"type": "half_float"}}},
            "labels": {"type": "object"},
            "log.syslog.structured_data": {"type": "flattened"},
            "elf.sections": {"type": "nested", "properties": {"name": keyword}},
            "source": {"type": "alias", "path": "event.original"},
        },
    });
    let mapping = Mapping::parse(&json).unwrap();
    assert_eq!(Mapping::parse(&mapping.to_json()).unwrap().to_json(), mapping.to_json());
}
