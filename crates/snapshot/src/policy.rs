//! Snapshot policies: when the next snapshot is due, and which old ones have expired.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, Seconds};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_model::names::{evaluate_date_math, validate_snapshot_name};
use skerry_model::units::parse_duration;

use crate::record::{Snapshot, State};
use crate::{TakeOptions, invalid, parse};

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const SUFFIX_LETTERS: usize = 12;

pub struct Policy {
    pub repository: String,
    schedule: Schedule,
    /// It may be date math.
    name: String,
    options: TakeOptions,
    expire_after: Option<Duration>,
    min_count: usize,
    max_count: usize,
}

enum Schedule {
    Cron(Box<Cron>),
    Every(Duration),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    schedule: String,
    name: String,
    repository: String,
    config: Option<Value>,
    #[serde(default)]
    retention: Retention,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Retention {
    expire_after: Option<String>,
    min_count: Option<usize>,
    max_count: Option<usize>,
}

/// A policy and its history, as the cluster's state holds them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredPolicy {
    pub version: u64,
    pub modified_ms: u64,
    pub policy: Value,
    /// When its schedule last came round. Recording this is what gives a master the turn.
    pub scheduled_ms: u64,
    pub last_success: Option<Attempt>,
    pub last_failure: Option<Attempt>,
    pub stats: PolicyStats,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub snapshot_name: String,
    pub start_time: u64,
    pub time: u64,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PolicyStats {
    pub snapshots_taken: u64,
    pub snapshots_failed: u64,
    pub snapshots_deleted: u64,
    pub snapshot_deletion_failures: u64,
}

impl Policy {
    pub fn parse(body: &Value) -> Result<Self, ApiError> {
        let Given { schedule, name, repository, config, retention } = parse(body)?;
        let (min_count, max_count) = (retention.min_count.unwrap_or(1), retention.max_count.unwrap_or(usize::MAX));
        if min_count == 0 || max_count < min_count {
            return Err(invalid("[min_count] must be at least 1, and no more than [max_count]"));
        }
        let policy = Self {
            repository,
            schedule: Schedule::parse(&schedule)?,
            name,
            options: TakeOptions::parse(&config.unwrap_or_else(|| json!({})))?,
            expire_after: retention.expire_after.map(|text| parse_duration("expire_after", &text)).transpose()?,
            min_count,
            max_count,
        };
        policy.snapshot_name(0).map(|_| policy)
    }

    /// When the schedule first comes round after this time, if it ever does.
    pub fn next_after(&self, time_ms: u64) -> Option<u64> {
        match &self.schedule {
            Schedule::Every(interval) => time_ms.checked_add(interval.as_millis().try_into().ok()?),
            Schedule::Cron(cron) => {
                let time =
                    Timestamp::from_second((time_ms / 1000).try_into().ok()?).ok()?.to_zoned_datetime(TimeZone::UTC);
                cron.find_next_occurrence(&time, false).ok()?.timestamp().as_millisecond().try_into().ok()
            }
        }
    }

    /// A new one on each call.
    pub fn snapshot_name(&self, now_ms: u64) -> Result<String, ApiError> {
        let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(SUFFIX_LETTERS).collect();
        let name = format!("{}-{suffix}", evaluate_date_math(&self.name, now_ms as i64)?);
        validate_snapshot_name(&name).map(|()| name)
    }

    /// With the policy's id in the metadata, by which retention knows its snapshots.
    pub fn options(&self, id: &str) -> TakeOptions {
        let mut options = self.options.clone();
        options.metadata.get_or_insert_default().insert("policy".to_owned(), id.into());
        options
    }

    /// Which of the policy's snapshots, given oldest first, are to be deleted. Only successes count towards the
    /// limits, so a run of failures never costs the last good snapshot.
    pub fn expired<'a>(&self, own: &'a [Snapshot], now_ms: u64) -> Vec<&'a Snapshot> {
        let has_retention = self.expire_after.is_some() || self.max_count < usize::MAX;
        let mut newer_successes = 0;
        let is_expired = |snapshot: &&Snapshot| {
            let age = Duration::from_millis(now_ms.saturating_sub(snapshot.begun.started_ms));
            let is_old = self.expire_after.map(|limit| age > limit);
            let is_expired = match snapshot.state() {
                State::InProgress => false,
                State::Success => {
                    newer_successes >= self.max_count || (newer_successes >= self.min_count && is_old == Some(true))
                }
                // A partial one may be the best there is, until a success follows it.
                State::Partial => newer_successes > 0 && is_old != Some(false),
                State::Failed => is_old.unwrap_or(newer_successes > 0),
            };
            newer_successes += usize::from(snapshot.state() == State::Success);
            has_retention && is_expired
        };
        own.iter().rev().filter(is_expired).collect()
    }
}

impl Schedule {
    fn parse(text: &str) -> Result<Self, ApiError> {
        if !text.trim().contains(' ') {
            let interval = parse_duration("schedule", text)?;
            let too_short = || invalid("the interval of a [schedule] must be a second or more");
            return (interval >= SHORTEST_INTERVAL).then_some(Self::Every(interval)).ok_or_else(too_short);
        }
        let quartz = CronParser::builder().alternative_weekdays(true).seconds(Seconds::Required).sloppy_ranges(true);
        let cron = quartz.build().parse(text).map_err(|error| {
            invalid(format!("invalid schedule [{text}]: {error} It starts with the seconds, as in [0 30 1 * * ?]"))
        });
        Ok(Self::Cron(cron?.into()))
    }
}

impl StoredPolicy {
    /// When its next snapshot is due. One that was missed is due at once.
    pub fn due_ms(&self) -> Option<u64> {
        Policy::parse(&self.policy).ok()?.next_after(self.modified_ms.max(self.scheduled_ms))
    }

    pub fn record(&mut self, attempt: Attempt) {
        let (last, count) = match attempt.details {
            None => (&mut self.last_success, &mut self.stats.snapshots_taken),
            Some(_) => (&mut self.last_failure, &mut self.stats.snapshots_failed),
        };
        (*last, *count) = (Some(attempt), *count + 1);
    }
}
