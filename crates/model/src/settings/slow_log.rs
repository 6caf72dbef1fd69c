//! How long a shard may take over a search or a write before that is logged.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::invalid;
use crate::ApiError;
use crate::units::parse_optional_duration;

/// The most that is kept of a query or a document.
pub const MAX_LOGGED_SOURCE_BYTES: usize = 4000;
const DEFAULT_LOGGED_DOCUMENT_BYTES: usize = 1000;
const DEFAULT_SLOW_SEARCH: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warn,
    Info,
    Debug,
    Trace,
}

const SEVERITIES: [(&str, Severity); 4] =
    [("warn", Severity::Warn), ("info", Severity::Info), ("debug", Severity::Debug), ("trace", Severity::Trace)];

/// In the order of [`SEVERITIES`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thresholds([Option<Duration>; 4]);

impl Thresholds {
    /// The gravest whose threshold is reached.
    pub fn severity(&self, took: Duration) -> Option<Severity> {
        let reached = self.0.iter().position(|threshold| threshold.is_some_and(|threshold| took >= threshold))?;
        Some(SEVERITIES[reached].1)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SlowLogSettings {
    pub query: Thresholds,
    pub fetch: Thresholds,
    pub index: Thresholds,
    pub document_bytes: usize,
}

impl Default for SlowLogSettings {
    fn default() -> Self {
        let search = Thresholds([None, Some(DEFAULT_SLOW_SEARCH), None, None]);
        let (index, document_bytes) = (Thresholds::default(), DEFAULT_LOGGED_DOCUMENT_BYTES);
        Self { query: search.clone(), fetch: search, index, document_bytes }
    }
}

impl SlowLogSettings {
    pub(super) fn set(&mut self, name: &str, text: &str) -> Result<(), ApiError> {
        let unknown = || invalid(format!("unknown setting [{name}]: Skerry does not support it"));
        let (group, last) = name.rsplit_once('.').ok_or_else(unknown)?;
        let thresholds = match (group, last) {
            ("index.search.slowlog.threshold.query", _) => &mut self.query,
            ("index.search.slowlog.threshold.fetch", _) => &mut self.fetch,
            ("index.indexing.slowlog.threshold.index", _) => &mut self.index,
            ("index.indexing.slowlog", "source") => {
                self.document_bytes = match text {
                    "true" => MAX_LOGGED_SOURCE_BYTES,
                    "false" => 0,
                    _ => text
                        .parse()
                        .map_err(|_| invalid(format!("[{name}] is true, false or a length, not [{text}]")))?,
                };
                return Ok(());
            }
            _ if group.contains(".threshold") => return Err(unknown()),
            // The others choose the form of Elasticsearch's log lines.
            _ => return Ok(()),
        };
        let severity = SEVERITIES.iter().position(|(known, _)| *known == last).ok_or_else(unknown)?;
        thresholds.0[severity] = parse_optional_duration(name, text)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::settings::IndexSettings;

    #[test]
    fn the_gravest_threshold_that_is_reached_counts() {
        let given = json!({"search.slowlog.threshold": {"query": {"warn": "2s", "trace": "0"}, "fetch.info": "-1"}});
        let settings = IndexSettings::parse(&given).unwrap().slow_log;
        for (millis, severity) in [(0, Severity::Trace), (500, Severity::Info), (2000, Severity::Warn)] {
            assert_eq!(settings.query.severity(Duration::from_millis(millis)), Some(severity));
        }
        assert_eq!((settings.fetch.severity(Duration::MAX), settings.index.severity(Duration::MAX)), (None, None));
        for (name, text) in [("query.warn", "soon"), ("query.loud", "1s"), ("index.warn", "1s")] {
            let error = IndexSettings::parse(&json!({"search.slowlog.threshold": {name: text}})).unwrap_err();
            assert!(error.reason.contains(name), "{error}");
        }
    }
}
