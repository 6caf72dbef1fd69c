use serde_json::json;

use super::*;

#[test]
fn different_ways_to_write_a_query_mean_the_same() {
    let corners = json!({"geo_bounding_box": {"at": {"top_left": [1, 4], "bottom_right": "2,3"}}});
    for (first, second) in [
        (json!({"wrapper": {"query": "eyJtYXRjaF9ub25lIjp7fX0="}}), json!({"match_none": {}})),
        (json!({"wildcard": {"a": "x*"}}), json!({"wildcard": {"a": {"wildcard": "x*", "rewrite": "constant_score"}}})),
        (json!({"fuzzy": {"a": "x"}}), json!({"fuzzy": {"a": {"value": "x", "fuzziness": "auto:3,6"}}})),
        (json!({"function_score": {"weight": 2}}), json!({"function_score": {"functions": [{"weight": "2"}]}})),
        (corners, json!({"geo_bounding_box": {"at": {"wkt": "BBOX (1, 3, 4, 2)"}}})),
    ] {
        assert_eq!(Query::parse(&first).unwrap(), Query::parse(&second).unwrap());
    }
}

#[test]
fn a_bad_option_is_refused_by_name() {
    for (query, cause) in [
        (json!({"match_phrase": {"a": {"query": "x", "fuzziness": 1}}}), "no parameter [fuzziness]"),
        (json!({"multi_match": {"query": "x", "type": "phrase", "fuzziness": 1}}), "[fuzziness] is not allowed"),
        (json!({"multi_match": {"query": "x", "fields": ["a^-1"]}}), "not negative"),
        (json!({"dis_max": {"queries": [], "tie_breaker": 2}}), "[tie_breaker]"),
        (json!({"terms_set": {"a": {"terms": [], "minimum_should_match_script": {}}}}), "does not support"),
        (json!({"function_score": {"script_score": {}}}), "does not support [script_score]"),
        (json!({"simple_query_string": {"query": "x", "flags": "OR|XOR"}}), "[XOR]"),
        (json!({"geo_distance": {"at": [0, 0], "distance": "0km"}}), "above 0"),
        (json!({"span_term": {"a": "x"}}), "does not support the [span_term] query"),
    ] {
        let error = Query::parse(&query).unwrap_err();
        assert!(error.reason.contains(cause), "{error}");
    }
}

#[test]
fn a_path_reaches_values_through_arrays_and_dotted_keys() {
    let source = json!({"a": [{"b": [1, null, 2]}, {"b": {"c": 3}}], "a.b": "four", "ab": 5});
    assert_eq!(values_at(&source, "a.b"), [&json!(1), &json!(2), &json!("four")]);
}
