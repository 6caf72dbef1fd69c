//! What a search's options do to its hits.

use serde_json::{Value, json};

use crate::harness::Server;

async fn library() -> Server {
    let server = Server::start().await;
    let review = json!({"type": "nested", "properties": {"stars": {"type": "long"}, "note": {"type": "text"}}});
    let properties = json!({
        "title": {"type": "text", "store": true}, "shelf": {"type": "keyword"}, "added": {"type": "date"},
        "place": {"type": "geo_point"}, "hint": {"type": "completion"}, "reviews": review,
    });
    server
        .send("PUT /books", json!({"settings": {"number_of_shards": 2}, "mappings": {"properties": properties}}))
        .await
        .ok();
    let books = [
        json!({"title": "The fern <house>. Moss grows here.", "shelf": "a", "added": "2020-01-02", "place": [0, 1],
            "hint": {"input": "fern house", "weight": 2}, "reviews": [{"stars": 1, "note": "dull"}, {"stars": 5, "note": "fine"}]}),
        json!({"title": "Fern and fern", "shelf": "a", "added": "2021-03-04", "place": [0, 3],
            "hint": {"input": "ferns", "weight": 7}, "reviews": {"stars": 3, "note": "fine"}}),
        json!({"title": "Lichen", "shelf": "b", "hint": "lichen"}),
    ];
    server.load("books", books).await;
    server
}

/// What each hit has at a JSON pointer.
fn each(answer: &Value, pointer: &str) -> Value {
    answer["hits"]["hits"].as_array().unwrap().iter().map(|hit| hit.pointer(pointer).cloned()).collect()
}

#[tokio::test]
async fn each_option_shapes_the_hits() {
    let server = library().await;
    let (first, fern) = (json!({"ids": {"values": ["1"]}}), json!({"match": {"title": "fern"}}));
    let fine = json!({"match": {"reviews.note": "fine"}});
    let nested = json!({"nested": {"path": "reviews", "query": fine, "inner_hits": {"_source": "reviews.stars"}}});
    let rescore =
        json!({"query": {"rescore_query": {"constant_score": {"filter": {"term": {"shelf": "b"}}, "boost": 4}}}});
    for (body, pointer, expected) in [
        (
            json!({"sort": {"added": {"order": "desc", "format": "yyyy"}}, "size": 2}),
            "/sort/0",
            json!(["2021", "2020"]),
        ),
        (json!({"sort": {"_geo_distance": {"place": [0, 4]}}}), "/_id", json!(["2", "1", "3"])),
        (json!({"sort": {"_id": "desc"}, "search_after": ["25"]}), "/_id", json!(["2", "1"])),
        (
            json!({"sort": {"reviews.stars": {"nested": {"path": "reviews", "filter": fine}}}, "size": 2}),
            "/sort/0",
            json!([3, 5]),
        ),
        (
            json!({"query": first, "fields": [{"field": "added", "format": "yyyy"}]}),
            "/fields",
            json!([{"added": ["2020"]}]),
        ),
        (json!({"query": first, "fields": ["*.stars"]}), "/fields/reviews", json!([[{"stars": [1]}, {"stars": [5]}]])),
        (json!({"query": first, "docvalue_fields": ["added"]}), "/fields/added/0", json!(["2020-01-02T00:00:00.000Z"])),
        (json!({"query": first, "stored_fields": ["title"]}), "/_source", json!([null])),
        (json!({"query": nested, "sort": "added"}), "/inner_hits/reviews/hits/hits/0/_nested/offset", json!([1, 0])),
        (
            json!({"query": nested, "sort": "added"}),
            "/inner_hits/reviews/hits/hits/0/_source",
            json!([{"stars": 5}, {"stars": 3}]),
        ),
        (
            json!({"collapse": {"field": "shelf", "inner_hits": {"name": "all"}}, "sort": "shelf"}),
            "/inner_hits/all/hits/total/value",
            json!([2, 1]),
        ),
        (json!({"rescore": rescore, "size": 1}), "/_score", json!([5.0])),
        (json!({"post_filter": {"term": {"shelf": "b"}}}), "/_id", json!(["3"])),
        (json!({"min_score": 1.5}), "/_id", json!([])),
        (json!({"query": first, "indices_boost": [{"b*": 3}]}), "/_score", json!([3.0])),
        (json!({"query": first, "explain": true}), "/_explanation/value", json!([1.0])),
        (json!({"query": {"term": {"shelf": {"value": "b", "_name": "low"}}}}), "/matched_queries", json!([["low"]])),
        (
            json!({"query": fern, "sort": "added", "highlight": {"encoder": "html", "fields": {"title": {}}}}),
            "/highlight/title",
            json!([["The <em>fern</em> &lt;house&gt;. Moss grows here."], ["<em>Fern</em> and <em>fern</em>"]]),
        ),
        (
            json!({"query": {"match_phrase": {"title": "moss grows"}}, "highlight": {"fragment_size": 20, "fields": {"t*": {}}}}),
            "/highlight/title",
            json!([["<em>Moss</em> <em>grows</em> here."]]),
        ),
    ] {
        assert_eq!(each(&server.send("POST /books/_search", body.clone()).await.ok(), pointer), expected, "{body}");
    }
}

