//! `skerry migrate`: copies a running Elasticsearch or OpenSearch into Skerry.
//!
//! It reads what the source has, asks the target what of that it takes, and only then copies. Progress is kept in the
//! target, so the same command resumes from any machine.

mod catalog;
mod content;
mod documents;
mod fit;
mod index;
mod report;
mod resources;
mod source;
#[cfg(test)]
mod tests;
mod unit;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use self::catalog::Catalog;
use self::fit::Fitter;
use self::report::Report;
use self::unit::Unit;
use crate::summary::count;
use crate::{Client, Connection};

#[derive(Clone, clap::Parser)]
pub struct Options {
    /// The REST address of Elasticsearch 7 or later, or of OpenSearch; it may hold a login
    #[arg(long, env = "SKERRY_FROM", value_name = "URL", hide_env_values = true)]
    from: String,
    /// The user to log in to the source as
    #[arg(long, env = "SKERRY_FROM_USERNAME", value_name = "USERNAME", requires = "from_password")]
    from_username: Option<String>,
    /// That user's password; the variable keeps it out of the process list
    #[arg(long, env = "SKERRY_FROM_PASSWORD", value_name = "PASSWORD", hide_env_values = true)]
    #[arg(requires = "from_username")]
    from_password: Option<String>,
    /// An API key of the source, in its `encoded` form
    #[arg(long, env = "SKERRY_FROM_API_KEY", value_name = "KEY", hide_env_values = true)]
    #[arg(conflicts_with = "from_username")]
    from_api_key: Option<String>,
    /// The PEM certificate of the authority that signed the source's [default: the system's authorities]
    #[arg(long, env = "SKERRY_FROM_CA", value_name = "FILE")]
    from_ca: Option<PathBuf>,
    /// Only these indices, aliases and data streams, as in 'logs-*,-logs-old*' [default: all but the system's]
    #[arg(long, env = "SKERRY_INDEX", value_name = "PATTERNS", value_delimiter = ',')]
    index: Vec<String>,
    /// Reports what would be copied and what would not, and changes nothing
    #[arg(long, env = "SKERRY_DRY_RUN")]
    dry_run: bool,
    /// How many documents to read at a time; lower it if they are large
    #[arg(long, env = "SKERRY_BATCH_SIZE", value_name = "DOCUMENTS", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=10_000))]
    batch_size: u64,
    #[command(flatten)]
    connection: Connection,
}

/// What every step needs.
struct Migration {
    source: Client,
    target: Client,
    batch_size: u64,
    report: Report,
}

/// Prints as it goes. Returns whether Skerry has all that was asked for or, in a dry run, would have.
pub async fn migrate(options: Options) -> Result<bool> {
    let Options { from: url, from_username: username, from_password: password, from_ca: ca, .. } = options;
    let source = Client::of_source(&Connection { url, username, password, ca }, options.from_api_key.as_deref())?;
    let target = Client::new(&options.connection)?;
    let migration = Migration { source, target, batch_size: options.batch_size, report: Report::new()? };
    let Migration { source, target, report, .. } = &migration;
    report.say(introduce(source, target).await?);

    let catalog = Catalog::read(source, &options.index).await.context("cannot list the source's indices")?;
    let mut fitter = Fitter::new(target);
    let mut units = Vec::new();
    for entry in catalog.entries {
        let subject = entry.subject();
        units.extend(report.unless_failed(&subject, Unit::plan(&migration, &mut fitter, entry).await).flatten());
    }
    let resources = resources::plan(&migration, &mut fitter, &mut units, !options.index.is_empty()).await?;
    let documents = units.iter().map(Unit::documents).sum();
    for subject in resources.keys().map(ToString::to_string).chain(units.iter().map(Unit::describe)) {
        report.say(format_args!("To copy: {subject}"));
    }
    if options.dry_run {
        return Ok(
            report.conclude(&format!("A dry run: {} to copy, and nothing changed", count(documents, "document")))
        );
    }

    for (name, body) in &resources {
        report.unless_failed(name, name.create(target, body).await);
    }
    report.expect(documents);
    for unit in &units {
        report.unless_failed(&unit.subject, unit.copy(&migration).await);
    }
    Ok(report.conclude("Finished"))
}

/// Checks that each end is what it should be, since the target's default address is also Elasticsearch's.
async fn introduce(source: &Client, target: &Client) -> Result<String> {
    let about = source.get(&[]).await.context("cannot reach the source")?;
    let version = about["version"]["number"].as_str().context("--from is neither Elasticsearch nor OpenSearch")?;
    let product = if about["version"]["distribution"] == "opensearch" { "OpenSearch" } else { "Elasticsearch" };
    let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    ensure!(
        product == "OpenSearch" || major >= Some(7),
        "the source is Elasticsearch {version}, and must be 7 or later"
    );

    let own = target.get(&[]).await.context("cannot reach Skerry")?;
    ensure!(
        own["version"]["skerry_version"].is_string(),
        "{} is not Skerry: give its address as --url",
        target.origin()
    );
    ensure!(own["cluster_uuid"] != about["cluster_uuid"], "--from and --url are the same cluster");
    Ok(format!("From {product} {version} at {} to Skerry at {}.", source.origin(), target.origin()))
}
