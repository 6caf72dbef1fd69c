use std::ops::Bound;

use bytes::Bytes;
use serde_json::{Value, json};

use crate::*;
use skerry_model::{ApiError, ErrorKind, SeqNo, Term};

fn parse(body: Value) -> Result<SearchRequest, ApiError> {
    let request = SearchRequest::parse(&body)?;
    request.validate().map(|()| request)
}

fn terms(body: Value) -> Value {
    json!({"aggs": {"a": {"terms": body}}})
}

#[test]
fn short_and_long_forms_mean_the_same() {
    for (short, long) in [
        (json!({}), json!({"query": {"match_all": {}}, "from": "0", "size": 10, "explain": false})),
        (json!({"query": {"term": {"a": 1}}}), json!({"query": {"term": {"a": {"value": 1, "boost": 1}}}})),
        (json!({"query": {"match": {"a": "x"}}}), json!({"query": {"match": {"a": {"query": "x", "operator": "OR"}}}})),
        (
            json!({"query": {"range": {"a": {"gt": 1}}}}),
            json!({"query": {"range": {"a": {"from": 1, "to": null, "include_lower": false, "include_upper": true}}}}),
        ),
        (
            json!({"query": {"bool": {"must": {"ids": {"values": 1}}}}}),
            json!({"query": {"bool": {"must": [{"ids": {"values": ["1"]}}], "adjust_pure_negative": true}}}),
        ),
        (json!({"sort": "a"}), json!({"sort": [{"a": {"order": "asc", "missing": "_last"}}]})),
        (json!({"sort": ["_score", "_doc"]}), json!({"sort": {"_score": "desc", "_doc": "asc"}})),
        (json!({"track_total_hits": false}), json!({"track_total_hits": -1})),
        (terms(json!({"field": "f"})), terms(json!({"field": "f", "size": 10, "order": [{"_count": "desc"}]}))),
    ] {
        assert_eq!(parse(short).unwrap(), parse(long).unwrap());
    }
}

#[test]
fn a_range_keeps_which_ends_it_includes() {
    let query = Query::parse(&json!({"range": {"a": {"gt": 1, "lte": "2", "boost": 2}}})).unwrap();
    let QueryKind::Range(range) = query.kind else { panic!("not a range") };
    assert_eq!((range.lower, range.upper, query.boost), (Bound::Excluded(json!(1)), Bound::Included(json!("2")), 2.0));
}

#[test]
fn what_skerry_lacks_is_refused_by_name() {
    for (body, name) in [
        (json!({"query": {"script": {}}}), "the [script] query"),
        (json!({"script_fields": {"a": {}}}), "[script_fields]"),
        (json!({"profile": true}), "[profile]"),
        (json!({"sort": {"_script": {}}}), "sorting by [_script]"),
        (json!({"aggs": {"a": {"scripted_metric": {}}}}), "the [scripted_metric] aggregation"),
        (terms(json!({"field": "f", "script": "1"})), "[script] in [terms]"),
    ] {
        let error = parse(body).unwrap_err();
        assert_eq!(error.kind, ErrorKind::IllegalArgument);
        assert!(error.reason.starts_with(&format!("Skerry does not support {name}")), "{error}");
    }
}

