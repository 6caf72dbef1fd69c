//! `skerry plugin`: installs, lists and removes a cluster's ingest plugins.

use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Method;
use serde_json::json;

use crate::{Client, Connection};

#[derive(Clone, Debug, clap::Subcommand)]
pub enum Command {
    /// Installs a WebAssembly module on every node, or replaces the one of its name
    Install {
        file: PathBuf,
        /// What pipelines call the processor [default: the file's name, without .wasm]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Shows each plugin's name, size and SHA-256 checksum
    List(Connection),
    /// Removes a plugin that no pipeline uses
    Remove {
        name: String,
        #[command(flatten)]
        connection: Connection,
    },
}

/// Returns what to tell the user.
pub async fn run(command: Command) -> Result<String> {
    match command {
        Command::Install { file, name, connection } => {
            let module = tokio::fs::read(&file).await.with_context(|| format!("cannot read {}", file.display()))?;
            let name = name.unwrap_or_else(|| file.file_stem().unwrap_or_default().to_string_lossy().into_owned());
            let body = json!({ "module": BASE64_STANDARD.encode(module) });
            Client::new(&connection)?.json(Method::PUT, &["_ingest", "plugin", &name], &body).await?;
            Ok(format!("installed {name}\n"))
        }
        Command::List(connection) => {
            let found = Client::new(&connection)?.json(Method::GET, &["_ingest", "plugin"], &json!({})).await?;
            let line = |(name, it): (_, &serde_json::Value)| {
                format!("{name}\t{}\t{}\n", it["size_in_bytes"], it["sha256"].as_str().unwrap_or_default())
            };
            Ok(found.as_object().into_iter().flatten().map(line).collect())
        }
        Command::Remove { name, connection } => {
            Client::new(&connection)?.json(Method::DELETE, &["_ingest", "plugin", &name], &json!({})).await?;
            Ok(format!("removed {name}\n"))
        }
    }
}
