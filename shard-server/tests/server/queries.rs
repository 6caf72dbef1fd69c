use serde_json::{Value, json};
use skerry_proto::v1::query::Kind;
use skerry_proto::{Client, v1};

use crate::harness::Server;

async fn plants() -> Server {
    let server = Server::start().await;
    let properties = json!({"at": {"type": "geo_point"}, "kin": {"type": "keyword"}});
    server
        .send("PUT /plants", json!({"settings": {"number_of_shards": 2}, "mappings": {"properties": properties}}))
        .await
        .ok();
    let plants = [
        json!({"name": "royal fern", "kin": ["2", "3"], "at": [0, 51]}),
        json!({"name": "lady fern", "height": 1}),
        json!({"name": "peat moss", "height": 2}),
    ];
    server.load("plants", plants).await;
    server
}

#[tokio::test]
async fn queries_and_aggregations_take_values_from_stored_documents() {
    let server = plants().await;
    let kin_of = |id: &str| json!({"terms": {"_id": {"index": "plants", "id": id, "path": "kin"}}});
    let search = async |body: Value| server.send("POST /plants/_search", body).await;
    let found = search(json!({"query": kin_of("1"), "aggs": {"missing": {"filter": kin_of("9")}}})).await.ok();
    assert_eq!(found["hits"]["total"]["value"], 2);
    assert_eq!(found["aggregations"]["missing"]["doc_count"], 0);

    let like = json!({"fields": ["name"], "like": {"_id": "1"}, "min_term_freq": 1, "min_doc_freq": 1});
    let found = search(json!({"query": {"more_like_this": like}})).await.ok();
    assert_eq!((&found["hits"]["total"]["value"], &found["hits"]["hits"][0]["_id"]), (&json!(1), &json!("2")));

    let unscorable = json!({"query": {"function_score": {"field_value_factor": {"field": "weight"}}}});
    search(unscorable).await.refused(400, "[weight]");
}

#[tokio::test]
async fn typed_queries_match_over_grpc() {
    let server = plants().await;
    let client = Client::connect(server.grpc.clone()).await.unwrap();
    let query = |kind| v1::Query { kind: Some(kind), boost: None };
    let pattern = |value: &str| v1::PatternQuery { field: "name".into(), value: value.into(), case_insensitive: true };
    let center = Some(v1::GeoPoint { lat: 51.5, lon: 0.0 });
    for (kind, expected) in [
        (Kind::MultiMatch(v1::MultiMatchQuery { query: "fern".into(), ..Default::default() }), 2),
        (Kind::QueryString(v1::QueryStringQuery { query: "fern AND height:>0".into(), ..Default::default() }), 1),
        (Kind::ConstantScore(query(Kind::Prefix(pattern("MO"))).into()), 1),
        (Kind::Regexp(pattern("fern|moss")), 3),
        (Kind::Fuzzy(v1::FuzzyQuery { field: "name".into(), value: "fren".into(), ..Default::default() }), 2),
        (Kind::GeoDistance(v1::GeoDistanceQuery { field: "at".into(), center, meters: 60_000.0 }), 1),
    ] {
        let request =
            v1::CountRequest { indices: vec!["plants".into()], query: Some(query(kind.clone())), ..Default::default() };
        assert_eq!(client.search().count(request).await.unwrap().into_inner().count, expected, "{kind:?}");
    }
}
