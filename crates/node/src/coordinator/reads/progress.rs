//! How far one shard's read has got, and what each answer means for it.

use skerry_model::{ApiError, ErrorKind, NodeId, ShardId};
use skerry_transport::CallError;

use crate::coordinator::layout_replaced;
use crate::shards::ShardError;

/// Why a copy gave no answer.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::coordinator) enum Setback {
    /// The request is at fault, so every copy would say the same.
    Mistake(ApiError),
    /// Another copy may do better.
    Failure(ApiError),
    /// Another copy may do better, and so may this one in a moment.
    Passing(ApiError),
}

impl Setback {
    pub fn into_error(self) -> ApiError {
        match self {
            Self::Mistake(error) | Self::Failure(error) | Self::Passing(error) => error,
        }
    }

    fn passing(reason: impl ToString) -> Self {
        Self::Passing(ErrorKind::NoShardAvailable.because(reason.to_string()))
    }
}

impl From<ShardError> for Setback {
    fn from(error: ShardError) -> Self {
        match error {
            ShardError::Refused(reason) => Self::passing(reason),
            ShardError::Failed(error) if error.kind == ErrorKind::UnknownOutcome => Self::passing(error),
            ShardError::Failed(error) if error.status().0 == 400 => Self::Mistake(error),
            ShardError::Failed(error) => Self::Failure(error),
        }
    }
}

/// A read changes nothing, so it does not matter whether the call arrived.
impl From<CallError> for Setback {
    fn from(error: CallError) -> Self {
        Self::passing(error)
    }
}

pub(super) struct Progress<T> {
    pub shard: ShardId,
    pub tried: Vec<NodeId>,
    /// The nodes whose answers are still to come, each with whether it has gone silent.
    awaited: Vec<(NodeId, bool)>,
    /// Whether a copy that was tried may do better in a moment.
    hopeful: bool,
    last_error: Option<ApiError>,
    outcome: Option<Result<(NodeId, T), ApiError>>,
}

impl<T> Progress<T> {
    pub fn new(shard: ShardId, tried: Vec<NodeId>) -> Self {
        Self { shard, hopeful: !tried.is_empty(), tried, awaited: Vec::new(), last_error: None, outcome: None }
    }

    pub fn is_done(&self) -> bool {
        self.outcome.is_some()
    }

    /// A silent node is still listened to, but no longer waited for alone.
    pub fn needs_a_copy(&self) -> bool {
        !self.is_done() && self.awaited.iter().all(|&(_, is_silent)| is_silent)
    }

    pub fn is_hopeful(&self) -> bool {
        self.hopeful && self.needs_a_copy()
    }

    pub fn relies_on(&self) -> impl Iterator<Item = NodeId> {
        self.awaited.iter().filter(|&&(_, is_silent)| !is_silent && !self.is_done()).map(|&(node, _)| node)
    }

    pub fn on_asked(&mut self, node: NodeId) {
        self.tried.push(node);
        self.awaited.push((node, false));
    }

    pub fn on_silence(&mut self, silent: NodeId) {
        self.awaited.iter_mut().for_each(|(node, is_silent)| *is_silent |= *node == silent);
    }

    pub fn on_answer(&mut self, from: NodeId, answer: Result<T, Setback>) {
        self.awaited.retain(|&(node, _)| node != from);
        match answer {
            _ if self.is_done() => {}
            Ok(value) => self.outcome = Some(Ok((from, value))),
            Err(Setback::Mistake(error)) => self.outcome = Some(Err(error)),
            Err(Setback::Failure(error)) => self.last_error = Some(error),
            Err(Setback::Passing(error)) => {
                self.hopeful = true;
                self.last_error = Some(error);
            }
        }
    }

    /// Every copy has been tried. The read fails, unless an answer may still come or waiting may help.
    pub fn on_no_copy(&mut self, one_is_coming: bool, may_wait: bool) {
        self.hopeful = may_wait && (self.hopeful || one_is_coming);
        if !self.hopeful && self.awaited.is_empty() {
            self.outcome = self.last_error.take().or_else(|| Some(no_copy())).map(Err);
        }
    }

    pub fn on_replaced(&mut self) {
        self.outcome = Some(Err(layout_replaced()));
    }

    /// Lets every copy be tried again, but for those whose answers are still to come.
    pub fn start_over(&mut self) {
        self.hopeful = false;
        self.tried = self.awaited.iter().map(|&(node, _)| node).collect();
    }

    pub fn into_outcome(self) -> Result<(NodeId, T), ApiError> {
        self.outcome.unwrap_or_else(|| Err(no_copy()))
    }
}

fn no_copy() -> ApiError {
    ErrorKind::NoShardAvailable.because("no copy of the shard is available: _cluster/allocation/explain says why")
}
