//! Gathers documents into bulk requests, and sends each until every document is written or rejected.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::client::{Backoff, Client, Failure};
use crate::{Row, Rows};

const BATCH_BYTES: usize = 4 << 20;
const BATCH_ROWS: usize = 5_000;

/// `Place` says where a document came from: its line in a file, or its id.
#[derive(Default)]
pub struct Batch<Place> {
    /// Each document's place, and its two lines in the request.
    items: Vec<(Place, String)>,
    bytes: usize,
    outcome: Outcome<Place>,
}

#[derive(Default)]
pub struct Outcome<Place> {
    pub imported: u64,
    pub replaced: u64,
    pub rejected: Vec<(Place, String)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    /// Only a 429 is tried again: after any other failure a document may be in the index already.
    AtMostOnce,
    /// Writing twice does no harm, so a document is rejected only for a fault of its own.
    Repeatable,
}

#[derive(Deserialize)]
struct BulkAnswer {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    index: ItemAnswer,
}

#[derive(Deserialize)]
struct ItemAnswer {
    status: u16,
    error: Option<Failure>,
}

impl Batch<u64> {
    /// Takes rows until the batch is full, and returns whether there may be more.
    pub fn fill(&mut self, rows: &mut Rows, id_field: Option<&str>) -> Result<bool> {
        for row in rows {
            let Row { line, document } = row?;
            match document.and_then(|document| bulk_lines(&document, id_field)) {
                Ok(lines) => self.push(line, lines),
                Err(reason) => self.outcome.rejected.push((line, reason)),
            }
            if self.is_full() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<Place> Batch<Place> {
    pub fn push(&mut self, place: Place, lines: String) {
        self.bytes += lines.len();
        self.items.push((place, lines));
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES || self.items.len() + self.outcome.rejected.len() >= BATCH_ROWS
    }

    pub fn first_place(&self) -> Option<&Place> {
        self.items.first().map(|(place, _)| place)
    }

    pub async fn send(mut self, client: &Client, index: &str, delivery: Delivery) -> Result<Outcome<Place>> {
        let mut backoff = Backoff::default();
        while !self.items.is_empty() {
            if let Some(failure) = self.attempt(client, index, delivery).await? {
                ensure!(backoff.wait().await, "the cluster still cannot take them: {}", failure.describe());
            }
        }
        Ok(self.outcome)
    }

    /// Keeps the items that are to be sent again, and returns the failure of one of them.
    async fn attempt(&mut self, client: &Client, index: &str, delivery: Delivery) -> Result<Option<Failure>> {
        let body: String = self.items.iter().map(|(_, lines)| lines.as_str()).collect();
        let answer = client.request(Method::POST, &[index, "_bulk"], body.into()).await?;
        let answer: BulkAnswer = serde_json::from_slice(&answer.success()?).context("not an answer to a bulk")?;
        ensure!(answer.items.len() == self.items.len(), "the answer does not have one item for each document");
        let mut passing_failure = None;
        for ((place, lines), Item { index: item }) in std::mem::take(&mut self.items).into_iter().zip(answer.items) {
            match (item.error, item.status, delivery) {
                (None, status, _) => {
                    self.outcome.imported += 1;
                    self.outcome.replaced += u64::from(status == StatusCode::OK);
                }
                (failure, 429, _) | (failure, 503, Delivery::Repeatable) => {
                    self.items.push((place, lines));
                    passing_failure = failure;
                }
                (Some(failure), 400 | 409, _) | (Some(failure), _, Delivery::AtMostOnce) => {
                    self.outcome.rejected.push((place, failure.describe()));
                }
                (Some(failure), _, Delivery::Repeatable) => bail!(failure.describe()),
            }
        }
        Ok(passing_failure)
    }
}

pub fn bulk_lines(document: &str, id_field: Option<&str>) -> Result<String, String> {
    let Some(id_field) = id_field else {
        return Ok(format!("{{\"index\":{{}}}}\n{document}\n"));
    };
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(document).map_err(|error| error.to_string())?;
    let id = match fields.remove(id_field).map(RawValue::get) {
        Some(text) if text.starts_with('"') && text != "\"\"" => text.to_owned(),
        Some(number) if number.parse::<f64>().is_ok() => format!("\"{number}\""),
        _ => return Err(format!("has no string or number in [{id_field}] to use as its id")),
    };
    let action = format!("{{\"index\":{{\"_id\":{id}}}}}");
    // `_id` is the one name that a document's own fields may not have.
    if id_field == "_id" {
        return Ok(format!("{action}\n{}\n", serde_json::to_string(&fields).map_err(|error| error.to_string())?));
    }
    Ok(format!("{action}\n{document}\n"))
}
