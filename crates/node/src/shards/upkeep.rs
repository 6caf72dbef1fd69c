//! The node's chores over all of its copies. Each is one task, so an idle shard costs no timer.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::context::Context;
use super::disk::fault;
use super::live_copy::{LiveCopy, Machine};
use super::registry::Registry;

const REPORT_SIZES_EVERY: Duration = Duration::from_secs(10);
/// Long enough for the last refresh or flush to have freed something.
const SHED_PAUSE: Duration = Duration::from_millis(100);
/// A terabyte is read in three days, which no disk notices.
const SCRUB_BYTES_PER_SECOND: f64 = (4 << 20) as f64;
const SCRUB_PAUSE: Duration = Duration::from_secs(10);

pub(super) fn start(context: &Arc<Context>, registry: &Arc<Registry>) {
    context.spawn(&context.stopping, report_sizes(context.clone(), registry.clone()));
    context.spawn(&context.stopping, keep_within_memory(context.clone(), registry.clone()));
    context.spawn(&context.stopping, end_loans(context.clone()));
    context.spawn(&context.stopping, scrub(registry.clone()));
}

fn size_bytes(copy: &LiveCopy) -> u64 {
    copy.summary().snapshot.stats().bytes
}

async fn report_sizes(context: Arc<Context>, registry: Arc<Registry>) {
    loop {
        sleep(REPORT_SIZES_EVERY).await;
        let sizes = registry.open_copies().into_iter().map(|copy| (copy.key.shard, size_bytes(&copy)));
        context.control.report_copies(sizes.collect());
    }
}

async fn end_loans(context: Arc<Context>) {
    let mut states = context.control.watch();
    while states.changed().await.is_ok() {
        context.loans.end_unneeded(&context.control.state());
    }
}

async fn keep_within_memory(context: Arc<Context>, registry: Arc<Registry>) {
    loop {
        context.memory.exceeded().await;
        if let Some(largest) = registry.open_copies().into_iter().max_by_key(|copy| copy.summary().held_bytes) {
            largest.post(Machine::shed_memory);
        }
        sleep(SHED_PAUSE).await;
    }
}

/// Finds a byte that has flipped in a file that is open, while a healthy copy still exists.
async fn scrub(registry: Arc<Registry>) {
    loop {
        sleep(SCRUB_PAUSE).await;
        let shards: Vec<_> = registry.open_copies().into_iter().map(|copy| copy.key.shard).collect();
        for shard in shards {
            let bytes = registry.open_copy(shard).inspect(verify).map_or(0, |copy| size_bytes(&copy));
            sleep(Duration::from_secs_f64(bytes as f64 / SCRUB_BYTES_PER_SECOND)).await;
        }
    }
}

/// Checks a copy's checksums in the background. Damage closes it.
pub(super) fn verify(copy: &Arc<LiveCopy>) {
    let snapshot = copy.summary().snapshot.clone();
    copy.run_on(&copy.context.pools.upkeep, move |copy| {
        // A long search may have held files past the last flush.
        copy.store.remove_unused_files();
        snapshot.verify().map_err(fault)
    });
}
