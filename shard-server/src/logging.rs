//! What is logged, and in which form.

use std::io::IsTerminal;

use anyhow::Result;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct Flags {
    /// What to log, as in `debug` or `info,skerry_node=trace` [default: info for serve, and otherwise warn]
    #[arg(long, env = "SKERRY_LOG", global = true, value_name = "FILTER")]
    log: Option<String>,
    /// The form of the log: text, or one JSON object on each line
    #[arg(long, env = "SKERRY_LOG_FORMAT", global = true, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Flags {
    pub fn start(&self, default_level: &str) -> Result<()> {
        let filter = EnvFilter::try_new(self.log.as_deref().unwrap_or(default_level))?;
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        match self.log_format {
            Format::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
            Format::Json => log.json().flatten_event(true).with_span_list(false).init(),
        }
        Ok(())
    }
}
