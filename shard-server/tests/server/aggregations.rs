//! Aggregations: random trees against brute force, and the answers and refusals that users rely on.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::harness::Server;

const HOUR_MS: i64 = 3_600_000;

fn document(rng: &mut Rng, number: i64) -> Value {
    let tags: Vec<_> = (0..rng.usize(..3)).map(|_| format!("t{}", rng.u8(..6))).collect();
    let numbers: Vec<_> = (0..rng.usize(..3)).map(|_| rng.i64(-20..20)).collect();
    let items: Vec<_> = (0..rng.usize(..3) * usize::from(number > 2200)).map(|_| json!({"n": rng.i64(0..5)})).collect();
    let (user, wide) = (format!("u{}", rng.u16(..300)), rng.i64(-200..200) * 1_000_000_007);
    json!({"at": number * HOUR_MS / 700, "tag": tags, "user": user, "n": numbers, "wide": wide, "items": items})
}

fn values<'a>(document: &'a Value, field: &Value) -> &'a [Value] {
    match &document[field.as_str().unwrap()] {
        Value::Array(values) => values,
        value => std::slice::from_ref(value),
    }
}

fn random_level(rng: &mut Rng, depth: u32) -> Value {
    let (any, number) = (rng.choice(["tag", "user", "n", "wide"]).unwrap(), rng.choice(["n", "wide"]).unwrap());
    let metric = match rng.u8(..4) {
        0 => json!({"cardinality": {"field": any}}),
        1 => json!({"value_count": {"field": number}}),
        2 => json!({"max": {"field": number}}),
        _ => json!({"nested": {"path": "items"}}),
    };
    let mut level = json!({"total": {"sum": {"field": "n"}}, "metric": metric});
    if depth > 0 {
        let order = rng.choice([json!({"_count": "desc"}), json!({"_key": "desc"}), json!({"total": "asc"})]);
        // With one shard the top terms are exact, however few the shard keeps.
        level["group"] = match rng.u8(..6) {
            0 | 1 => json!({"terms": {"field": any, "size": rng.u8(1..4), "order": order}}),
            2 => json!({"histogram": {"field": "n", "interval": 15, "min_doc_count": 1}}),
            3 => json!({"date_histogram": {"field": "at", "fixed_interval": "2h", "min_doc_count": 1}}),
            4 => json!({"range": {"field": "n", "ranges": [{"from": -30, "to": 3}, {"from": 0, "to": 9}]}}),
            _ => json!({"filters": {"filters": [{"term": {"tag": "t1"}}, {"term": {"tag": "t2"}}]}}),
        };
        level["group"]["aggs"] = random_level(rng, depth - 1);
    }
    level
}

/// The parts of the answer that depend on the documents.
fn brute_force(level: &Value, documents: &[&Value]) -> Map<String, Value> {
    let answer = |aggregation: &Value| {
        let (kind, options) = aggregation.as_object().unwrap().iter().next().unwrap();
        let all = || documents.iter().flat_map(|document| values(document, &options["field"]));
        let numbers = || all().map(|value| value.as_i64().unwrap());
        match kind.as_str() {
            "sum" => json!({"value": numbers().sum::<i64>() as f64}),
            "max" => json!({"value": numbers().max().map(|max| max as f64)}),
            "value_count" => json!({"value": all().count()}),
            "cardinality" => json!({"value": all().map(Value::to_string).collect::<BTreeSet<_>>().len()}),
            "nested" => json!({"doc_count": documents.iter().flat_map(|one| values(one, &options["path"])).count()}),
            _ => json!({"buckets": buckets(kind, options, &aggregation["aggs"], documents)}),
        }
    };
    level.as_object().unwrap().iter().map(|(name, aggregation)| (name.clone(), answer(aggregation))).collect()
}

