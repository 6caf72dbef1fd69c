//! While it is the primary of a reshard's target, a copy pulls its sources' logs and tells the master how far it is.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use skerry_cluster::command::Command;
use skerry_cluster::reshard::{Collision, Pulled, Report, ReshardCommand, Share, next_report};
use skerry_cluster::state::{Origin, Reshard, Seal, Stage};
use skerry_model::log::Content;
use skerry_model::mapping::DynamicFields;
use skerry_model::write::RefreshPolicy;
use skerry_model::{ShardId, Term};
use tokio::time::timeout;

use super::checker::{Checker, record_fields, rejected};
use super::context::{Context, wall_clock_ms};
use super::lending::{PullLog, ask_source};
use super::live_copy::{Confirmation, LiveCopy};
use super::seeding::Setback;
use super::writes::admit;

/// Between pulls that reach the end of the sources' logs, and after a failure.
const PAUSE: Duration = Duration::from_millis(50);
/// Requests are held while the sources are sealed.
const PAUSE_UNDER_SEAL: Duration = Duration::from_millis(3);
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// One pull from each source.
struct Pass {
    copy: Arc<LiveCopy>,
    term: Term,
    origin: Origin,
    share: Share,
    seal: Seal,
    recorded: Stage,
}

enum Logged {
    All(Confirmation),
    Until(Collision),
    /// Nothing was: the mapping must be recorded first.
    NeedsFields(DynamicFields),
}

/// Returns once the copy's shard is not a target.
pub(super) async fn follow(copy: Arc<LiveCopy>) {
    let (shard, mut states) = (copy.key.shard, copy.context.control.watch());
    let mut collided = None;
    loop {
        let state = states.borrow_and_update().clone();
        let Some(index) = state.indices.get(&shard.index) else { return };
        let reshard = index.reshard.as_ref().filter(|reshard| reshard.target.layout.id == shard.layout);
        let Some((Reshard { stages, .. }, (origin, share))) = reshard.zip(state.share_of(shard)) else { return };
        let (seal, recorded, summary) = (index.seal(), stages[shard.number as usize], copy.summary().clone());
        let pass = Arc::new(Pass { copy: copy.clone(), term: summary.term, origin, share, seal, recorded });
        let has_more = summary.is_primary && recorded < Stage::Complete && pass.run(&mut collided).await;
        if !has_more {
            timeout(if seal.holds() { PAUSE_UNDER_SEAL } else { PAUSE }, states.changed()).await.ok();
        }
    }
}

impl Pass {
    /// Says whether the next should start at once.
    async fn run(self: &Arc<Self>, collided: &mut Option<Collision>) -> bool {
        let (has_more, reported) = match self.pull_and_log(collided).await {
            Ok(outcome) => outcome,
            Err(Setback::Impossible(reason)) => (false, Some(Report::Impossible(reason))),
            Err(Setback::Passing(why)) => {
                tracing::debug!(shard = %self.copy.key.shard, why, "could not follow a source");
                (false, None)
            }
            Err(Setback::Own(_)) => (false, None),
        };
        if let Some(reported) = reported {
            report(&self.copy.context, self.copy.key.shard, self.term, reported).await;
        }
        has_more
    }

    async fn pull_and_log(
        self: &Arc<Self>,
        collided: &mut Option<Collision>,
    ) -> Result<(bool, Option<Report>), Setback> {
        let Some(pulls) = self.pull().await? else { return Ok((false, Some(Report::MustRebuild))) };
        let report = next_report(&pulls, self.seal, self.recorded);
        if report.is_none() && pulls.iter().all(|pull| pull.through == pull.after) {
            return Ok((false, None));
        }
        // A source that stands at the collision has nothing more to say about it.
        let all_have_spoken = pulls.iter().all(|pull| pull.is_at_end || starts_with(pull, collided.as_ref()));
        let has_more = pulls.iter().any(|pull| !pull.is_at_end);
        let refresh = if report.is_some() { RefreshPolicy::Immediate } else { RefreshPolicy::No };
        admit(&self.copy, self.term).await.map_err(passing)?;
        let pass = self.clone();
        match self.copy.context.pools.write.run(move || pass.log(pulls, refresh)).await?? {
            Logged::All(confirmation) => {
                *collided = None;
                confirmation.wait().await.map_err(passing)?;
                Ok((has_more, report))
            }
            Logged::Until(collision) if collided.as_ref() == Some(&collision) && all_have_spoken => {
                Err(Setback::Impossible(collision.to_string()))
            }
            Logged::Until(collision) => {
                *collided = Some(collision);
                Ok((true, None))
            }
            Logged::NeedsFields(fields) => {
                record_fields(&self.copy.context, self.copy.key.shard, fields).await?;
                Ok((true, None))
            }
        }
    }

