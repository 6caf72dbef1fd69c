use serde_json::{Value, json};

use super::{cases, mutate};
use crate::harness::Server;

const FIELDS: [&str; 16] = [
    "text",
    "key",
    "number",
    "price",
    "date",
    "ip",
    "place",
    "span",
    "suggest",
    "flag",
    "parts",
    "parts.size",
    "_id",
    "_index",
    "_score",
    "unmapped",
];

fn mappings() -> Value {
    let types =
        ["text", "keyword", "long", "double", "date", "ip", "geo_point", "integer_range", "completion", "boolean"];
    let mut properties: Value =
        FIELDS.into_iter().zip(types).map(|(name, kind)| (name, json!({ "type": kind }))).collect();
    properties["parts"] = json!({"type": "nested", "properties": {"size": {"type": "integer"}}});
    json!({ "properties": properties })
}

fn document(number: u8) -> Value {
    json!({
        "text": format!("the quick brown fox {number} jumps. Déjà vu, quick dog"), "key": ["a", format!("b{number}")],
        "number": number, "price": f64::from(number) * 1.5, "date": format!("2020-0{}-15T10:00:00Z", number + 1),
        "ip": format!("10.0.0.{number}"), "place": {"lat": 40, "lon": -70}, "span": {"gte": number, "lt": 9},
        "suggest": "quick", "flag": true, "parts": [{"size": number}, {"size": 7}],
    })
}

async fn start() -> Server {
    let server = Server::start().await;
    server.send("PUT /i", json!({"settings": {"number_of_shards": 2}, "mappings": mappings()})).await.ok();
    server.load("i", (0..6).map(document).chain([json!({})])).await;
    server
}

/// A part of the answer may hold the failure, as an item of a bulk or one shard of a search does.
async fn survives(server: &Server, seed: u64, line: &str, body: impl Into<Vec<u8>>) {
    let body = body.into();
    let shown = format!("seed {seed}: {line} {}", String::from_utf8_lossy(&body));
    let sent = server.request(line).header("content-type", "application/json").body(body).send().await;
    let response = sent.unwrap_or_else(|error| panic!("{shown}: {error}"));
    let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
    assert!(status < 500 && !text.contains("internal_error"), "{shown}\n{status} {text}");
    assert!(serde_json::from_str::<Value>(&text).is_ok(), "{shown}\nthe answer is not JSON: {text}");
}

#[tokio::test]
async fn search_bodies() {
    let (server, samples) = (start().await, serde_json::from_str::<Vec<Value>>(include_str!("searches.json")).unwrap());
    for sample in &samples {
        server.send("POST /i/_search", sample.clone()).await.ok();
    }
    for (seed, mut random) in cases() {
        survives(&server, seed, "POST /i/_search", mutate::json(&mut random, &samples, &FIELDS).to_string()).await;
    }
}

#[tokio::test]
async fn query_strings() {
    let server = start().await;
    let samples = [
        r#"text:(quick OR "brown fox"~2)^3 AND NOT key:b\* -number:[1 TO 5} +date:>=2020-01-01"#,
        r#"qu?ck* fox~1 /b[0-9]+/ _exists_:ip t*:dog ip:"10.0.0.0/8" price:{* TO 3.5] && !flag:true"#,
        r#""quick fox"~3 | (dog + -cat) bro* jumps~2"#,
    ];
    for (seed, mut random) in cases() {
        let query = mutate::text(&mut random, samples[seed as usize % samples.len()]);
        let kind = if random.bool() { "query_string" } else { "simple_query_string" };
        let body =
            json!({"query": {kind: {"query": query, "lenient": random.bool()}}, "highlight": {"fields": {"text": {}}}});
        survives(&server, seed, "POST /i/_search", body.to_string()).await;
    }
}

#[tokio::test]
async fn bulks() {
    let server = start().await;
    let actions = [
        json!({"index": {"_id": "1", "routing": "r", "version": 5, "version_type": "external_gte"}}),
        json!({"create": {"_id": 2, "_type": "_doc", "require_alias": false}}),
        json!({"update": {"_id": "3", "retry_on_conflict": 1, "_source": true}}),
        json!({"index": {"_id": "4", "if_seq_no": 1, "if_primary_term": 1}}),
    ];
    let sources = [document(1), json!({"doc": document(2), "upsert": document(3), "detect_noop": true})];
    for (seed, mut random) in cases() {
        let mut body = Vec::new();
        for action in &actions {
            let action =
                if random.u8(..8) == 0 { mutate::json(&mut random, &actions, &FIELDS) } else { action.clone() };
            body.extend(format!("{action}\n{}\n", mutate::json(&mut random, &sources, &FIELDS)).bytes());
        }
        if random.bool() {
            mutate::bytes(&mut random, &mut body);
        }
        survives(&server, seed, "POST /i/_bulk?refresh&timeout=5s", body).await;
    }
    assert_eq!(server.call("GET /i/_search").await.ok()["_shards"]["failed"], 0);
}

#[tokio::test]
async fn date_patterns() {
    let server = start().await;
    let samples = [
        ("yyyy-MM-dd'T'HH:mm:ss[.SSSSSS]XXX", "2020-03-29T02:30:00.5+01:00"),
        ("EEE, d MMM uuuu h:mm a zzz||epoch_second", "Sun, 29 Mar 2020 2:30 AM UTC"),
        ("YYYY-'W'ww-e||basic_ordinal_date", "2020-W13-7||+1M-2h/w"),
        ("strict_date_optional_time_nanos||epoch_millis", "-1585449000000.123"),
    ];
    for (seed, mut random) in cases() {
        let (format, date) = samples[seed as usize % samples.len()];
        let mut maybe = |text: &str| if random.bool() { mutate::text(&mut random, text) } else { text.to_owned() };
        let (format, date, zone) = (maybe(format), maybe(date), maybe("+01:00"));
        let query = json!({"range": {"date": {"lte": date, "format": format, "time_zone": zone}}});
        for body in [json!({ "query": query }), json!({"fields": [{"field": "date", "format": format}]})] {
            survives(&server, seed, "POST /i/_search", body.to_string()).await;
        }
    }
}