#[tokio::test]
async fn a_loose_phrase_marks_only_the_nearest_of_each_word() {
    let server = Server::start().await;
    server.load("notes", [json!({"text": "quick café crown, a rivers the the, a fox a fox"})]).await;
    for (kind, text, slop, expected) in [
        ("match_phrase_prefix", "quick c", 1, "[quick] [café] crown, a rivers the the, a fox a fox"),
        ("match_phrase", "the rivers", 2, "quick café crown, a [rivers] [the] the, a fox a fox"),
        ("match_phrase", "the fox", 2, "quick café crown, a rivers [the] [the], a [fox] a fox"),
        ("match_phrase", "a fox", 0, "quick café crown, a rivers the the, [a] [fox] [a] [fox]"),
    ] {
        let highlight = json!({"pre_tags": ["["], "post_tags": ["]"], "fields": {"text": {}}});
        let body = json!({"query": {kind: {"text": {"query": text, "slop": slop}}}, "highlight": highlight});
        assert_eq!(each(&server.send("POST /notes/_search", body).await.ok(), "/highlight/text/0"), json!([expected]));
    }
}

#[tokio::test]
async fn a_correction_is_the_commonest_of_the_first_words_inspected() {
    let server = Server::start().await;
    server.load("notes", ["fare farm faro", "farm faro", "faro"].map(|text| json!({"text": text}))).await;
    for (inspections, expected) in [(2, "farm"), (3, "faro")] {
        let term = json!({"field": "text", "size": 1, "shard_size": 1, "max_inspections": inspections});
        let answer =
            server.send("POST /notes/_search", json!({"suggest": {"s": {"text": "farx", "term": term}}})).await.ok();
        assert_eq!(answer["suggest"]["s"][0]["options"][0]["text"], expected);
    }
}

#[tokio::test]
async fn suggestions_are_the_best_of_all_shards() {
    let server = library().await;
    for (suggester, expected) in [
        (json!({"text": "fren", "term": {"field": "title"}}), json!(["fern"])),
        (json!({"prefix": "fe", "completion": {"field": "hint"}}), json!(["ferns", "fern house"])),
        (json!({"prefix": "lihce", "completion": {"field": "hint", "fuzzy": true}}), json!(["lichen"])),
        (json!({"regex": "f.rns", "completion": {"field": "hint"}}), json!(["ferns"])),
    ] {
        let answer = server.send("POST /books/_search", json!({"suggest": {"s": suggester}})).await.ok();
        let options = answer["suggest"]["s"][0]["options"].as_array().unwrap();
        assert_eq!(options.iter().map(|option| option["text"].clone()).collect::<Value>(), expected, "{suggester}");
    }
}

