//! What each query means.

use serde_json::{Value, json};
use skerry_dsl::Query;
use skerry_query::{Interrupt, Plan, ShardContext, Statistics};

use crate::shard::{Shard, search};

fn sources() -> [Value; 4] {
    [
        json!({"title": "The quick brown fox", "tag": "Fox", "year": 2001, "ip": "10.0.0.1", "at": [2.35, 48.85]}),
        json!({"title": "Quick dogs of New York", "tag": "dog", "year": 2010, "span": {"gte": 1, "lte": 5}}),
        json!({"title": "A brown box in NY", "body": "fox fox", "at": [179.5, 0], "span": {"gte": 4, "lte": 9}}),
        json!({"title": "Lazy foxes", "body": "quick", "year": 1999, "ip": "10.0.1.1", "parts": [{"name": "tail"}]}),
    ]
}

fn shard_of(ids: std::ops::Range<usize>) -> Shard {
    let analysis = json!({
        "filter": {"places": {"type": "synonym_graph", "synonyms": ["ny, new york", "fox, box"]}},
        "analyzer": {"places": {"tokenizer": "standard", "filter": ["lowercase", "places"]}},
    });
    let types = [
        ("title", "text"),
        ("body", "text"),
        ("tag", "keyword"),
        ("year", "integer"),
        ("ip", "ip"),
        ("at", "geo_point"),
        ("span", "integer_range"),
    ];
    let mut properties: Value = types.into_iter().map(|(name, kind)| (name, json!({"type": kind}))).collect();
    properties["parts"] = json!({"type": "nested", "properties": {"name": {"type": "keyword"}}});
    let mut shard = Shard::new(&json!({"analysis": analysis}), properties);
    ids.for_each(|id| shard.index(id, &sources()[id]));
    shard.refresh();
    shard
}

#[test]
fn each_query_finds_its_documents() {
    let shard = shard_of(0..4);
    for (query, expected) in [
        (json!({"match": {"title": {"query": "quikc brwon", "fuzziness": "AUTO", "operator": "and"}}}), &[0][..]),
        (json!({"fuzzy": {"title": {"value": "", "fuzziness": 2}}}), &[]),
        (json!({"match": {"title": {"query": "ny", "analyzer": "places"}}}), &[1, 2]),
        (json!({"match": {"title": {"query": "!", "zero_terms_query": "all"}}}), &[0, 1, 2, 3]),
        (json!({"match": {"year": {"query": "soon", "lenient": true}}}), &[]),
        (json!({"match_phrase": {"title": {"query": "of ny", "analyzer": "places"}}}), &[1]),
        (json!({"match_phrase": {"title": {"query": "brown fox", "analyzer": "places"}}}), &[0, 2]),
        (json!({"match_phrase": {"title": {"query": "fox quick", "slop": 3}}}), &[0]),
        (json!({"match_phrase_prefix": {"title": "quick d"}}), &[1]),
        (json!({"match_bool_prefix": {"title": {"query": "lazy fo", "operator": "and"}}}), &[3]),
        (json!({"multi_match": {"query": "lazy quick", "type": "cross_fields", "operator": "and"}}), &[3]),
        (json!({"query_string": {"query": "title:(quick OR lazy) AND year:>=2000 -tag:dog"}}), &[0]),
        (json!({"simple_query_string": {"query": "\"brown fox\" | (laz* + quick"}}), &[0, 3]),
        (json!({"term": {"tag": {"value": "FOX", "case_insensitive": true}}}), &[0]),
        (json!({"match_bool_prefix": {"title": "foxe "}}), &[]),
        (json!({"match_phrase_prefix": {"title": {"query": "brown bro", "slop": 2}}}), &[]),
        (json!({"bool": {"must_not": {"exists": {"field": "year"}}, "minimum_should_match": 1}}), &[2]),
        (json!({"term": {"ip": "10.0.0.0/24"}}), &[0]),
        (json!({"terms": {"_id": ["1", "7"]}}), &[1]),
        (json!({"range": {"_seq_no": {"gt": 2}}}), &[3]),
        (json!({"range": {"span": {"gte": 2, "lte": 4, "relation": "contains"}}}), &[1]),
        (json!({"range": {"span": {"gte": 2, "relation": "within"}}}), &[2]),
        (json!({"wildcard": {"title": "?ox*"}}), &[0, 2, 3]),
        (json!({"regexp": {"title": ".ox.*&~(b.*)"}}), &[0, 3]),
        (json!({"geo_distance": {"at": "48.8,2.3", "distance": "10km"}}), &[0]),
        (json!({"geo_bounding_box": {"at": {"top": 60, "bottom": -1, "left": 170, "right": -170}}}), &[2]),
        (json!({"nested": {"path": "parts", "query": {"term": {"parts.name": "tail"}}}}), &[3]),
        (json!({"term": {"parts.name": "tail"}}), &[]),
        (
            json!({"more_like_this": {"fields": ["title"], "like": "brown box", "min_term_freq": 1, "min_doc_freq": 2}}),
            &[0, 2],
        ),
    ] {
        let found: Vec<_> = shard.search(&query).unwrap().into_iter().map(|(id, _)| id).collect();
        assert_eq!(found, expected, "{query}");
    }
}

