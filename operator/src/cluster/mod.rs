//! A pass over a `SearchCluster`:
//!
//! 1. `observe` reads its objects, and `report` tells the cluster which pods to empty and asks how it is.
//! 2. `plan` compares them with what `objects` wants, and returns the steps to take and what it waits for.
//! 3. `apply` takes the steps.
//! 4. `status` says how far the cluster is from its spec.

mod apply;
mod certificates;
mod credentials;
#[cfg(test)]
mod fixtures;
mod names;
mod objects;
mod observe;
mod ownership;
mod plan;
mod report;
mod status;

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use skerry_kubernetes::SearchCluster;

use self::credentials::Credentials;
pub use self::credentials::Error as CredentialsError;
pub use self::names::CLUSTER_LABEL;
use self::plan::Situation;
use crate::conditions::obstacle;
use crate::context::{Context, Error, Managed, interval_after, is_deleted};

impl Managed for SearchCluster {
    async fn pass(&self, context: &Context) -> Result<Option<Duration>, Error> {
        if is_deleted(self) {
            return Ok(None);
        }
        let (settings, now) = (&context.settings, Timestamp::now());
        let observed = observe::observe(&context.client, self).await.map_err(Error::Observe)?;
        let credentials = Credentials::renew(self, &observed, &settings.cluster_domain, now)?;
        let answer = report::ask(self, &observed, &credentials, &plan::draining(self, &observed)).await;
        let (admin, report) = match answer {
            Ok((admin, report)) => (Some(admin), Ok(report)),
            Err(failure) => (None, Err(failure)),
        };
        let situation = Situation::new(self, &observed, &report, now);
        let mut plan = plan::plan(&situation, &credentials, &settings.default_image);
        if let Some(failure) = apply::take_steps(context, self, &plan.steps).await? {
            plan.applied = obstacle("ApplyFailed", failure);
        }

        let (status, verdict) = status::status(&situation, &plan);
        if let Some(admin) = admin {
            context.directory.keep_only(&context.clusters.state().iter().filter_map(|it| it.uid()).collect::<Vec<_>>());
            context.directory.insert(self, admin, status.joined_pods == status.pods);
        }
        let earlier = self.status.clone().unwrap_or_default();
        if status != earlier {
            context.write_status(self, &status).await?;
        }
        for event in status::events(&earlier, &status) {
            context.record(self, event).await;
        }
        Ok(interval_after(&verdict))
    }
}
