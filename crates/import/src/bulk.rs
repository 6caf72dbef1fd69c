//! Gathers rows into bulk requests, and sends each until every row is imported or rejected.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::client::{Client, Failure};
use crate::{Row, Rows};

const BATCH_BYTES: usize = 4 << 20;
const BATCH_ROWS: usize = 5_000;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
/// With the backoff doubling, an overloaded node gets about 100 seconds.
const MAX_ATTEMPTS: u32 = 12;

#[derive(Default)]
pub struct Batch {
    /// Each row's line in the file, and its two lines in the request.
    items: Vec<(u64, String)>,
    outcome: Outcome,
}

#[derive(Default)]
pub struct Outcome {
    pub imported: u64,
    pub replaced: u64,
    pub rejected: Vec<(u64, String)>,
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

impl Batch {
    /// Takes rows until the batch is full, and returns whether there may be more.
    pub fn fill(&mut self, rows: &mut Rows, id_field: Option<&str>) -> Result<bool> {
        let mut bytes = 0;
        for row in rows.take(BATCH_ROWS) {
            let Row { line, document } = row?;
            match document.and_then(|document| bulk_lines(&document, id_field)) {
                Ok(lines) => {
                    bytes += lines.len();
                    self.items.push((line, lines));
                }
                Err(reason) => self.outcome.rejected.push((line, reason)),
            }
            if bytes >= BATCH_BYTES {
                return Ok(true);
            }
        }
        Ok(self.items.len() + self.outcome.rejected.len() == BATCH_ROWS)
    }

    /// Only a 429 is tried again: after any other failure a row may be in the index already.
    pub async fn send(mut self, client: &Client, index: &str) -> Result<Outcome> {
        let mut attempts = 0;
        while let Some(&(first_line, _)) = self.items.first() {
            if attempts == MAX_ATTEMPTS {
                bail!("the cluster is still overloaded after {attempts} attempts to send line {first_line}");
            } else if attempts > 0 {
                tokio::time::sleep(FIRST_BACKOFF * 2u32.pow(attempts - 1)).await;
            }
            attempts += 1;
            self.attempt(client, index)
                .await
                .with_context(|| format!("cannot send the rows from line {first_line}"))?;
        }
        Ok(self.outcome)
    }

    async fn attempt(&mut self, client: &Client, index: &str) -> Result<()> {
        let body: String = self.items.iter().map(|(_, lines)| lines.as_str()).collect();
        let answer = client.request(Method::POST, &[index, "_bulk"], body.into()).await?;
        if answer.status == StatusCode::TOO_MANY_REQUESTS {
            return Ok(());
        }
        let answer: BulkAnswer = serde_json::from_slice(&answer.success()?).context("not an answer to a bulk")?;
        ensure!(answer.items.len() == self.items.len(), "the answer does not have one item for each row");
        for ((line, lines), Item { index: item }) in std::mem::take(&mut self.items).into_iter().zip(answer.items) {
            match item.error {
                _ if item.status == StatusCode::TOO_MANY_REQUESTS => self.items.push((line, lines)),
                Some(failure) => self.outcome.rejected.push((line, failure.describe())),
                None => {
                    self.outcome.imported += 1;
                    self.outcome.replaced += u64::from(item.status == StatusCode::OK);
                }
            }
        }
        Ok(())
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
