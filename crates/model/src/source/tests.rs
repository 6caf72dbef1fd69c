use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn rewritten(source: &[u8]) -> Result<String, ApiError> {
    let mut out = Vec::new();
    Tree::Object(Tree::parse_object(source)?).write(&mut out);
    Ok(String::from_utf8(out).unwrap())
}

#[test]
fn numbers_keep_their_digits_and_keys_their_order() {
    let source = r#"{"b":1.50,"a":[1E+3,-0,123456789012345678901234567890]}"#;
    assert_eq!(rewritten(source.as_bytes()).unwrap(), source);
}

#[test]
fn escapes_are_decoded_and_half_a_surrogate_pair_is_replaced() {
    let source = br#"{"\u0061":"\/\u00e9\ud83d\ude00 \ud83d\u0041 \ude00"}"#;
    assert_eq!(rewritten(source).unwrap(), "{\"a\":\"/é😀 \u{fffd}A \u{fffd}\"}");
}

#[test]
fn what_is_not_one_json_object_is_refused_with_its_fault() {
    let too_deep = format!("{{\"a\":{}", "[".repeat(100_000));
    let too_long = format!("{{\"{}\":1}}", "k".repeat(MAX_KEY_BYTES + 1));
    for (source, fault) in [
        (&b""[..], "expected an object at byte 0"),
        (b"[]", "expected an object"),
        (b"{}{}", "extra data"),
        (b"{\"a\":1,}", "expected a field name"),
        (b"{\"a\" 1}", "expected a colon"),
        (b"{\"a\":01}", "expected a comma"),
        (b"{\"a\":1.}", "expected a digit"),
        (b"{\"a\":[1,]}", "expected a value"),
        (b"{\"a\":NaN}", "expected a value"),
        (b"{\"a\":\"\n\"}", "control character"),
        (b"{\"a\":\"\\x\"}", "invalid escape"),
        (b"{\"a\":\"\\u12\"}", "invalid escape"),
        (b"{\"a\":\"\xff\"}", "invalid UTF-8 at byte 6"),
        (b"{\"a\":1,\"b\":{\"a\":2},\"\\u0061\":3}", "Duplicate field 'a'"),
        (too_deep.as_bytes(), "nested more than 100 deep"),
        (too_long.as_bytes(), "longer than 50000 bytes"),
    ] {
        let error = rewritten(source).unwrap_err();
        assert_eq!(error.kind, ErrorKind::MalformedJson);
        assert!(error.reason.contains(fault), "expected {fault}: {error}");
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "(?s).{0,24}".prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(".{0,4}", inner, 0..4).prop_map(|members| members.into_iter().collect()),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_object_reads_back_as_it_was(value in any_json()) {
        let object = json!({"key": value});
        prop_assert_eq!(rewritten(format!("{object:#}").as_bytes()).unwrap(), object.to_string());
    }

    #[test]
    fn a_damaged_source_is_judged_as_serde_json_judges_it(
        value in any_json(),
        place: prop::sample::Index,
        byte in prop::sample::select(&b"\"\\{}[],:-.0e \0\xc3"[..]),
    ) {
        let mut source = json!({"key": value}).to_string().into_bytes();
        *place.get_mut(&mut source) = byte;
        let is_json = str::from_utf8(&source).is_ok() && serde_json::from_slice::<serde::de::IgnoredAny>(&source).is_ok();
        match rewritten(&source) {
            Ok(_) => prop_assert!(is_json),
            Err(error) => prop_assert!(!is_json || error.reason.contains("Duplicate"), "{error}"),
        }
    }
}