#[test]
fn a_mistake_is_refused_with_its_cause() {
    use ErrorKind::{IllegalArgument, Parsing};
    let deep = (0..MAX_QUERY_DEPTH).fold(json!({"match_all": {}}), |inner, _| json!({"bool": {"must": inner}}));
    for (body, kind, cause) in [
        (json!({"qeury": {}}), Parsing, "[qeury]"),
        (json!({"query": {"mtach": {}}}), Parsing, "unknown query [mtach]"),
        (json!({"query": {}}), IllegalArgument, "needs a query type"),
        (json!({"query": {"match": {"a": 1, "b": 2}}}), Parsing, "found [a] and [b]"),
        (json!({"query": {"match": {"a": {"operator": "and"}}}}), Parsing, "needs [query]"),
        (json!({"query": {"match": {"a": {"query": 1, "operator": "xor"}}}}), IllegalArgument, "[xor]"),
        (json!({"query": {"term": {"a": [1]}}}), Parsing, "found an array"),
        (json!({"query": {"terms": {"a": [null]}}}), Parsing, "found [null]"),
        (json!({"query": {"match_all": {"boost": -1}}}), IllegalArgument, "[boost]"),
        (json!({"query": {"bool": {"minimum_should_match": "most"}}}), IllegalArgument, "[most]"),
        (json!({"query": deep}), IllegalArgument, "nested deeper"),
        (json!({"size": -1}), IllegalArgument, "[size] parameter cannot be negative"),
        (json!({"size": 1e10}), Parsing, "at most"),
        (json!({"track_total_hits": -2}), IllegalArgument, "[track_total_hits]"),
        (json!({"sort": "a", "search_after": [1, 2]}), IllegalArgument, "2 value(s)"),
        (json!({"sort": "a", "search_after": [1], "from": 1}), IllegalArgument, "[from]"),
        (json!({"aggs": {"a>b": {"terms": {"field": "f"}}}}), Parsing, "[a>b]"),
        (json!({"aggs": {"a": {}}}), Parsing, "Missing definition"),
        (terms(json!({"field": "f", "size": 0})), IllegalArgument, "greater than 0"),
    ] {
        let error = parse(body).unwrap_err();
        assert!(error.kind == kind && error.reason.contains(cause), "{cause}: {error:?}");
    }
}

#[test]
fn minimum_should_match_follows_the_number_of_clauses() {
    for (text, expected) in [
        ("2", [2, 2, 2, 2]),
        ("-2", [0, 1, 3, 8]),
        ("75%", [0, 2, 3, 7]),
        ("-25%", [1, 3, 4, 8]),
        ("3<90%", [1, 3, 4, 9]),
        ("2 < -25% 9<-3", [1, 3, 4, 7]),
    ] {
        let minimum: MinimumShouldMatch = text.parse().unwrap();
        assert_eq!([1, 3, 5, 10].map(|clauses| minimum.of(clauses)), expected, "{text}");
    }
}

#[test]
fn a_request_survives_the_trip_between_nodes() {
    let request = parse(json!({
        "query": {"bool": {"should": {"range": {"a": {"gt": 1.5}}}, "minimum_should_match": "50%"}},
        "sort": [{"a": {"missing": 3}}],
        "search_after": [null],
        "aggs": {"a": {"terms": {"field": "f", "missing": "x"}, "meta": {"k": 1}}},
    }))
    .unwrap();
    assert_eq!(rmp_serde::from_slice::<SearchRequest>(&rmp_serde::to_vec_named(&request).unwrap()).unwrap(), request);
}

#[test]
fn a_response_is_written_in_elasticsearchs_shape_with_its_source_untouched() {
    let hit = Hit {
        index: "i".into(),
        id: "a\"b".into(),
        routing: Some("r".into()),
        score: Some(0.1),
        version: Some(2),
        seq_no_primary_term: Some((SeqNo(3), Term(1))),
        source: Some(Bytes::from_static(br#"{ "n": 1.50 }"#)),
        sort: vec![SortValue::Float(0.1), SortValue::Double(f64::INFINITY), SortValue::Null],
        details: None,
    };
    let hits = Hits { total: Some(TotalHits { value: 9, is_exact: false }), max_score: None, hits: vec![hit] };
    let response = SearchResponse { hits, ..SearchResponse::default() };
    let mut out = Vec::new();
    response.write_json(JsonOptions { typed_keys: true, ..JsonOptions::default() }, &mut out);
    let expected = concat!(
        r#"{"took":0,"timed_out":false,"_shards":{"total":0,"successful":0,"skipped":0,"failed":0},"#,
        r#""hits":{"total":{"value":9,"relation":"gte"},"max_score":null,"hits":[{"_index":"i","_id":"a\"b","#,
        r#""_version":2,"_seq_no":3,"_primary_term":1,"_score":0.1,"_routing":"r","_source":{ "n": 1.50 },"#,
        r#""sort":[0.1,"Infinity",null]}]}}"#,
    );
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}