fn buckets(kind: &str, options: &Value, within: &Value, documents: &[&Value]) -> Vec<Map<String, Value>> {
    let mut groups: BTreeMap<(i64, &str), Vec<&Value>> = BTreeMap::new();
    if matches!(kind, "range" | "filters") {
        groups.extend([((0, ""), Vec::new()), ((1, ""), Vec::new())]);
    }
    for &document in documents {
        let mut keys = BTreeSet::new();
        for value in values(document, options.get("field").unwrap_or(&json!("tag"))) {
            let (number, text) = (value.as_i64().unwrap_or(0), value.as_str().unwrap_or(""));
            let places =
                |passes: [bool; 2]| (0..2).filter(move |&place| passes[place as usize]).map(|place| (place, ""));
            match kind {
                "terms" => keys.extend([(number, text)]),
                "histogram" => keys.extend([(number.div_euclid(15) * 15, "")]),
                "date_histogram" => keys.extend([(number - number % (2 * HOUR_MS), "")]),
                "range" => keys.extend(places([number < 3, (0..9).contains(&number)])),
                _ => keys.extend(places([text == "t1", text == "t2"])),
            }
        }
        keys.into_iter().for_each(|key| groups.entry(key).or_default().push(document));
    }
    let mut groups = Vec::from_iter(groups);
    if kind == "terms" {
        let total = |documents: &[&Value]| -> i64 {
            documents.iter().flat_map(|one| values(one, &json!("n"))).filter_map(Value::as_i64).sum()
        };
        match options["order"].as_object().unwrap().keys().next().unwrap().as_str() {
            "_count" => groups.sort_by_key(|(_, documents)| std::cmp::Reverse(documents.len())),
            "_key" => groups.reverse(),
            _ => groups.sort_by_cached_key(|(_, documents)| total(documents)),
        }
        groups.truncate(options["size"].as_u64().unwrap() as usize);
    }
    let bucket = |((number, text), documents): ((i64, &str), Vec<&Value>)| {
        let mut bucket = brute_force(within, &documents);
        bucket.insert("doc_count".to_owned(), documents.len().into());
        match kind {
            "histogram" => bucket.insert("key".to_owned(), json!(number as f64)),
            "terms" | "date_histogram" => {
                bucket.insert("key".to_owned(), if text.is_empty() { json!(number) } else { json!(text) })
            }
            _ => None,
        };
        bucket
    };
    groups.into_iter().map(bucket).collect()
}

/// Whether the answer has all that is expected, and perhaps more members.
fn holds(answer: &Value, expected: &Value) -> bool {
    match (answer, expected) {
        (_, Value::Object(members)) => members.iter().all(|(name, value)| holds(&answer[name], value)),
        (Value::Array(all), Value::Array(others)) => {
            all.len() == others.len() && all.iter().zip(others).all(|(a, b)| holds(a, b))
        }
        _ => answer == expected,
    }
}

async fn check(server: &Server, indices: &str, aggregations: Value, expected: Value) {
    let answer = server.send(&format!("POST /{indices}/_search"), json!({"size": 0, "aggs": aggregations})).await.ok();
    assert!(holds(&answer["aggregations"], &expected), "{aggregations}\ngave {answer}\nnot {expected}");
}