#[tokio::test]
async fn shared_statistics_score_as_one_shard_does() {
    let server = Server::start().await;
    let mut scores = Vec::new();
    for (index, shards) in [("one", 1), ("four", 4)] {
        server.send(&format!("PUT /{index}"), json!({"settings": {"number_of_shards": shards}})).await.ok();
        server.load(index, (0..20).map(|n| json!({"text": "fern ".repeat(n % 3) + &"moss ".repeat(n % 7)}))).await;
        let line = format!("GET /{index}/_search?q=text:fern&search_type=dfs_query_then_fetch");
        scores.push(each(&server.call(&line).await.ok(), "/_score"));
    }
    assert_eq!(scores[0], scores[1]);
}

#[tokio::test]
async fn a_cached_count_is_right_after_every_refresh() {
    let server = library().await;
    for id in 4..7 {
        assert_eq!([server.count("books").await, server.count("books").await], [id - 1; 2]);
        server.send(&format!("PUT /books/_doc/{id}?refresh"), json!({})).await.ok();
    }
}

#[tokio::test]
async fn a_search_that_ends_early_says_so() {
    let server = library().await;
    let cut_short = server.call("GET /books/_search?terminate_after=1").await.ok();
    assert_eq!(cut_short["terminated_early"], true);
    assert!(cut_short["hits"]["total"]["value"].as_u64() < Some(3));
    assert_eq!(server.call("GET /books/_search?timeout=0ms&q=fern").await.ok()["timed_out"], true);
    let later = json!({"query": {"range": {"added": {"gt": "2030-01-01"}}}});
    assert_eq!(server.send("POST /books/_search?pre_filter_shard_size=1", later).await.ok()["_shards"]["skipped"], 1);
}

#[tokio::test]
async fn what_makes_no_sense_is_refused_with_its_cause() {
    let server = library().await;
    for (body, telling) in [
        (json!({"sort": "title"}), "[title] is a text field"),
        (json!({"from": 9999, "size": 2}), "index.max_result_window"),
        (json!({"collapse": {"field": "shelf", "inner_hits": {"size": 101}}}), "index.max_inner_result_window"),
        (json!({"sort": "_shard_doc"}), "without [point in time]"),
        (json!({"highlight": {"type": "fvh", "fields": {"title": {}}}}), "term_vector"),
        (json!({"suggest": {"s": {"prefix": "f", "completion": {"field": "title"}}}}), "not a completion"),
    ] {
        server.send("POST /books/_search", body).await.refused(400, telling);
    }
}

#[tokio::test]
async fn the_endpoints_around_a_search_describe_it() {
    let server = library().await;
    let lines = [json!({}), json!({"size": 0}), json!({"index": ["absent"]}), json!({})];
    let responses = server.send_lines("POST /books/_msearch", lines).await.ok()["responses"].take();
    assert_eq!((&responses[0]["hits"]["total"]["value"], &responses[1]["status"]), (&json!(3), &json!(404)));
    assert_eq!(server.call("GET /books/_explain/3?q=title:fern").await.ok()["matched"], false);
    assert_eq!(server.call("GET /books/_explain/9?q=title:fern").await.status, 404);
    assert_eq!(server.call("GET /books/_validate/query?q=added:soon&lenient=false").await.ok()["valid"], false);
    let fields = server.call("GET /books/_field_caps?fields=reviews.s*").await.ok()["fields"].take();
    assert_eq!(
        (&fields["reviews"]["nested"]["type"], &fields["reviews.stars"]["long"]["aggregatable"]),
        (&json!("nested"), &json!(true))
    );
    assert_eq!(server.call("GET /books/_search_shards?routing=x").await.ok()["shards"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_prefix_spans_words_in_a_field_for_searching_as_you_type() {
    let server = Server::start().await;
    server.send("PUT /i", json!({"mappings": {"properties": {"a": {"type": "search_as_you_type"}}}})).await.ok();
    server.load("i", [json!({"a": "quick brown fox"}), json!({"a": "brown dog"})]).await;
    let answer = server.send("POST /i/_search", json!({"query": {"prefix": {"a": "brown f"}}})).await.ok();
    assert_eq!(each(&answer, "/_id"), json!(["1"]));
}
