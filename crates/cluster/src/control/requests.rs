//! The commands that this node has submitted, from their sending until its own state shows their result.

use std::collections::BTreeMap;
use std::time::Duration;

use skerry_model::units::format_duration;
use skerry_model::{ApiError, ErrorKind};

use super::context::Context;
use super::message::{Body, ToMaster};
use super::timing::RESEND_PERIOD;
use super::volume::Mark;
use super::{Effect, RequestId};
use crate::command::{Command, Outcome};
use crate::store::Holder;
use crate::time::Moment;

const MAX_WAITING_REQUESTS: usize = 20_000;

#[derive(Default)]
pub(super) struct Requests {
    waiting: BTreeMap<RequestId, Waiting>,
    /// Answers whose update is not on this node's disk yet.
    answered: BTreeMap<(Mark, RequestId), Result<Outcome, ApiError>>,
}

struct Waiting {
    command: Command,
    timeout: Duration,
    deadline: Moment,
    /// None once it is answered.
    resend_at: Option<Moment>,
}

impl Requests {
    pub fn submit(&mut self, id: RequestId, command: Command, timeout: Duration, to: Option<Holder>, cx: &mut Context) {
        if self.waiting.len() >= MAX_WAITING_REQUESTS {
            let reason = format!("{MAX_WAITING_REQUESTS} changes are already waiting for the master");
            return cx.effects.push(Effect::Answer { id, result: Err(ErrorKind::Rejected.because(reason)) });
        }
        let mut request = Waiting { command, timeout, deadline: cx.now + timeout, resend_at: Some(cx.now) };
        if let Some(master) = to {
            request.send(id, master, cx);
        }
        self.waiting.insert(id, request);
    }

    pub fn resend_all(&mut self, master: Holder, cx: &mut Context) {
        for (&id, request) in self.waiting.iter_mut().filter(|(_, request)| request.resend_at.is_some()) {
            request.send(id, master, cx);
        }
    }

    pub fn on_answer(&mut self, id: RequestId, result: Result<Outcome, ApiError>, shows_at: Mark) {
        if self.waiting.get_mut(&id).is_some_and(|request| request.resend_at.take().is_some()) {
            self.answered.insert((shows_at, id), result);
        }
    }

    pub fn deliver(&mut self, shown: Mark, cx: &mut Context) {
        while let Some(entry) = self.answered.first_entry().filter(|entry| entry.key().0 <= shown) {
            let ((_, id), result) = entry.remove_entry();
            if self.waiting.remove(&id).is_some() {
                cx.effects.push(Effect::Answer { id, result });
            }
        }
    }

    pub fn on_tick(&mut self, master: Option<Holder>, cx: &mut Context) {
        self.waiting.retain(|&id, request| {
            if request.deadline <= cx.now {
                cx.effects.push(Effect::Answer { id, result: Err(timed_out(request.timeout, master.is_some())) });
                return false;
            }
            if let Some(master) = master.filter(|_| request.resend_at.is_some_and(|at| at <= cx.now)) {
                request.send(id, master, cx);
            }
            true
        });
    }
}

impl Waiting {
    fn send(&mut self, id: RequestId, master: Holder, cx: &mut Context) {
        self.resend_at = Some(cx.now + RESEND_PERIOD);
        let request = ToMaster::Request { id, command: self.command.clone(), timeout: self.deadline.since(cx.now) };
        cx.send(master, Body::ToMaster(request));
    }
}

/// The error of a command that got no answer in time.
pub fn timed_out(timeout: Duration, has_master: bool) -> ApiError {
    let timeout = format_duration(timeout);
    if has_master {
        ErrorKind::ClusterEventTimeout.because(format!(
            "the change was not recorded within {timeout}, and may still be; is the Kubernetes API reachable?"
        ))
    } else {
        ErrorKind::MasterNotDiscovered.because(format!("found no master within {timeout}"))
    }
}
