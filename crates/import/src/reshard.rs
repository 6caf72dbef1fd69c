//! `skerry reshard`: starts a reshard, or finds the one that is running, and shows its progress.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Client, Connection};

const POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, clap::Parser)]
pub struct Options {
    /// The index. With no change given, its reshard is only watched
    index: String,
    /// The new number of primary shards
    #[arg(long, env = "SKERRY_SHARDS")]
    shards: Option<u32>,
    /// A JSON file with the mapping that replaces the index's own
    #[arg(long, env = "SKERRY_MAPPINGS", value_name = "FILE")]
    mappings: Option<PathBuf>,
    /// A JSON file with settings to change, such as analyzers
    #[arg(long, env = "SKERRY_SETTINGS", value_name = "FILE")]
    settings: Option<PathBuf>,
    /// How fast each node may read, as in 50mb; -1 is no limit. Alone, it changes the running reshard's
    #[arg(long, env = "SKERRY_MAX_BYTES_PER_SECOND", value_name = "SIZE", allow_hyphen_values = true)]
    max_bytes_per_second: Option<String>,
    /// Cancels the running reshard, and leaves the index as it was
    #[arg(long, env = "SKERRY_CANCEL", conflicts_with_all = ["shards", "mappings", "settings", "max_bytes_per_second"])]
    cancel: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Status {
    phase: String,
    reason: Option<String>,
    from_shards: u32,
    to_shards: u32,
    documents: Fraction,
    time_left_in_millis: Option<u64>,
}

#[derive(Deserialize)]
struct Fraction {
    done: u64,
    total: u64,
}

/// Returns what to tell the user. Interrupting it leaves the reshard running.
pub async fn reshard(options: Options) -> Result<String> {
    let (client, index) = (Client::new(&options.connection)?, &options.index);
    let path = [index, "_reshard"];
    let mut body = json!({"max_bytes_per_second": options.max_bytes_per_second});
    if options.cancel {
        client.json(Method::DELETE, &path, &json!({})).await?;
        return Ok(format!("Cancelled. [{index}] is as it was."));
    } else if options.shards.is_some() || options.mappings.is_some() || options.settings.is_some() {
        body["number_of_shards"] = options.shards.into();
        for (key, file) in [("mappings", &options.mappings), ("settings", &options.settings)] {
            if let Some(file) = file {
                body[key] = read_json(file).with_context(|| format!("cannot read {}", file.display()))?;
            }
        }
        client.with_parameters(&[("wait_for_completion", "false")]).json(Method::POST, &path, &body).await?;
    } else if options.max_bytes_per_second.is_some() {
        client.json(Method::POST, &[index, "_reshard", "_rethrottle"], &body).await?;
    }

    let style = ProgressStyle::with_template("{prefix} {wide_bar} {human_pos}/{human_len} documents{msg}")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    loop {
        let Status { phase, reason, from_shards, to_shards, documents, time_left_in_millis } =
            serde_json::from_value(client.json(Method::GET, &path, &json!({})).await?)?;
        match phase.as_str() {
            "done" => {
                return Ok(format!(
                    "[{index}] went from {from_shards} to {to_shards} shards, with {} documents.",
                    documents.total
                ));
            }
            "none" => bail!("[{index}] has not been resharded: give --shards, --mappings or --settings"),
            "cancelled" => bail!("the reshard was cancelled, and [{index}] is as it was"),
            "aborted" => bail!("the reshard was aborted, and [{index}] is as it was: {}", reason.unwrap_or_default()),
            _ => bar.set_prefix(phase),
        }
        bar.set_length(documents.total);
        bar.set_position(documents.done.min(documents.total));
        let left = time_left_in_millis.map(|ms| format!(", {} left", HumanDuration(Duration::from_millis(ms))));
        bar.set_message(left.unwrap_or_default());
        tokio::time::sleep(POLL).await;
    }
}

fn read_json(file: &PathBuf) -> Result<Value> {
    Ok(serde_json::from_reader(
        encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(std::fs::File::open(file)?),
    )?)
}