#[tokio::test]
async fn random_trees_agree_with_brute_force_across_segments_and_deletes() {
    let (server, mut rng) = (Server::start().await, Rng::with_seed(7));
    let keyword = json!({"type": "keyword"});
    let properties = json!({"at": {"type": "date", "format": "epoch_millis"}, "tag": keyword, "user": keyword, "items": {"type": "nested"}});
    server.send("PUT /things", json!({"mappings": {"properties": properties}})).await.ok();
    let mut documents: BTreeMap<i64, Value> = BTreeMap::new();
    for batch in [0..1600, 1600..2200, 2200..2500] {
        let mut lines = Vec::new();
        for number in batch {
            let document = documents.entry(number).or_insert(document(&mut rng, number));
            lines.extend([json!({"index": {"_id": number}}), document.clone()]);
        }
        let deleted =
            std::iter::repeat_with(|| rng.i64(1100..2500)).take(30).filter(|id| documents.remove(id).is_some());
        lines.extend(deleted.map(|id| json!({"delete": {"_id": id}})));
        assert_eq!(server.send_lines("POST /things/_bulk?refresh", lines).await.ok()["errors"], false);
    }
    for _ in 0..60 {
        let (from, depth) = (rng.i64(-2000..2400) * HOUR_MS / 700, rng.u32(1..4));
        let level = random_level(&mut rng, depth);
        let matches: Vec<_> = documents.values().filter(|document| document["at"].as_i64() >= Some(from)).collect();
        let query = json!({"range": {"at": {"gte": from, "format": "epoch_millis"}}});
        let answer = server.send("POST /things/_search", json!({"size": 0, "query": query, "aggs": level})).await.ok();
        let expected = Value::Object(brute_force(&level, &matches));
        assert!(holds(&answer["aggregations"], &expected), "{level}\ngave {answer}\nnot {expected}");
    }
}

#[tokio::test]
async fn shortcuts_over_whole_segments_and_blocks_give_what_reading_each_document_does() {
    let (server, mut rng) = (Server::start().await, Rng::with_seed(8));
    let (keyword, date) = (json!({"type": "keyword"}), json!({"type": "date", "format": "epoch_millis"}));
    let properties = json!({"at": date, "tag": keyword, "user": keyword, "items": {"enabled": false}});
    server.send("PUT /things", json!({"mappings": {"properties": properties}})).await.ok();
    let documents = Vec::from_iter((0..4700).map(|number| document(&mut rng, number)));
    for batch in documents.chunks(4200) {
        let lines = Vec::from_iter(batch.iter().flat_map(|document| [json!({"index": {}}), document.clone()]));
        server.send_lines("POST /things/_bulk?refresh", lines).await.ok();
    }
    let (cut, below) = (7_000_000_049_i64, |to: i64| json!({"range": {"wide": {"lt": to}}}));
    let latest = json!({"latest": {"top_hits": {"size": 2, "sort": {"at": "desc"}, "_source": false}}});
    let level = json!({
        "tags": {"terms": {"field": "tag"}},
        "untagged": {"terms": {"field": "tag", "missing": "none"}},
        "users": {"terms": {"field": "user", "missing": "u1x", "size": 4}, "aggs": latest},
        "apart": {"range": {"field": "wide", "ranges": [{"to": -cut}, {"from": cut}]}},
        "overlapping": {"range": {"field": "wide", "ranges": [{"to": cut}, {"from": 0, "to": 9 * cut}]}},
        "filters": {"filters": {"filters": [below(-cut), {"range": {"wide": {"gte": cut}}}]}},
        "spans": {"auto_date_histogram": {"field": "at", "buckets": 8}},
    });
    // Within two buckets that hold everything, each document comes twice, with its owners, and no shortcut applies.
    let twice = json!({"filters": {"filters": [{"match_all": {}}, {"match_all": {}}]}, "aggs": level});
    let plain = server.send("POST /things/_search", json!({"size": 0, "aggs": {"twice": twice}})).await.ok();
    let mut expected = plain["aggregations"]["twice"]["buckets"][0].clone();
    assert_eq!(expected.as_object_mut().unwrap().remove("doc_count"), Some(json!(documents.len())));
    let low = documents.iter().filter(|document| document["wide"].as_i64() < Some(-cut)).count();
    assert_eq!(["apart", "filters"].map(|name| &expected[name]["buckets"][0]["doc_count"]), [low, low]);
    for bucket in expected["users"]["buckets"].as_array().unwrap() {
        let own = documents.iter().rev().filter(|document| document["user"] == bucket["key"]).map(|it| &it["at"]);
        assert!(bucket["latest"]["hits"]["hits"].as_array().unwrap().iter().map(|hit| &hit["sort"][0]).eq(own.take(2)));
    }
    check(&server, "things", level, expected).await;
}

