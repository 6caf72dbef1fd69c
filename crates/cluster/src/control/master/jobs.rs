//! The commands that the master has been sent, from their arrival until their answer.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use skerry_model::{ApiError, ErrorKind, IndexUuid, RunId};

use crate::command::{Command, Outcome};
use crate::control::RequestId;
use crate::control::context::Context;
use crate::control::message::ToMember;
use crate::control::timing::ACKNOWLEDGE_WAIT;
use crate::state::RecordKey;
use crate::store::Holder;
use crate::time::Moment;

const MAX_JOBS: usize = 100_000;

pub(super) struct Job {
    pub sender: Holder,
    pub id: RequestId,
    pub command: Command,
    /// When its sender stops waiting.
    pub deadline: Moment,
}

impl Job {
    /// The same in every sending of the request.
    pub fn nonce(&self) -> u64 {
        self.sender.run.0.wrapping_add(self.id.0)
    }

    pub fn key(&self) -> RecordKey {
        self.command.index().map_or(RecordKey::Catalog, RecordKey::Index)
    }
}

pub(super) type Verdict = (Job, Result<(), ApiError>);

#[derive(Default)]
pub(super) struct Jobs {
    known: BTreeSet<(RunId, RequestId)>,
    queued: BTreeMap<RecordKey, Vec<Job>>,
    /// Applied to a record that is being written. Even a refusal waits, since it may rest on that write.
    writing: BTreeMap<RecordKey, Vec<Verdict>>,
    decided: Vec<Verdict>,
    /// Users' commands that wait for every node to show an update, with its version and since when.
    spreading: VecDeque<(Job, u64, Moment)>,
}

impl Jobs {
    pub fn add(&mut self, job: Job) {
        if !self.known.insert((job.sender.run, job.id)) {
            return;
        }
        if self.known.len() > MAX_JOBS {
            let reason = format!("{MAX_JOBS} changes are already waiting on the master");
            return self.decided.push((job, Err(ErrorKind::Rejected.because(reason))));
        }
        self.requeue([job]);
    }

    pub fn requeue(&mut self, jobs: impl IntoIterator<Item = Job>) {
        for job in jobs {
            self.queued.entry(job.key()).or_default().push(job);
        }
    }

    pub fn take(&mut self, key: RecordKey) -> Vec<Job> {
        self.queued.remove(&key).unwrap_or_default()
    }

    pub fn queued_keys(&self) -> impl Iterator<Item = RecordKey> {
        self.queued.keys().copied()
    }

    /// Whether the request with this nonce still waits for the catalog to name its new record.
    pub fn is_creating(&self, nonce: u64) -> bool {
        let queued = self.queued.get(&RecordKey::Catalog).into_iter().flatten();
        let writing = self.writing.get(&RecordKey::Catalog).into_iter().flatten().map(|(job, _)| job);
        queued.chain(writing).any(|job| job.nonce() == nonce)
    }

    pub fn decide(&mut self, verdicts: Vec<Verdict>) {
        self.decided.extend(verdicts);
    }

    pub fn await_write(&mut self, key: RecordKey, verdicts: Vec<Verdict>) {
        self.writing.insert(key, verdicts);
    }

    pub fn on_written(&mut self, key: RecordKey) {
        self.decided.extend(self.writing.remove(&key).unwrap_or_default());
    }

    /// Puts the jobs of a write that lost back at the head of their queue.
    pub fn on_conflict(&mut self, key: RecordKey) {
        let (lost, later) = (self.writing.remove(&key).unwrap_or_default(), self.take(key));
        self.requeue(lost.into_iter().map(|(job, _)| job).chain(later));
    }

    /// Fails the jobs of a write, and the one that was creating its index, if any.
    pub fn on_refused(&mut self, key: RecordKey, creator: Option<u64>, error: &ApiError) {
        let (creators, others): (Vec<_>, Vec<_>) =
            self.take(RecordKey::Catalog).into_iter().partition(|job| Some(job.nonce()) == creator);
        self.requeue(others);
        let failed = self.writing.remove(&key).into_iter().flatten().map(|(job, _)| job).chain(creators);
        self.decided.extend(failed.map(|job| (job, Err(error.clone()))));
    }

    /// Drops what nobody waits for any more.
    pub fn expire(&mut self, now: Moment) {
        self.queued.retain(|_, jobs| {
            jobs.retain(|job| job.deadline > now || !self.known.remove(&(job.sender.run, job.id)));
            !jobs.is_empty()
        });
    }

    /// Answers what is decided. Everything decided so far shows in the update of `version`.
    pub fn answer(&mut self, version: u64, shown_by_all: impl Fn() -> u64, cx: &mut Context) {
        for (job, result) in std::mem::take(&mut self.decided) {
            if result.is_ok() && job.command.is_from_user() {
                self.spreading.push_back((job, version, cx.now));
            } else {
                self.send(&job, result.map(|()| Outcome { acknowledged: true }), version, cx);
            }
        }
        while let Some((job, version, since)) = self.spreading.pop_front() {
            let acknowledged = shown_by_all() >= version;
            if !acknowledged && cx.now.since(since) < ACKNOWLEDGE_WAIT {
                return self.spreading.push_front((job, version, since));
            }
            self.send(&job, Ok(Outcome { acknowledged }), version, cx);
        }
    }

    fn send(&mut self, job: &Job, result: Result<Outcome, ApiError>, version: u64, cx: &mut Context) {
        self.known.remove(&(job.sender.run, job.id));
        cx.tell(job.sender, ToMember::Answer { id: job.id, result, version });
    }
}

/// An index whose record is written before the catalog names it.
pub(super) struct Creation {
    pub uuid: IndexUuid,
    /// Of the job that asked for it.
    pub nonce: u64,
}
