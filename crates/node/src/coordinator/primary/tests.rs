use std::cell::RefCell;
use std::sync::Arc;

use skerry_cluster::state::Presence;
use tokio::sync::watch;

use super::*;
use crate::coordinator::fixtures::{A, B, C, SHARD, healthy, promoting, with_presence};

/// Delivers a batch, and lists where it was sent. After the first attempt, B is promoted.
async fn deliver(
    timeout: Duration,
    attempt: impl Fn(NodeId) -> Attempt<()>,
) -> (Result<(), ErrorKind>, Vec<(NodeId, Term)>) {
    let (state, sent) = (healthy(), RefCell::new(Vec::new()));
    let (states, watched) = watch::channel(Arc::new(state.clone()));
    let options = WriteOptions { refresh: RefreshPolicy::No, wait_for_active_shards: None, timeout };
    let send = |node, term| {
        sent.borrow_mut().push((node, term));
        states.send_replace(Arc::new(promoting(healthy(), B)));
        std::future::ready(attempt(node))
    };
    let result = Delivery { index: &state.indices[&SHARD.index], shard: SHARD, options }.run(watched, send).await;
    (result.map_err(|error| error.kind), sent.into_inner())
}

#[tokio::test]
async fn a_batch_is_sent_again_only_if_it_is_known_not_to_be_logged() {
    let why = || "why".to_owned();
    let (once, twice) = (vec![(A, Term(1))], vec![(A, Term(1)), (B, Term(2))]);
    for (first, expected) in [
        (Ok(Err(ShardError::Refused(why()))), (Ok(()), twice.clone())),
        (Err(CallError::NotSent(why())), (Ok(()), twice)),
        (Err(CallError::Unknown(why())), (Err(ErrorKind::UnknownOutcome), once.clone())),
        (Ok(Err(ErrorKind::Rejected.because(why()).into())), (Err(ErrorKind::Rejected), once)),
    ] {
        let attempt = |node| if node == A { first.clone() } else { Ok(Ok(())) };
        assert_eq!(deliver(Duration::from_secs(60), attempt).await, expected, "{first:?}");
    }
}

#[tokio::test]
async fn a_batch_that_no_primary_takes_in_time_fails_as_retryable() {
    let (result, _) = deliver(Duration::ZERO, |_| Ok(Err(ShardError::Refused("busy".to_owned())))).await;
    assert_eq!(result, Err(ErrorKind::UnavailableShards));
}

#[test]
fn a_batch_waits_for_a_primary_and_for_as_many_copies_as_it_asks() {
    let without = |node| with_presence(healthy(), node, Presence::Gone);
    for (state, wanted, is_sent) in [
        (healthy(), Some(ActiveShards::All), true),
        (without(A), None, false),
        (without(C), None, true),
        (without(C), Some(ActiveShards::Count(2)), true),
        (without(C), Some(ActiveShards::All), false),
    ] {
        assert_eq!(route(&state, SHARD, wanted) == Route::To(A, Term(1)), is_sent, "{wanted:?}");
    }
}

#[test]
fn a_shard_with_a_copy_on_a_flooded_disk_takes_no_write() {
    let mut state = healthy();
    Arc::make_mut(&mut state.nodes).get_mut(&C).unwrap().disk = DiskLevel::PastFloodStage;
    assert_eq!(route(&state, SHARD, None), Route::Flooded("node-c".to_owned()));
}
