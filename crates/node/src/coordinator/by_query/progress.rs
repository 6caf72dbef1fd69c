//! How far each slice of a task has come, and how that is shown.

use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Change;
use crate::tasks::Controls;

#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub total: u64,
    pub created: u64,
    pub updated: u64,
    pub deleted: u64,
    pub batches: u64,
    pub version_conflicts: u64,
    pub noops: u64,
    pub bulk_retries: u64,
    pub search_retries: u64,
    pub throttled: Duration,
    pub throttled_until: Option<Instant>,
}

pub(super) struct Board {
    slices: Vec<Mutex<Progress>>,
    pub controls: Controls,
    /// The counts that this kind of task can never raise.
    left_out: &'static [&'static str],
}

impl Board {
    pub fn new(change: &Change, slices: u32, controls: Controls) -> Self {
        let left_out: &[&str] = match change {
            Change::Copy(_) => &[],
            Change::Update => &["created"],
            Change::Delete => &["created", "updated"],
        };
        Self { slices: (0..slices).map(|_| Mutex::default()).collect(), controls, left_out }
    }

    pub fn slices(&self) -> usize {
        self.slices.len()
    }

    pub fn slice(&self, id: usize) -> MutexGuard<'_, Progress> {
        self.slices[id].lock()
    }

    /// Each slice's share of the documents in a second.
    pub fn slice_rate(&self) -> Option<f64> {
        self.controls.per_second.borrow().map(|rate| rate / self.slices() as f64)
    }

    pub fn status(&self) -> Value {
        let slices: Vec<Progress> = self.slices.iter().map(|slice| *slice.lock()).collect();
        let mut json = self.shown(&slices, *self.controls.per_second.borrow());
        if slices.len() > 1 {
            let shown = |(id, slice): (usize, &[Progress])| {
                let mut json = self.shown(slice, self.slice_rate());
                json["slice_id"] = id.into();
                json
            };
            json["slices"] = slices.chunks(1).enumerate().map(shown).collect();
        }
        json
    }

    fn shown(&self, slices: &[Progress], per_second: Option<f64>) -> Value {
        let sum = |count: fn(&Progress) -> u64| slices.iter().map(count).sum::<u64>();
        let waits = slices.iter().filter_map(|slice| slice.throttled_until);
        let wait = waits.min().map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()));
        let mut json = json!({
            "total": sum(|it| it.total),
            "updated": sum(|it| it.updated),
            "created": sum(|it| it.created),
            "deleted": sum(|it| it.deleted),
            "batches": sum(|it| it.batches),
            "version_conflicts": sum(|it| it.version_conflicts),
            "noops": sum(|it| it.noops),
            "retries": { "bulk": sum(|it| it.bulk_retries), "search": sum(|it| it.search_retries) },
            "throttled_millis": sum(|it| it.throttled.as_millis() as u64),
            "requests_per_second": per_second.unwrap_or(-1.0),
            "throttled_until_millis": wait.as_millis() as u64,
        });
        if self.controls.cancelled.is_cancelled() {
            json["canceled"] = "by user request".into();
        }
        if let Value::Object(members) = &mut json {
            members.retain(|name, _| !self.left_out.contains(&name.as_str()));
        }
        json
    }
}
