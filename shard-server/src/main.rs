//! The `skerry` command: a node, and the tools that talk to one.

mod demo;
mod grpc;
mod logging;
mod rest;
mod serve;
mod work;

use std::process::ExitCode;
use std::{io, thread};

use anyhow::{Result, anyhow};
use clap::{Parser, Subcommand};
use tokio::runtime::{Builder, Runtime};

#[derive(Parser)]
#[command(name = "skerry", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a node: a cluster of one or, with --cluster, a member of a cluster on Kubernetes
    Serve(serve::Flags),
    /// Loads a file of JSON lines, a JSON array or CSV into an index
    Import(skerry_import::Options),
    /// Copies indices, templates and pipelines from a running Elasticsearch or OpenSearch
    Migrate(skerry_import::migrate::Options),
    /// Changes the number of shards, the mapping or the analyzers of a live index
    Reshard(skerry_import::reshard::Options),
    /// Shows the cluster's health, its nodes and its indices
    Status(skerry_import::Connection),
    /// Installs, lists and removes ingest plugins
    #[command(subcommand)]
    Plugin(skerry_import::plugin::Command),
    /// Runs a throwaway node, loads a small sample into it and shows a search
    Demo(serve::Addresses),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    runtime().map_err(Into::into).and_then(|runtime| runtime.block_on(run(cli))).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// The node's pools do the heavy work. A spare async thread is woken for nothing by each request, which on two cores
/// costs a GET a quarter of its CPU.
fn runtime() -> io::Result<Runtime> {
    let threads = thread::available_parallelism()?.get().div_ceil(2);
    Builder::new_multi_thread().worker_threads(threads).enable_all().build()
}

async fn run(Cli { command, logging }: Cli) -> Result<ExitCode> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that kube uses")]
    rustls::crypto::ring::default_provider().install_default().map_err(|_| anyhow!("TLS was set up twice"))?;
    logging.start(if matches!(command, Command::Serve(_)) { "info" } else { "warn" })?;

    match command {
        Command::Serve(flags) => serve::Server::start(flags).await?.run_until_signal().await?,
        Command::Demo(addresses) => demo::run(addresses).await?,
        Command::Reshard(options) => println!("{}", skerry_import::reshard::reshard(options).await?),
        Command::Status(connection) => print!("{}", skerry_import::status::status(&connection).await?),
        Command::Plugin(command) => print!("{}", skerry_import::plugin::run(command).await?),
        Command::Migrate(options) => {
            if !skerry_import::migrate::migrate(options).await? {
                return Ok(ExitCode::FAILURE);
            }
        }
        Command::Import(options) => {
            let summary = skerry_import::import(options).await?;
            println!("{summary}");
            if !summary.is_complete() {
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
