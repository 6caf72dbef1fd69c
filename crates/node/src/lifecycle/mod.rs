//! Lifecycle policies: what an index should do next, as a pure function of the cluster's state and the time.
//!
//! An index's progress is kept in its own settings, so a new master carries on from there. Every step is safe to repeat.

mod policy;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};
use skerry_cluster::state::{ClusterState, IndexRecord};

use self::policy::{Deed, TIER_PREFERENCE, rank};
pub(crate) use self::policy::{Policy, Step};
use crate::RolloverCondition;

pub(crate) const POLICY: &str = "index.lifecycle.name";
/// The last step that was completed, as in `warm/migrate`.
pub(crate) const PROGRESS: &str = "index.lifecycle.progress";
pub(crate) const ROLLED_OVER_MS: &str = "index.lifecycle.rollover_date";
/// Why the next step failed when it was last tried.
pub(crate) const FAILURE: &str = "index.lifecycle.failure";

#[derive(Debug, PartialEq)]
pub(crate) enum Work<'a> {
    /// The index is too young for the step's phase.
    Wait,
    Blocked(String),
    Configure(Value),
    Rollover {
        target: &'a str,
        conditions: &'a [RolloverCondition],
    },
    Merge {
        segments: usize,
    },
    Delete,
}

pub(crate) fn policy_name(index: &IndexRecord) -> Option<&str> {
    index.settings.text(POLICY).filter(|name| !name.is_empty())
}

/// The phase and the action of the last step that was completed.
pub(crate) fn progress(index: &IndexRecord) -> Option<(&str, &str)> {
    index.settings.text(PROGRESS)?.split_once('/')
}

/// The time from which an index's age counts.
pub(crate) fn origin_ms(index: &IndexRecord) -> u64 {
    let time = |name| index.settings.text(name)?.parse().ok();
    time("index.lifecycle.origination_date").or_else(|| time(ROLLED_OVER_MS)).unwrap_or(index.created_ms)
}

/// The next step and what it calls for, or `None` once the policy is complete.
pub(crate) fn decide<'a>(
    policy: &'a Policy,
    index: &'a IndexRecord,
    state: &'a ClusterState,
    now_ms: u64,
) -> Option<(&'a Step, Work<'a>)> {
    let done = progress(index).and_then(|(phase, action)| rank(phase, action));
    let step = policy.steps.iter().find(|step| rank(step.phase, step.action) > done)?;
    let takes_writes = || state.catalog.streams.values().any(|stream| stream.indices.last() == Some(&index.name));
    let work = match &step.deed {
        _ if index.settings.flag("index.lifecycle.parse_origination_date") => {
            Work::Blocked("Skerry does not support [index.lifecycle.parse_origination_date]".to_owned())
        }
        _ if u128::from(now_ms.saturating_sub(origin_ms(index))) < step.min_age.as_millis() => Work::Wait,
        // An index that was given a tier stays there while it is hot.
        Deed::Configure(_)
            if (step.phase, step.action) == ("hot", "migrate") && index.settings.text(TIER_PREFERENCE).is_some() =>
        {
            Work::Configure(json!({}))
        }
        Deed::Configure(settings) => Work::Configure(settings.clone()),
        Deed::Rollover(conditions) => rollover(index, conditions, state, now_ms),
        _ if takes_writes() => {
            Work::Blocked("it is the write index of a data stream, and must be rolled over first".to_owned())
        }
        Deed::ForbidWrites => Work::Configure(json!({"index.blocks.write": true})),
        Deed::Merge(segments) => Work::Merge { segments: *segments },
        Deed::Delete => Work::Delete,
    };
    Some((step, work))
}

/// An index that something else has rolled over only records when that was.
fn rollover<'a>(
    index: &'a IndexRecord,
    conditions: &'a [RolloverCondition],
    state: &'a ClusterState,
    now_ms: u64,
) -> Work<'a> {
    let catalog = &state.catalog;
    let rolled_over_to = |next: Option<&String>| {
        let next = next.and_then(|name| state.index_named(name));
        Work::Configure(json!({ROLLED_OVER_MS: next.map_or(now_ms, |next| next.created_ms.max(index.created_ms))}))
    };
    if let Some(stream) = catalog.stream_of(&index.name) {
        return match catalog.streams[stream].indices.iter().skip_while(|name| **name != index.name).nth(1) {
            None => Work::Rollover { target: stream, conditions },
            next => rolled_over_to(next),
        };
    }
    let alias = index.settings.text("index.lifecycle.rollover_alias").unwrap_or_default();
    let is_covered = catalog.aliases.get(alias).is_some_and(|targets| targets.contains_key(&index.name));
    match catalog.write_target(alias).map(|(name, _)| name) {
        Some(name) if *name == index.name => Work::Rollover { target: alias, conditions },
        _ if index.settings.flag("index.lifecycle.indexing_complete") => rolled_over_to(None),
        next @ Some(_) if is_covered => rolled_over_to(next),
        _ => {
            Work::Blocked(format!("[index.lifecycle.rollover_alias] is [{alias}], which is no alias that writes to it"))
        }
    }
}
