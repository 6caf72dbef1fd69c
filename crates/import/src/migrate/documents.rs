//! Copies one part of an index. Documents keep their ids and versions, so copying one twice changes nothing.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::{Method, StatusCode};
use serde_json::Value;

use super::Migration;
use super::source::{self, Hit, Page, Part};
use crate::Client;
use crate::bulk::{Batch, Delivery};

const VERSION_TYPE: &str = "external_gte";
/// Enough for the target to group their fsyncs.
const SINGLE_WRITES_IN_FLIGHT: usize = 32;
const MAX_LISTED: usize = 5;

/// The documents that the target would not take.
#[derive(Default)]
pub struct Rejections {
    pub count: u64,
    /// The first few, each as its id and the reason.
    pub listed: Vec<(String, String)>,
}

impl Rejections {
    fn add(&mut self, rejected: Vec<(String, String)>) {
        self.merge(Self { count: rejected.len() as u64, listed: rejected });
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.listed.extend(other.listed);
        self.listed.truncate(MAX_LISTED);
    }
}

/// Reads each page while the one before it is written.
pub async fn copy_part(migration: &Migration, index: &str, part: Part, page_size: u64) -> Result<Rejections> {
    let Migration { source, target, report, .. } = migration;
    let target = target.with_parameters(&[("pipeline", "_none")]);
    let (mut rejections, mut read, mut first_total) = (Rejections::default(), 0, None);
    let mut body = source::first_page(source, index, part, page_size).await?;
    loop {
        let page = Page::parse(&body)?;
        let (hits, total) = (&page.hits.hits, *first_total.get_or_insert(page.hits.total.value));
        let scroll_id = page.scroll_id.as_deref().unwrap_or_default();
        read += hits.len() as u64;
        let next = async {
            if read < total && !hits.is_empty() {
                return source::next_page(source, scroll_id).await.map(Some);
            }
            source::close_scroll(source, scroll_id).await;
            ensure!(read == total, "the source sent {read} documents where it had counted {total}");
            Ok(None)
        };
        let (next, rejected) = futures::try_join!(next, write(&target, index, hits))?;
        rejections.add(rejected);
        report.advance(hits.len() as u64);
        let Some(next) = next else { return Ok(rejections) };
        body = next;
    }
}

/// Returns those that were rejected.
async fn write(target: &Client, index: &str, hits: &[Hit<'_>]) -> Result<Vec<(String, String)>> {
    let (mut batches, mut singles) = (vec![Batch::default()], Vec::new());
    for hit in hits {
        let source = hit.source.with_context(|| format!("document [{}] has no _source", hit.id))?.get();
        if memchr::memchr(b'\n', source.as_bytes()).is_some() && fits_in_path(&hit.id) {
            singles.push(write_alone(target, index, hit, source));
        } else if let Some(batch) = batches.last_mut() {
            batch.push(hit.id.as_str(), bulk_lines(hit, source));
            if batch.is_full() {
                batches.push(Batch::default());
            }
        }
    }
    let singles = stream::iter(singles).buffered(SINGLE_WRITES_IN_FLIGHT).try_collect::<Vec<_>>().await?;
    let mut rejected: Vec<_> = singles.into_iter().flatten().collect();
    for batch in batches {
        let outcome = batch.send(target, index, Delivery::Repeatable).await?;
        rejected.extend(outcome.rejected.into_iter().map(|(id, reason)| (id.to_owned(), reason)));
    }
    Ok(rejected)
}

/// A URL's path cannot hold these.
fn fits_in_path(id: &str) -> bool {
    !matches!(id, "." | "..") && !id.contains(['\t', '\r', '\n'])
}

fn bulk_lines(hit: &Hit, source: &str) -> String {
    let (id, version) = (Value::from(hit.id.as_str()), hit.version);
    let routing = hit.routing.as_deref().map(|it| format!(r#","routing":{}"#, Value::from(it))).unwrap_or_default();
    let action = format!(r#"{{"index":{{"_id":{id}{routing},"version":{version},"version_type":"{VERSION_TYPE}"}}}}"#);
    [&action, "\n", &source.replace('\n', " "), "\n"].concat()
}

/// A bulk cannot carry a source of several lines as it is.
async fn write_alone(target: &Client, index: &str, hit: &Hit<'_>, source: &str) -> Result<Option<(String, String)>> {
    let version = hit.version.to_string();
    let mut parameters = vec![("version", version.as_str()), ("version_type", VERSION_TYPE)];
    parameters.extend(hit.routing.as_deref().map(|routing| ("routing", routing)));
    let target = target.with_parameters(&parameters);
    let answer = target.request(Method::PUT, &[index, "_doc", &hit.id], source.to_owned().into()).await?;
    match (answer.status, answer.success()) {
        (StatusCode::BAD_REQUEST | StatusCode::CONFLICT, Err(why)) => Ok(Some((hit.id.clone(), why.to_string()))),
        (_, result) => result.map(|_| None),
    }
}
