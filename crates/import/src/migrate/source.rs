//! Reads an index's documents. An answer that may lack some is an error.
//!
//! They are read in ranges of `_seq_no`. Unlike a place in a scroll, such a range outlives the process, and unlike a
//! slice it is cheap to find and keeps the documents in their order.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::Client;

const KEEP_ALIVE: &str = "10m";
/// An interruption loses at most the parts that are under way.
const PAGES_IN_A_PART: u64 = 25;
/// Each costs the target a change of the cluster's state.
const MAX_PARTS: u64 = 2000;

/// Tells whether an index has changed: a write gives its document a higher `_seq_no`, and a delete takes one away.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    pub documents: u64,
    pub highest_seq_no: u64,
    pub seq_no_sum: f64,
}

/// A range of `_seq_no`. The last has no end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub from: u64,
    pub below: Option<u64>,
}

#[derive(Deserialize)]
pub struct Page<'a> {
    #[serde(rename = "_scroll_id")]
    pub scroll_id: Option<String>,
    timed_out: bool,
    #[serde(rename = "_shards")]
    shards: Shards,
    #[serde(borrow)]
    pub hits: Hits<'a>,
    #[serde(default)]
    aggregations: Value,
}

#[derive(Deserialize)]
struct Shards {
    total: u64,
    successful: u64,
    failed: u64,
    #[serde(default)]
    failures: Value,
}

#[derive(Deserialize)]
pub struct Hits<'a> {
    pub total: Total,
    #[serde(borrow)]
    pub hits: Vec<Hit<'a>>,
}

#[derive(Deserialize)]
pub struct Total {
    pub value: u64,
}

#[derive(Deserialize)]
pub struct Hit<'a> {
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_routing")]
    pub routing: Option<String>,
    #[serde(rename = "_version")]
    pub version: u64,
    #[serde(rename = "_source", borrow)]
    pub source: Option<&'a RawValue>,
}

impl<'a> Page<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self> {
        let page: Self = serde_json::from_slice(body).context("not an answer to a search")?;
        let Shards { total, successful, failed, failures } = &page.shards;
        ensure!(*failed == 0, "{failed} of the shards failed: {}", failures[0]["reason"]);
        // Version 7 does not count a shard that has no copy as failed.
        ensure!(successful >= total, "only {successful} of {total} shards answered");
        ensure!(*total > 0, "no shard was searched, as happens to a frozen index");
        ensure!(!page.timed_out, "a search timed out");
        Ok(page)
    }
}

impl Fingerprint {
    pub async fn of(client: &Client, index: &str) -> Result<Self> {
        let of_seq_no = json!({ "field": "_seq_no" });
        let aggs = json!({ "highest": { "max": of_seq_no }, "sum": { "sum": of_seq_no } });
        let search = json!({ "size": 0, "track_total_hits": true, "aggs": aggs });
        let body = client.request(Method::POST, &[index, "_search"], search.to_string().into()).await?.success()?;
        let page = Page::parse(&body)?;
        let figure = |name: &str| page.aggregations[name]["value"].as_f64().unwrap_or_default();
        Ok(Self {
            documents: page.hits.total.value,
            highest_seq_no: figure("highest") as u64,
            seq_no_sum: figure("sum"),
        })
    }

    /// Past 2^53, the last bits of a sum depend on the order in which it was added up.
    pub fn matches(&self, other: &Self) -> bool {
        (self.documents, self.highest_seq_no) == (other.documents, other.highest_seq_no)
            && (self.seq_no_sum - other.seq_no_sum).abs() <= self.seq_no_sum * 4.0 * f64::EPSILON
    }

    /// The parts that cover every `_seq_no` from `start` on.
    pub fn parts(&self, start: u64, page_size: u64) -> impl Iterator<Item = Part> + use<> {
        let count = self.documents.div_ceil(page_size * PAGES_IN_A_PART).clamp(1, MAX_PARTS);
        let highest = self.highest_seq_no;
        let part =
            move |from: u64| Part { from, below: from.checked_add(highest / count + 1).filter(|&it| it <= highest) };
        std::iter::successors(Some(part(start)), move |last| last.below.map(part))
    }
}

pub async fn first_page(source: &Client, index: &str, part: Part, page_size: u64) -> Result<Bytes> {
    let mut range = json!({ "gte": part.from });
    if let Some(below) = part.below {
        range["lt"] = below.into();
    }
    let query = json!({ "range": { "_seq_no": range } });
    let search =
        json!({ "query": query, "size": page_size, "sort": ["_doc"], "version": true, "track_total_hits": true });
    // With `filter_path`, Elasticsearch would write each `_source` anew.
    let scrolling = source.with_parameters(&[("scroll", KEEP_ALIVE)]);
    scrolling.request(Method::POST, &[index, "_search"], search.to_string().into()).await?.success()
}

pub async fn next_page(source: &Client, scroll_id: &str) -> Result<Bytes> {
    let body = json!({ "scroll_id": scroll_id, "scroll": KEEP_ALIVE });
    source.request(Method::POST, &["_search", "scroll"], body.to_string().into()).await?.success()
}

/// One that cannot be closed expires.
pub async fn close_scroll(source: &Client, scroll_id: &str) {
    source.json(Method::DELETE, &["_search", "scroll"], &json!({ "scroll_id": [scroll_id] })).await.ok();
}