    /// `None` if some source's log does not reach back to where this copy stands.
    async fn pull(&self) -> Result<Option<Vec<Pulled>>, Setback> {
        let (copy, context, share) = (self.copy.clone(), &self.copy.context, self.share);
        let followed = context.pools.disk.run(move || copy.step(|running, _| Ok(running.machine.followed()))).await?;
        let followed = followed.ok_or_else(|| passing("the copy has closed"))?;
        let pull = async |number: u32| {
            let Some(&after) = followed.get(&number) else { return Ok(None) };
            let source = self.origin.shard(number);
            ask_source(context, source, PullLog { source, share, after }).await.map(|(_, pulled)| pulled)
        };
        Ok(try_join_all(share.sources().map(pull)).await.map_err(Setback::Passing)?.into_iter().collect())
    }

    fn log(&self, mut pulls: Vec<Pulled>, refresh: RefreshPolicy) -> Result<Logged, Setback> {
        let schema = self.copy.context.schema(self.copy.key.shard).ok_or_else(|| passing("the reshard is over"))?;
        let mut checker = Checker::new(&schema);
        for (_, change) in pulls.iter_mut().flat_map(|pull| &mut pull.changes) {
            let is_held = self.share.holds(change);
            match &mut change.content {
                Content::Source { source, mapping_version } if self.origin.reanalyse && is_held => {
                    checker.check(source).map_err(|error| Setback::Impossible(rejected(&change.id, &error)))?;
                    *mapping_version = schema.version;
                }
                Content::Source { mapping_version, .. } if is_held && *mapping_version > schema.version => {
                    return Err(passing("this node has yet to learn the mapping"));
                }
                Content::Source { .. } | Content::Deleted { .. } => {}
            }
        }
        if let Some(fields) = checker.take_new_fields() {
            return Ok(Logged::NeedsFields(fields));
        }
        let logged = self.copy.request(|running, now, ticket| {
            // The log may have been rolled back, in another term, since the pulls were asked for.
            let followed = running.machine.followed();
            let continues = |pull: &&Pulled| followed.get(&pull.source) == Some(&pull.after);
            running.machine.write(now, self.term, refresh, ticket, |batch| {
                let follow = |pull| batch.follow(&self.share, pull, wall_clock_ms());
                let collisions = pulls.iter().filter(continues).map(follow).collect::<Result<Vec<_>, _>>()?;
                Ok((collisions.len() == pulls.len()).then(|| collisions.into_iter().flatten().next()))
            })
        });
        match logged.ok_or_else(|| passing("the copy has closed"))?.map_err(passing)? {
            (None, _) => Err(passing("the log has changed")),
            (Some(None), confirmation) => Ok(Logged::All(confirmation)),
            (Some(Some(collision)), _) => Ok(Logged::Until(collision)),
        }
    }
}

fn starts_with(pull: &Pulled, collision: Option<&Collision>) -> bool {
    pull.changes.first().zip(collision).is_some_and(|((_, change), Collision(id))| change.id == *id)
}

fn passing(why: impl ToString) -> Setback {
    Setback::Passing(why.to_string())
}

/// The caller learns the outcome from the record, and reports again until it does.
pub(super) async fn report(context: &Context, target: ShardId, term: Term, report: Report) {
    let command = Command::Reshard(target.index, ReshardCommand::Report { target, term, report });
    if let Err(error) = context.control.submit(command, REPORT_TIMEOUT).await {
        tracing::debug!(shard = %target, %error, "the master has not recorded a target's report");
    }
}
