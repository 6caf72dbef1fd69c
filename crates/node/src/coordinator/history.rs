//! Recording this node's recent past, and asking the nodes for theirs.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use skerry_cluster::state::{ClusterState, Ending};
use skerry_model::api::{Figures, Purpose};
use skerry_model::{ApiError, IndexUuid};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::vitals::NodeAnswer;
use super::wall_clock_ms;
use crate::Node;
use crate::node::Parts;
use crate::vitals::{Events, HostMeter, IndexSample, ReadHistory, ReadSlowLog, Requests};
use crate::vitals::{SAMPLE_INTERVAL, Sample, SlowEntry, Tally};

impl Node {
    /// The index figures are those of `index`, or else of all that the caller may monitor.
    pub async fn history(
        &self,
        nodes: &[String],
        index: Option<&str>,
    ) -> Result<Vec<NodeAnswer<Vec<Sample>>>, ApiError> {
        let state = self.current_state().await?;
        let may_monitor = |name: &str| self.resolver(&state).check(name, Purpose::Monitor).is_ok();
        let indices = match index {
            Some(name) => Some(BTreeSet::from([self.monitored(&state, name)?])),
            None if may_monitor("*") => None,
            None => Some(state.indices_by_name().filter(|it| may_monitor(&it.name)).map(|it| it.uuid).collect()),
        };
        Ok(self.ask_each(&state, nodes, ReadHistory(indices)).await)
    }

    /// An entry needs the right to monitor its index, and what a client wrote in it the right to read that index.
    pub async fn slow_log(
        &self,
        nodes: &[String],
        index: Option<&str>,
    ) -> Result<Vec<NodeAnswer<Vec<SlowEntry>>>, ApiError> {
        let state = self.current_state().await?;
        index.map(|name| self.monitored(&state, name)).transpose()?;
        let may = |purpose, entry: &SlowEntry| self.resolver(&state).check(&entry.index, purpose).is_ok();
        let mut answers = self.ask_each(&state, nodes, ReadSlowLog).await;
        for entries in answers.iter_mut().flat_map(|(_, answer)| answer) {
            entries.retain(|entry| index.is_none_or(|name| name == entry.index) && may(Purpose::Monitor, entry));
            for entry in entries.iter_mut().filter(|entry| !may(Purpose::Read, entry)) {
                (entry.source, entry.opaque_id) = (None, None);
            }
        }
        Ok(answers)
    }

    fn monitored(&self, state: &ClusterState, name: &str) -> Result<IndexUuid, ApiError> {
        self.resolver(state).check(name, Purpose::Monitor)?;
        state.index_named(name).map(|index| index.uuid).ok_or_else(|| ApiError::index_not_found(name))
    }

    pub(super) fn serve_history(&self, data_dir: PathBuf) {
        let (node, shards) = (self.unrestricted(), self.0.shards.clone());
        self.0.transport.on_call(move |_, ReadHistory(indices)| {
            let is_wanted = |index: &IndexUuid| indices.as_ref().is_none_or(|wanted| wanted.contains(index));
            std::future::ready(node.0.records.history.lock().samples(is_wanted))
        });
        self.0.transport.on_call(move |_, ReadSlowLog| std::future::ready(shards.slow_log().entries()));
        tokio::spawn(keep_history(Arc::downgrade(&self.0), data_dir));
        tokio::spawn(count_events(Arc::downgrade(&self.0), self.watch_state()));
    }

    async fn take_sample(&self, taken_ms: u64, meter: Arc<HostMeter>, data_dir: PathBuf) {
        let mut indices = HashMap::<_, IndexSample>::new();
        for (index, copy) in self.own_copies().await {
            let Figures { index_total, query_total, query_micros, docs, store_bytes, .. } = copy.figures;
            let docs = if copy.primary { docs } else { 0 };
            indices.entry(index).or_default().add(IndexSample {
                index_total,
                query_total,
                query_micros,
                docs,
                store_bytes,
            });
        }
        let host = spawn_blocking(move || meter.measure(&data_dir)).await.unwrap_or_default();
        let requests = |tally: &Tally| Requests { count: tally.count(), micros: tally.micros() };
        let sample = Sample {
            taken_ms,
            writes: requests(&self.0.records.writes),
            searches: requests(&self.0.records.searches),
            cpu_percent: host.cpu_percent,
            resident_bytes: host.resident_bytes,
            disk: host.disk,
            indices: None,
        };
        self.0.records.history.lock().record(sample, &indices);
    }
}

/// Samples fall on multiples of the interval, so that those of different nodes line up.
async fn keep_history(parts: Weak<Parts>, data_dir: PathBuf) {
    let (meter, interval_ms) = (Arc::new(HostMeter::start()), SAMPLE_INTERVAL.as_millis() as u64);
    let mut last_ms = 0;
    loop {
        let now_ms = wall_clock_ms();
        let due_ms = (now_ms + 1).next_multiple_of(interval_ms);
        sleep(Duration::from_millis(due_ms - now_ms)).await;
        let Some(parts) = parts.upgrade() else { return };
        // A timer may end a moment early by the wall clock.
        if std::mem::replace(&mut last_ms, due_ms) != due_ms {
            Node(parts, None).take_sample(due_ms, meter.clone(), data_dir.clone()).await;
        }
    }
}

async fn count_events(parts: Weak<Parts>, mut states: watch::Receiver<Arc<ClusterState>>) {
    let mut before = states.borrow_and_update().clone();
    while states.changed().await.is_ok()
        && let Some(parts) = parts.upgrade()
    {
        let now = states.borrow_and_update().clone();
        count_between(&before, &now, &mut parts.records.events.lock());
        before = now;
    }
}

fn count_between(before: &ClusterState, now: &ClusterState, events: &mut Events) {
    events.elections += u64::from(now.epoch != before.epoch);
    for (uuid, index) in &now.indices {
        let is_new = |ended: &&_| before.indices.get(uuid).is_some_and(|old| old.last_reshard.as_ref() != Some(*ended));
        match index.last_reshard.as_ref().filter(is_new).map(|ended| &ended.ending) {
            Some(Ending::Switched) => events.reshards_done += 1,
            Some(Ending::Cancelled) => events.reshards_cancelled += 1,
            Some(Ending::Aborted(_)) => events.reshards_aborted += 1,
            None => {}
        }
    }
}
