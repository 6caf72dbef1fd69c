//! What is logged, and in which form.

use std::io::IsTerminal;

use anyhow::Result;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct Flags {
    /// What to log, as in `debug` or `info,skerry_node=trace` [default: info for serve, and otherwise warn]
    #[arg(long, env = "SKERRY_LOG", global = true, value_name = "FILTER")]
    log: Option<String>,
}

impl Flags {
    pub fn start(&self, default_level: &str) -> Result<()> {
        tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::try_new(self.log.as_deref().unwrap_or(default_level))?)
            .with_writer(std::io::stderr)
            .with_ansi(std::io::stderr().is_terminal())
            .init();
        Ok(())
    }
}
