//! The commands that talk to a node over REST. Each has a module, but for `skerry import`, which is here.
//!
//! It streams a file of JSON lines, a JSON array or CSV into an index through `_bulk`.
//! A blocking thread turns the file into [`Row`]s and batches them, while a few bulk requests are in flight.

mod bulk;
mod client;
mod input;
mod json;
pub mod migrate;
pub mod plugin;
pub mod reshard;
pub mod status;
mod summary;
mod table;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::mpsc;

use crate::bulk::{Batch, Delivery};
pub use crate::client::{Client, Connection};
use crate::input::{Format, Input};
pub use crate::summary::Summary;
use crate::table::{Table, TableOptions};

/// A longer row is refused, since no bulk request could carry it.
const MAX_ROW_BYTES: u64 = 64 << 20;
const BULKS_IN_FLIGHT: usize = 3;

#[derive(Clone, Debug, clap::Parser)]
pub struct Options {
    /// JSON lines, a JSON array or CSV, which may be gzipped (.gz); `-` is standard input
    file: PathBuf,
    /// The index to load, which is created if it is missing
    #[arg(long, env = "SKERRY_INDEX")]
    index: String,
    /// The field or column that holds each document's id [default: generated ids]
    #[arg(long, env = "SKERRY_ID", value_name = "FIELD")]
    id: Option<String>,
    /// The kind of file [default: from its name, or else its first character]
    #[arg(long, env = "SKERRY_FORMAT")]
    format: Option<Format>,
    /// The encoding of a file without a byte-order mark, such as windows-1252 [default: UTF-8]
    #[arg(long, env = "SKERRY_ENCODING")]
    encoding: Option<String>,
    /// How many rejected rows the summary lists
    #[arg(long, env = "SKERRY_SHOW_REJECTED", value_name = "ROWS", default_value_t = 20)]
    show_rejected: usize,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    table: TableOptions,
}

/// One document of the file as a line of JSON, or the reason why it cannot be one.
#[derive(Debug, PartialEq)]
struct Row {
    line: u64,
    document: Result<String, String>,
}

type Rows = Box<dyn Iterator<Item = Result<Row>> + Send>;

/// A file that is ready to be sent.
struct Contents {
    rows: Rows,
    /// The mapping for a new index, when the file decides one.
    mapping: Option<serde_json::Value>,
    /// What the user should know of how the file was read.
    notes: Vec<String>,
}

/// Imports the file. Whatever the summary counts as imported is searchable on return, even if the import stopped early.
pub async fn import(options: Options) -> Result<Summary> {
    let client = Client::new(&options.connection)?;
    let progress = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?);
    let contents = tokio::task::spawn_blocking({
        let (options, progress) = (options.clone(), progress.clone());
        move || read(&options, progress).with_context(|| format!("cannot import {}", options.file.display()))
    });
    let Contents { rows, mapping, notes } = contents.await??;
    client.ensure_index(&options.index, mapping).await?;

    progress.set_message("Importing");
    let mut summary = Summary::new(&options.index, notes, options.show_rejected);
    let sent = send(&client, &options, rows, &mut summary).await;
    let refreshed = client.refresh(&options.index).await;
    progress.finish_and_clear();
    summary.stopped_by = sent.and(refreshed).err();
    Ok(summary)
}

fn read(options: &Options, progress: ProgressBar) -> Result<Contents> {
    progress.set_message("Reading");
    let input = Input::new(&options.file, options.encoding.as_deref(), progress)?;
    let format = options.format.map_or_else(|| input.format(), Ok)?;
    if format == Format::Csv {
        return Table::survey(&input, &options.table)?.contents(&input);
    }
    json::contents(&input, format)
}

async fn send(client: &Client, options: &Options, mut rows: Rows, summary: &mut Summary) -> Result<()> {
    let (sender, mut batches) = mpsc::channel(1);
    let id_field = options.id.clone();
    let reading = tokio::task::spawn_blocking(move || {
        loop {
            let mut batch = Batch::default();
            let more = batch.fill(&mut rows, id_field.as_deref());
            if sender.blocking_send(batch).is_err() || !more? {
                return anyhow::Ok(());
            }
        }
    });
    // Of two rows with one id the later must win, so those batches go one at a time.
    let in_flight = if options.id.is_some() { 1 } else { BULKS_IN_FLIGHT };
    let mut outcomes = futures::stream::poll_fn(move |context| batches.poll_recv(context))
        .map(async |batch: Batch<u64>| {
            let line = batch.first_place().copied().unwrap_or_default();
            let sent = batch.send(client, &options.index, Delivery::AtMostOnce).await;
            sent.with_context(|| format!("cannot send the rows from line {line}"))
        })
        .buffered(in_flight);
    while let Some(outcome) = outcomes.try_next().await? {
        summary.add(outcome);
    }
    reading.await?
}
