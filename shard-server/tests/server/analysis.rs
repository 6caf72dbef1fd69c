use serde_json::{Value, json};
use skerry_proto::{Client, v1};

use crate::harness::Server;

async fn with_articles() -> Server {
    let server = Server::start().await;
    let analysis = json!({
        "filter": {"places": {"type": "synonym_graph", "synonyms": ["new york, ny"]}},
        "analyzer": {"search": {"tokenizer": "standard", "filter": ["lowercase", "places", "stop", "porter_stem"]}},
        "normalizer": {"plain": {"filter": ["lowercase", "asciifolding"]}},
    });
    let properties = json!({
        "body": {"type": "text", "analyzer": "english", "search_analyzer": "search"},
        "tag": {"type": "keyword", "normalizer": "plain"},
        "title": {"type": "search_as_you_type"},
    });
    server
        .send("PUT /articles", json!({"settings": {"analysis": analysis}, "mappings": {"properties": properties}}))
        .await
        .ok();
    server
}

#[tokio::test]
async fn documents_and_queries_go_through_their_fields_analyzers() {
    let server = with_articles().await;
    let first = json!({"body": "The ferns of New York", "tag": "Café", "title": "royal fern"});
    server.load("articles", [first, json!({"body": "York's new fern"})]).await;
    for query in [
        json!({"match_phrase": {"body": "fern in new"}}),
        json!({"term": {"tag": "CAFE"}}),
        json!({"term": {"title._index_prefix": "royal fe"}}),
    ] {
        let hits = server.send("POST /articles/_search", json!({"query": query})).await.ok()["hits"]["hits"].take();
        assert_eq!(hits.as_array().unwrap().iter().map(|hit| &hit["_id"]).collect::<Vec<&Value>>(), ["1"], "{query}");
    }
}

#[tokio::test]
async fn rest_and_grpc_show_the_same_tokens() {
    let server = with_articles().await;
    let shown = server.send("POST /articles/_analyze", json!({"field": "body", "text": "😀 ferns"})).await.ok();
    let fern = json!({"token": "fern", "start_offset": 3, "end_offset": 8, "type": "<ALPHANUM>", "position": 1});
    assert_eq!(shown["tokens"][1], fern);

    let (index, field, texts) = ("articles".into(), "body".into(), vec!["😀 ferns".into()]);
    let request = v1::AnalyzeRequest { index, field, texts, explain: true, ..Default::default() };
    let answer =
        Client::connect(server.grpc.clone()).await.unwrap().admin().analyze(request).await.unwrap().into_inner();
    assert_eq!((&*answer.tokens[1].text, answer.tokens[1].start_offset), ("fern", 3));
    assert!(answer.detail.contains(r#""name":"english""#), "{}", answer.detail);
}

#[tokio::test]
async fn no_change_leaves_a_field_without_its_analyzer() {
    let server = with_articles().await;
    let unknown = json!({"properties": {"new": {"type": "text", "analyzer": "missing"}}});
    server.send("PUT /other", json!({"mappings": unknown})).await.refused(400, "[missing]");
    server.send("PUT /articles/_mapping", unknown).await.refused(400, "[missing]");
    let broken = json!({"analysis": {"analyzer": {"a": {"tokenizer": "missing"}}}});
    server.send("PUT /other", json!({"settings": broken})).await.refused(400, "[missing]");
    server.call("POST /articles/_close").await.ok();
    server.send("PUT /articles/_settings", broken).await.refused(400, "[missing]");
    server
        .send("PUT /articles/_settings", json!({"analysis.normalizer.plain.filter": null}))
        .await
        .refused(400, "[plain]");
}
