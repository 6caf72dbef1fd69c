//! Requests whose answers the primary holds back.

use skerry_model::Position;
use skerry_model::write::RefreshPolicy;

use super::Ticket;
use super::policy::MAX_WAITING_FOR_REFRESH;

/// What one request waits for.
pub(super) struct Wait {
    pub ticket: Ticket,
    /// The last entry that it logged or saw.
    pub position: Position,
    pub round: u64,
    pub refresh: RefreshPolicy,
}

/// How far every copy that counts has got.
#[derive(Clone, Copy)]
pub(super) struct Reached {
    pub durable: Position,
    pub round: u64,
    pub served: Position,
}

#[derive(Default)]
pub(super) struct Waiters(Vec<Wait>);

impl Waiters {
    pub fn push(&mut self, wait: Wait) {
        self.0.push(wait);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take_done(&mut self, commit: Position, reached: Reached) -> impl Iterator<Item = Ticket> {
        let is_done = move |wait: &mut Wait| {
            let visible = wait.refresh == RefreshPolicy::No || wait.position <= reached.served;
            wait.position <= commit && wait.round <= reached.round && visible
        };
        self.0.extract_if(.., is_done).map(|wait| wait.ticket)
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Ticket> {
        self.0.drain(..).map(|wait| wait.ticket)
    }

    /// Whether a refresh from `published` to `commit` should come now, for some request's sake.
    pub fn need_refresh(&self, published: Position, commit: Position, in_a_hurry: bool) -> bool {
        let in_a_hurry = in_a_hurry || self.0.len() > MAX_WAITING_FOR_REFRESH;
        self.0.iter().filter(|wait| published < wait.position && wait.position <= commit).any(|wait| {
            wait.refresh == RefreshPolicy::Immediate || (wait.refresh == RefreshPolicy::WaitFor && in_a_hurry)
        })
    }
}
