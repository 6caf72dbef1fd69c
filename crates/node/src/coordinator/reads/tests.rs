use std::cell::RefCell;
use std::future::pending;
use std::sync::Arc;

use skerry_cluster::state::Presence;
use skerry_model::ErrorKind;
use tokio::sync::watch;

use super::*;
use crate::coordinator::fixtures::{A, B, C, SHARD, healthy, with_presence};
use crate::shards::ShardError;

/// No node ever answers a ping.
struct Unresponsive;

impl Surroundings for Unresponsive {
    fn is_attached(&self) -> bool {
        true
    }

    fn ping(&self, _: NodeId) -> BoxFuture<'_, ()> {
        Box::pin(pending())
    }
}

/// Reads from the primary first. A node for which `answer` gives `None` is frozen. Lists the nodes that were asked.
async fn read(
    state: ClusterState,
    answer: impl Fn(NodeId) -> Option<Result<(), ShardError>>,
) -> (Result<NodeId, ErrorKind>, Vec<NodeId>) {
    let ((_sender, states), asked) = (watch::channel(Arc::new(state)), RefCell::new(Vec::new()));
    let preference = &CopyPreference::PrimaryFirst;
    let read = Read { states, loads: &Loads::default(), local: NodeId(0), preference, surroundings: &Unresponsive };
    let ask = |node, _: &[usize]| {
        asked.borrow_mut().push(node);
        let answer = answer(node);
        async move {
            match answer {
                Some(answer) => Ok(vec![answer]),
                None => pending().await,
            }
        }
    };
    let outcome = read.from(&[SHARD], ask).await.remove(0);
    (outcome.map(|(node, ())| node).map_err(|error| error.kind), asked.into_inner())
}

fn failing(kind: ErrorKind) -> Option<Result<(), ShardError>> {
    Some(Err(kind.because("why").into()))
}

#[tokio::test]
async fn a_copy_that_fails_refuses_or_freezes_is_passed_over() {
    for trouble in [failing(ErrorKind::Internal), Some(Err(ShardError::Refused("why".to_owned()))), None] {
        let answer = |node| if node == A { trouble.clone() } else { Some(Ok(())) };
        assert_eq!(read(with_presence(healthy(), C, Presence::Gone), answer).await, (Ok(B), vec![A, B]));
    }
}

#[tokio::test]
async fn a_mistake_is_not_tried_elsewhere_and_a_failure_is_tried_everywhere_once() {
    for (kind, copies_asked) in [(ErrorKind::IllegalArgument, 1), (ErrorKind::Internal, 3)] {
        let (outcome, asked) = read(healthy(), |_| failing(kind)).await;
        assert_eq!((outcome, asked.len()), (Err(kind), copies_asked));
    }
}

#[tokio::test]
async fn a_shard_with_no_live_copy_is_reported_missing() {
    let state = [A, B, C].into_iter().fold(healthy(), |state, node| with_presence(state, node, Presence::Gone));
    assert_eq!(read(state, |_| None).await, (Err(ErrorKind::NoShardAvailable), vec![]));
}
