//! A pass over a `SearchIndex`.

mod converge;
mod live;
mod mappings;
mod plan;
#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::events::EventType;
use skerry_kubernetes::{AppliedIndex, DeletionPolicy, IndexFigures, SearchConfig, SearchIndex, SearchIndexStatus};

use self::converge::Convergence;
use self::live::Live;
use crate::admin::segment;
use crate::conditions::{self, Conditions, READY, Verdict, event, obstacle};
use crate::context::{Context, Error, Managed, interval_after, is_deleted, seniority};

/// A new status starts another pass, so figures that never rest would have the passes never rest either.
const FIGURES_PAUSE_SECONDS: i64 = 2;

impl Managed for SearchIndex {
    async fn pass(&self, context: &Context) -> Result<Option<Duration>, Error> {
        let earlier = self.status.clone().unwrap_or_default();
        let (mut applied, mut figures) = (earlier.applied.clone().unwrap_or_default(), IndexFigures::default());
        let deletes = self.spec.deletion_policy == Some(DeletionPolicy::Delete);
        let verdict = if is_deleted(self) {
            let is_owed = deletes && context.owes_deletion(self, &self.spec.cluster).await?;
            let deleted = if is_owed { delete(self, context).await } else { Ok(()) };
            if deleted.is_ok() {
                return context.set_finalizer(self, false).await.map(|()| None);
            }
            deleted
        } else {
            context.set_finalizer(self, deletes).await?;
            follow(self, context, &mut applied, &mut figures).await
        };
        if context.is_premature(&verdict) && earlier.applied.as_ref() == Some(&applied) {
            return Ok(interval_after(&verdict));
        }
        let status = status(self, &verdict, applied, figures, Timestamp::now());
        if status != earlier {
            context.write_status(self, &status).await?;
        }
        if let Some(event) = conditions::transition(&earlier.conditions, &status.conditions) {
            context.record(self, event).await;
        }
        Ok(interval_after(&verdict))
    }
}

async fn follow(
    index: &SearchIndex,
    context: &Context,
    applied: &mut AppliedIndex,
    figures: &mut IndexFigures,
) -> Verdict {
    if let Some(owner) = context.indices.find(|other| is_rival(index, other) && seniority(other) < seniority(index)) {
        return obstacle("Conflict", format!("SearchIndex {} already declares this index", owner.name_any()));
    }
    let admin = context.admin(index, &index.spec.cluster)?;
    let found = Live::read(&admin, &index.index_name()).await?;
    *figures = found.as_ref().map(Live::figures).unwrap_or_default();
    plan::check(&index.spec)?;
    let mut convergence = Convergence { context, admin, index, applied };
    let mut live = match (found, context.configs.find(|config| comes_first(config, index))) {
        (Some(live), _) => live,
        (None, None) => convergence.create().await?,
        (None, Some(config)) => {
            return obstacle(
                "ClusterNotReady",
                format!("waiting for the templates of SearchConfig {}", config.name_any()),
            );
        }
    };
    let verdict = convergence.follow_spec(&mut live).await;
    *figures = live.figures();
    verdict?;
    if live.health.as_deref() == Some("red") { obstacle("Unavailable", "a shard has no primary") } else { Ok(()) }
}

/// An index that another resource declares too is left to that one.
async fn delete(index: &SearchIndex, context: &Context) -> Verdict {
    if context.indices.find(|other| is_rival(index, other) && !is_deleted(other)).is_some() {
        return Ok(());
    }
    let deleted =
        context.admin(index, &index.spec.cluster)?.delete(&format!("/{}", segment(&index.index_name()))).await;
    deleted.map_err(|failure| failure.to_obstacle("delete the index"))?;
    context.record_write(index, event(EventType::Normal, "Deleted", "delete the index")).await;
    Ok(())
}

fn is_rival(index: &SearchIndex, other: &SearchIndex) -> bool {
    let target = |index: &SearchIndex| (index.namespace(), index.spec.cluster.clone(), index.index_name());
    other.metadata.name != index.metadata.name && target(other) == target(index)
}

/// Whether a config has yet to be tried on the index's cluster. A template applies only to indices made after it.
fn comes_first(config: &SearchConfig, index: &SearchIndex) -> bool {
    let ready = config.status.as_ref().and_then(|status| conditions::ready(&status.conditions));
    let was_tried = ready.is_some_and(|ready| {
        ready.observed_generation == config.metadata.generation && ready.reason != "ClusterNotReady"
    });
    config.namespace() == index.namespace() && config.spec.cluster == index.spec.cluster && !was_tried
}

fn status(
    index: &SearchIndex,
    verdict: &Verdict,
    applied: AppliedIndex,
    figures: IndexFigures,
    now: Timestamp,
) -> SearchIndexStatus {
    let (earlier, generation) = (index.status.clone().unwrap_or_default(), index.metadata.generation);
    let conditions = Conditions { earlier: &earlier.conditions, generation, now };
    let status = SearchIndexStatus {
        observed_generation: generation,
        conditions: vec![conditions.judge(READY, verdict, "the index is what the spec says")],
        applied: Some(applied),
        ..earlier.clone()
    };
    let age = |at: &Time| now.as_second() - at.0.as_second();
    let is_recent = earlier.measured_at.as_ref().is_some_and(|at| (0..FIGURES_PAUSE_SECONDS).contains(&age(at)));
    if figures == earlier.figures || (is_recent && status == earlier) {
        return status;
    }
    SearchIndexStatus { figures, measured_at: Some(Time(now)), ..status }
}