#[tokio::test]
async fn composite_pages_cover_every_combination_once_on_several_shards() {
    let (server, mut rng) = (Server::start().await, Rng::with_seed(3));
    server.send("PUT /things", json!({"settings": {"number_of_shards": 3}})).await.ok();
    let documents: Vec<_> = (0..200).map(|number| document(&mut rng, number)).collect();
    server.load("things", documents.clone()).await;
    let mut expected = BTreeMap::<_, u64>::new();
    for document in &documents {
        let tags =
            BTreeSet::from_iter(values(document, &json!("tag")).iter().map(|tag| tag.as_str().map(str::to_owned)));
        for number in BTreeSet::from_iter(values(document, &json!("n")).iter().filter_map(Value::as_i64)) {
            let missing = tags.is_empty().then_some(None);
            tags.iter().cloned().chain(missing).for_each(|tag| *expected.entry((tag, -number)).or_default() += 1);
        }
    }
    let sources = json!([
        {"tag": {"terms": {"field": "tag.keyword", "missing_bucket": true}}},
        {"n": {"terms": {"field": "n", "order": "desc"}}},
    ]);
    let (mut after, mut found) = (Value::Null, Vec::new());
    while found.is_empty() || !after.is_null() {
        let request =
            json!({"size": 0, "aggs": {"page": {"composite": {"sources": sources, "size": 17, "after": after}}}});
        let page = &server.send("POST /things/_search", request).await.ok()["aggregations"]["page"];
        for bucket in page["buckets"].as_array().unwrap() {
            let key = (bucket["key"]["tag"].as_str().map(str::to_owned), -bucket["key"]["n"].as_i64().unwrap());
            found.push((key, bucket["doc_count"].as_u64().unwrap()));
        }
        after = page["after_key"].clone();
    }
    assert_eq!(found, Vec::from_iter(expected));
}

#[tokio::test]
async fn indices_that_map_a_field_differently_are_merged() {
    let server = Server::start().await;
    server.load("a", [json!({"other": 1})]).await;
    server.load("b", [json!({"n": 2, "_doc_count": 5}), json!({"n": 3})]).await;
    server.load("c", [json!({"n": 2.0}), json!({"n": 2.5})]).await;
    server.load("d", [json!({"n": "two"})]).await;
    let terms = json!({"t": {"terms": {"field": "n"}}});
    let buckets = json!([{"key": 2.0, "doc_count": 6}, {"key": 2.5, "doc_count": 1}, {"key": 3.0, "doc_count": 1}]);
    check(&server, "a,b,c", terms.clone(), json!({"t": {"buckets": buckets}})).await;
    check(&server, "a,b", json!({"s": {"sum": {"field": "n", "missing": 0.5}}}), json!({"s": {"value": 5.5}})).await;
    let by_index = json!({"t": {"terms": {"field": "_index", "include": "[a-b]", "order": {"_key": "asc"}}}});
    check(&server, "a,b,c", by_index, json!({"t": {"buckets": [{"key": "a"}, {"key": "b"}]}})).await;
    server.send("POST /d/_search", json!({"aggs": terms})).await.refused(400, "[n.keyword]");
}

#[tokio::test]
async fn sketches_stay_close_when_they_outgrow_exact_sets() {
    let server = Server::start().await;
    server.send("PUT /things", json!({"settings": {"number_of_shards": 2}})).await.ok();
    server.load("things", (0..100).map(|row| json!({"n": Vec::from_iter(100 * row..100 * row + 100)}))).await;
    let aggregations = json!({
        "distinct": {"cardinality": {"field": "n"}},
        "deviation": {"median_absolute_deviation": {"field": "n"}},
        "percent": {"percentiles": {"field": "n", "percents": [95]}},
    });
    let answer = server.send("POST /things/_search", json!({"size": 0, "aggs": aggregations})).await.ok();
    for (path, exact) in [("/distinct/value", 10_000.0), ("/deviation/value", 2500.0), ("/percent/values/95.0", 9500.0)]
    {
        let estimate = answer["aggregations"].pointer(path).and_then(Value::as_f64).unwrap();
        assert!((estimate / exact - 1.0).abs() < 0.02, "{path} is {estimate}");
    }
}

