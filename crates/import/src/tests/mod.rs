mod json;
mod table;

use clap::Parser;
use indicatif::ProgressBar;
use proptest::test_runner::{Config, RngSeed};

use crate::{Contents, Options, Row};

fn contents(name: &str, bytes: impl AsRef<[u8]>, flags: &[&str]) -> anyhow::Result<Contents> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join(name);
    std::fs::write(&path, bytes)?;
    let options = Options::parse_from([&["import", path.to_str().unwrap(), "--index", "test"], flags].concat());
    crate::read(&options, ProgressBar::hidden())
}

/// Each document, or `line N: reason`; or else the error that stopped the reading.
fn read(name: &str, bytes: impl AsRef<[u8]>, flags: &[&str]) -> Result<Vec<String>, String> {
    let describe = |Row { line, document }| document.unwrap_or_else(|reason| format!("line {line}: {reason}"));
    let rows = contents(name, bytes, flags).and_then(|it| it.rows.map(|row| row.map(describe)).collect());
    rows.map_err(|error| format!("{error:#}"))
}

fn seeded() -> Config {
    Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