#[test]
fn query_strings_group_as_in_lucene() {
    let (shard, interrupt) = (shard_of(0..4), Interrupt::default());
    for (kind, text, expected) in [
        ("query_string", "a b AND c", "title:a +title:b +title:c"),
        ("query_string", "a OR NOT (b c)^2", "title:a -(title:b title:c)^2.0"),
        ("query_string", "-a", "-title:a #*:*"),
        ("query_string", r#"body:"A b"~2 Qu* t?g\:x"#, r#"body:"a b"~2 title:qu* title:t?g\:x"#),
        ("query_string", "year:{1 TO *] tag:/F.+/", "year:[2 TO *] tag:/F.+/"),
        ("simple_query_string", "a | b + c", "+(title:a title:b) +title:c"),
        ("simple_query_string", r#"-a "b"#, "(-title:a *:*) title:b"),
    ] {
        let query = Query::parse(&json!({kind: {"query": text, "fields": ["title"]}})).unwrap();
        assert_eq!(Plan::new(&query, &shard.context(&interrupt), true).unwrap().describe(), expected, "{text}");
    }
}

#[test]
fn no_text_makes_a_query_string_panic_or_the_simple_one_fail() {
    let (shard, mut rng) = (shard_of(0..4), fastrand::Rng::with_seed(0));
    let pieces: Vec<_> =
        r#"fox é year title * ? ~ 2 ^ : ( ) [ ] { } " / \ + - ! | < = TO AND"#.split(' ').chain([" "; 4]).collect();
    for _ in 0..3000 {
        let text: String = (0..rng.usize(1..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let strict = shard.search(&json!({"query_string": {"query": text, "default_field": "title"}}));
        assert!(strict.err().is_none_or(|error| error.status().0 == 400), "{text}");
        assert!(shard.search(&json!({"simple_query_string": {"query": text, "fields": ["title"]}})).is_ok(), "{text}");
    }
}

#[test]
fn a_bad_or_oversized_query_is_refused_with_its_cause() {
    let shard = shard_of(0..4);
    for (query, cause) in [
        (json!({"term": {"year": "soon"}}), "[year] is of type [integer]"),
        (json!({"prefix": {"year": "2"}}), "not on [year]"),
        (json!({"nested": {"path": "title", "query": {"match_all": {}}}}), "path [title]"),
        (json!({"match": {"title": "a ".repeat(5000)}}), "limit of [4096]"),
        (json!({"match_phrase": {"title": {"query": "ny ".repeat(40), "analyzer": "places"}}}), "limit of [4096]"),
        (json!({"query_string": {"query": "(".repeat(5000)}}), "nest deeper"),
        (json!({"simple_query_string": {"query": "a + b | ".repeat(200), "fields": ["title"]}}), "too deeply"),
        (json!({"regexp": {"tag": {"value": ".*a.{20}", "max_determinized_states": 100}}}), "too complex"),
        (json!({"regexp": {"tag": "a".repeat(1001)}}), "index.max_regex_length"),
        (json!({"query_string": {"query": format!("/{}/", "a".repeat(1001))}}), "index.max_regex_length"),
        (json!({"function_score": {"field_value_factor": {"field": "year"}}}), "Missing value for field [year]"),
    ] {
        let error = shard.search(&query).unwrap_err();
        assert!(error.status().0 == 400 && error.reason.contains(cause), "{error}");
    }
}

#[test]
fn a_function_fails_only_on_a_document_that_is_a_hit() {
    let by_year = json!({"function_score": {"field_value_factor": {"field": "year"}}});
    let query = json!({"bool": {"must": by_year, "must_not": {"match": {"title": "brown"}}}});
    assert_eq!(shard_of(0..4).search(&query).unwrap(), [(1, 2010.0), (3, 1999.0)]);
}

#[test]
fn shards_that_share_statistics_score_as_one_does() {
    let query = json!({"query_string": {"query": "quick \"brown fox\" fox down~2", "fields": ["title", "body"]}});
    // Of the spellings of "down", the second part has "dogs" and not the commoner "brown".
    let (parts, interrupt) = ([shard_of(0..1), shard_of(1..2), shard_of(2..4)], Interrupt::default());
    let mut statistics = Statistics::default();
    for part in &parts {
        statistics.add(Statistics::of([&Query::parse(&query).unwrap()], &part.context(&interrupt)).unwrap());
    }
    let shared =
        |part: &Shard| search(&query, &ShardContext { statistics: Some(&statistics), ..part.context(&interrupt) });
    let found: Vec<_> = parts.iter().flat_map(|part| shared(part).unwrap()).collect();
    assert_eq!(found, shard_of(0..4).search(&query).unwrap());
}

#[test]
fn a_cancelled_search_stops_and_says_so() {
    let (shard, interrupt) = (shard_of(0..4), Interrupt::default());
    interrupt.cancel();
    assert_eq!(search(&json!({"match_all": {}}), &shard.context(&interrupt)).unwrap(), []);
    assert!(interrupt.has_stopped());
}