#[tokio::test]
async fn pipelines_follow_their_gap_policies() {
    let server = Server::start().await;
    server.load("things", [(0, 4), (1, 6), (3, 1)].map(|(day, n)| json!({"day": day, "n": n}))).await;
    let by_day = |pipeline: Value| {
        let within = json!({"p": pipeline, "n": {"sum": {"field": "n"}}});
        json!({"most": {"max_bucket": {"buckets_path": "h>n"}}, "h": {"histogram": {"field": "day", "interval": 1}, "aggs": within}})
    };
    for (pipeline, outputs) in [
        (json!({"derivative": {"buckets_path": "n"}}), json!([null, 2.0, null, null])),
        (json!({"derivative": {"buckets_path": "n", "gap_policy": "insert_zeros"}}), json!([null, 2.0, -6.0, 1.0])),
        (json!({"cumulative_sum": {"buckets_path": "n"}}), json!([4.0, 10.0, 10.0, 11.0])),
        (json!({"moving_avg": {"buckets_path": "n", "window": 2, "predict": 1}}), json!([null, 4.0, null, 5.0, 3.5])),
    ] {
        let buckets =
            Value::from_iter(outputs.as_array().unwrap().iter().map(|output| json!({"p": {"value": output}})));
        let expected = json!({"h": {"buckets": buckets}, "most": {"value": 6.0, "keys": ["1.0"]}});
        check(&server, "things", by_day(pipeline), expected).await;
    }
    let sorted = json!({"h": {"buckets": [{"key": 3.0}, {"key": 0.0}, {"key": 1.0}, {"key": 2.0}]}});
    check(&server, "things", by_day(json!({"bucket_sort": {"sort": ["n"]}})), sorted).await;
}

#[tokio::test]
async fn pipelines_name_anonymous_filters_by_place_and_the_other_bucket_by_key() {
    let server = Server::start().await;
    server.load("things", [1, 2].map(|n| json!({"n": n}))).await;
    let filters = json!({"filters": [{"term": {"n": 1}}], "other_bucket_key": "rest"});
    let request = json!({"f": {"filters": filters}, "most": {"max_bucket": {"buckets_path": "f>_count"}}});
    check(&server, "things", request, json!({"most": {"value": 1.0, "keys": ["0", "rest"]}})).await;
}

#[tokio::test]
async fn too_much_and_nonsense_are_refused_by_name() {
    let server = Server::start().await;
    server.load("things", [json!({"n": 0}), json!({"n": 1_000_000_000_000_i64})]).await;
    let sum = json!({"sum": {"field": "n"}});
    for (aggregation, telling) in [
        (json!({"histogram": {"field": "n", "interval": 1}}), "too_many_buckets_exception"),
        (json!({"terms": {"field": "n", "order": {"absent": "asc"}}}), "no aggregation named [absent]"),
        (json!({"terms": {"field": "n", "script": "1"}}), "[script]"),
        (json!({"sum": {"field": "n"}, "aggs": {"b": sum}}), "cannot accept sub-aggregations"),
        (json!({"derivative": {"buckets_path": "_count"}}), "must have a histogram"),
        (json!({"max_bucket": {"buckets_path": "a>b"}}), "cycle"),
        (json!({"geo_bounds": {"field": "n"}}), "geo points"),
    ] {
        server.send("POST /things/_search", json!({"aggs": {"a": aggregation}})).await.refused(400, telling);
    }
    server.send("PUT /_cluster/settings", json!({"persistent": {"search.max_buckets": 1}})).await.ok();
    let terms = json!({"aggs": {"a": {"terms": {"field": "n"}}}});
    server.send("POST /things/_search", terms).await.refused(400, "[search.max_buckets]");
}
