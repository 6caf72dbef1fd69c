//! Sorting, counting, paging and collapsing over several shards and segments, against brute force.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::Server;

/// Enough for segments of several blocks, whose bounds a sort skips by.
const BATCHES: [usize; 4] = [2600, 300, 40, 3];
const SORTED_FIELDS: [&str; 5] = ["time", "few", "sparse", "tag", "many"];

struct Corpus {
    server: Server,
    /// By their `serial`, which is also their id.
    documents: BTreeMap<u64, Value>,
}

impl Corpus {
    async fn new(rng: &mut Rng, shards: u32) -> Self {
        let (server, mut documents, mut serial) = (Server::start().await, BTreeMap::new(), 0_u64);
        let mappings = json!({"properties": {"tag": {"type": "keyword"}, "sparse": {"type": "double"}, "place": {"type": "geo_point"}}});
        server.send("PUT /i", json!({"settings": {"number_of_shards": shards}, "mappings": mappings})).await.ok();
        for size in BATCHES {
            let mut lines = Vec::new();
            for _ in 0..size {
                serial += 1;
                let document = random_document(rng, serial);
                lines.extend([json!({"index": {"_id": serial}}), document.clone()]);
                documents.insert(serial, document);
                if let Some((deleted, _)) = documents.remove_entry(&rng.u64(..serial * 12)) {
                    lines.push(json!({"delete": {"_id": deleted}}));
                }
            }
            server.send_lines("POST /i/_bulk?refresh", lines).await.ok();
        }
        Self { server, documents }
    }

    /// A query, and the documents that it matches.
    fn random_query(&self, rng: &mut Rng) -> (Value, Vec<&Value>) {
        let (least, few) = (rng.u64(..3000), rng.u64(..4));
        let (query, matches): (_, &dyn Fn(&Value) -> bool) = match rng.u8(..4) {
            0 => (json!({"match_all": {}}), &|_| true),
            1 => (json!({"term": {"few": few}}), &|it| it["few"] == few),
            2 => (json!({"range": {"serial": {"lt": least}}}), &|it| it["serial"].as_u64() < Some(least)),
            _ => (json!({"match": {"text": "w0 w7"}}), &|it| words(it).any(|word| matches!(word, "w0" | "w7"))),
        };
        (query, self.documents.values().filter(|it| matches(it)).collect())
    }

    async fn search(&self, body: Value) -> Value {
        self.server.send("POST /i/_search", body).await.ok()["hits"].take()
    }
}

fn random_document(rng: &mut Rng, serial: u64) -> Value {
    let text: Vec<_> = (0..rng.u8(1..8)).map(|_| format!("w{}", rng.u8(..40) >> rng.u8(..4))).collect();
    let mut document =
        json!({"serial": serial, "time": serial * 3 + rng.u64(..20), "few": rng.u8(..4), "text": text.join(" ")});
    if rng.u8(..3) == 0 {
        document["sparse"] = json!(f64::from(rng.i8(..)) / 4.0);
    }
    if rng.u8(..5) > 0 {
        document["tag"] = json!(format!("t{:03}", rng.u64(..20) + serial / 20));
    }
    if rng.u8(..5) > 0 {
        document["place"] = json!([rng.i8(..), rng.i8(-90..=90)]);
    }
    document["many"] = (0..rng.u8(..4)).map(|_| rng.i8(..)).collect();
    document
}

fn words(document: &Value) -> impl Iterator<Item = &str> {
    document["text"].as_str().unwrap().split(' ')
}

/// A sort that ends with `serial`, so that it leaves no ties.
fn random_sort(rng: &mut Rng) -> Vec<(&'static str, Value)> {
    let fields: Vec<_> = (0..rng.u8(..3)).map(|_| *rng.choice(&SORTED_FIELDS).unwrap()).chain(["serial"]).collect();
    let key = |field| {
        let own = if field == "tag" { json!("t050x") } else { json!(7) };
        let missing = rng.choice([json!("_first"), json!("_last"), own]).unwrap();
        let mut options = json!({"order": if rng.bool() { "asc" } else { "desc" }, "missing": missing});
        if field == "many" {
            options["mode"] = json!(rng.choice(["min", "max", "sum"]).unwrap());
        }
        (field, options)
    };
    fields.into_iter().map(key).collect()
}

fn sort_json(sort: &[(&str, Value)]) -> Value {
    sort.iter().map(|(field, options)| json!({ *field: options })).collect()
}

/// A document's key as a number and a text, of which one tells nothing.
fn key_of(document: &Value, (field, options): &(&str, Value)) -> Option<(i64, String)> {
    let numbers = document[field].as_array().into_iter().flatten().filter_map(Value::as_i64);
    let value = match options["mode"].as_str() {
        Some("min") => json!(numbers.min()),
        Some("max") => json!(numbers.max()),
        Some(_) => json!(numbers.reduce(|a, b| a + b)),
        None => document[field].clone(),
    };
    let value = Some(&value).filter(|it| !it.is_null()).unwrap_or(&options["missing"]);
    let text = value.as_str().unwrap_or_default();
    (!text.starts_with('_')).then(|| ((value.as_f64().unwrap_or(0.0) * 4.0) as i64, text.to_owned()))
}

fn sorted<'d>(documents: Vec<&'d Value>, sort: &[(&str, Value)]) -> Vec<&'d Value> {
    let mut keyed: Vec<(Vec<_>, _)> =
        documents.into_iter().map(|it| (sort.iter().map(|key| key_of(it, key)).collect(), it)).collect();
    keyed.sort_by(|(a, _), (b, _)| {
        let by_key = sort.iter().zip(a.iter().zip(b)).map(|((_, options), pair)| match pair {
            (Some(a), Some(b)) if options["order"] == "asc" => a.cmp(b),
            (Some(a), Some(b)) => b.cmp(a),
            (a, b) if options["missing"] == "_first" => a.cmp(b),
            (a, b) => b.cmp(a),
        });
        by_key.fold(Ordering::Equal, Ordering::then)
    });
    keyed.into_iter().map(|(_, document)| document).collect()
}

fn serials<'d>(documents: impl IntoIterator<Item = &'d Value>) -> Vec<u64> {
    documents.into_iter().map(|document| document["serial"].as_u64().unwrap()).collect()
}

fn found(hits: &Value) -> Vec<u64> {
    hits["hits"].as_array().unwrap().iter().map(|hit| hit["_id"].as_str().unwrap().parse().unwrap()).collect()
}

#[tokio::test]
async fn sorted_pages_and_totals_are_those_of_brute_force() {
    let mut rng = Rng::with_seed(1);
    let corpus = Corpus::new(&mut rng, 2).await;
    for _ in 0..120 {
        let ((query, matches), sort) = (corpus.random_query(&mut rng), random_sort(&mut rng));
        let (from, size, limit) = (rng.usize(..20), *rng.choice(&[1, 10, 10, 400]).unwrap(), rng.usize(..4000));
        let expected = serials(sorted(matches, &sort));
        let page = |start| expected.iter().copied().skip(start).take(size).collect::<Vec<_>>();
        let mut body = json!({"query": query, "sort": sort_json(&sort), "from": from, "size": size, "track_total_hits": limit, "_source": false});
        let hits = corpus.search(body.clone()).await;
        assert_eq!(found(&hits), page(from), "{body}");
        let relation = if expected.len() > limit { "gte" } else { "eq" };
        assert_eq!(hits["total"], json!({"value": expected.len().min(limit), "relation": relation}), "{body}");
        if let Some(last) = hits["hits"].as_array().unwrap().last() {
            (body["from"], body["search_after"]) = (json!(0), last["sort"].clone());
            // Without a count, even a few matches are sought by the bounds of their blocks.
            body["track_total_hits"] = json!(rng.bool());
            assert_eq!(found(&corpus.search(body.clone()).await), page(from + size), "{body}");
        }
    }
}

#[tokio::test]
async fn skipping_changes_neither_the_best_hits_nor_how_ties_fall() {
    let mut rng = Rng::with_seed(2);
    let corpus = Corpus::new(&mut rng, 1).await;
    for _ in 0..35 {
        let text = json!({"match": {"text": format!("w{} w{} w{}", rng.u8(..5), rng.u8(..20), rng.u8(..40))}});
        let query = json!({"bool": {"must": text, "filter": corpus.random_query(&mut rng).0}});
        let sorts = [
            json!([]),
            json!(["_score", {"time": "desc"}]),
            json!([{"few": "desc"}]),
            json!(["tag", "_score"]),
            json!([{"time": "desc"}]),
            json!([{"_geo_distance": {"place": [rng.i8(..), rng.i8(-90..=90)]}}]),
        ];
        let mut body = json!({"query": query, "sort": rng.choice(sorts), "size": 5000, "_source": false});
        let all = corpus.search(body.clone()).await;
        (body["size"], body["track_total_hits"]) = (json!(12), json!(false));
        let best = corpus.search(body.clone()).await;
        assert!(best["hits"].as_array().unwrap().iter().eq(all["hits"].as_array().unwrap().iter().take(12)), "{body}");
    }
}

#[tokio::test]
async fn collapsing_keeps_the_best_hit_of_each_group() {
    let mut rng = Rng::with_seed(3);
    let corpus = Corpus::new(&mut rng, 2).await;
    for _ in 0..40 {
        let ((query, matches), sort) = (corpus.random_query(&mut rng), random_sort(&mut rng));
        let (field, mut seen) = (*rng.choice(&["tag", "few", "sparse"]).unwrap(), BTreeSet::new());
        let best = sorted(matches, &sort).into_iter().filter(|it| seen.insert(it[field].to_string())).take(15);
        let body = json!({"query": query, "sort": sort_json(&sort), "size": 15, "collapse": {"field": field}});
        assert_eq!(found(&corpus.search(body.clone()).await), serials(best), "{body}");
    }
}

#[tokio::test]
async fn the_slices_of_a_scroll_give_each_match_once_whatever_is_written_meanwhile() {
    let mut rng = Rng::with_seed(4);
    let corpus = Corpus::new(&mut rng, 2).await;
    let mut scrolls = Vec::new();
    for (sort, slices) in [(json!("_doc"), 5), (json!([]), 2), (json!({"few": "desc"}), 3), (json!("tag"), 2)] {
        let ((query, matches), mut pages) = (corpus.random_query(&mut rng), Vec::new());
        for id in 0..slices {
            let body = json!({"query": query, "sort": sort, "size": 170, "_source": false, "slice": {"id": id, "max": slices}});
            pages.push(corpus.server.send("POST /i/_search?scroll=5m", body).await.ok());
        }
        scrolls.push((pages, serials(matches)));
    }
    corpus.server.load("i", (0..500).map(|_| json!({"few": 1}))).await;
    for (pages, expected) in scrolls {
        let mut all = Vec::new();
        for mut page in pages {
            while !found(&page["hits"]).is_empty() {
                all.extend(found(&page["hits"]));
                page = corpus.server.send("POST /_search/scroll", json!({"scroll_id": page["_scroll_id"]})).await.ok();
            }
        }
        all.sort_unstable();
        assert_eq!(all, expected);
    }
}
