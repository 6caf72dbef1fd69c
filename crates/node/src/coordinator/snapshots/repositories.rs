//! Registering and checking repositories.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Map, Value};
use skerry_cluster::state::{ClusterState, Replacing, ResourceKind};
use skerry_model::api::Purpose;
use skerry_model::names::{is_explicit, is_listed, validate_plain_name};
use skerry_model::{ApiError, ErrorKind};
use skerry_snapshot::{Repository, RepositorySettings};

use crate::Node;
use crate::reports::{NodeReport, Role};
use crate::repositories::repository_missing;
use crate::shards::archive::FindProbe;

const KIND: ResourceKind = ResourceKind::SnapshotRepository;

impl Node {
    pub async fn put_repository(
        &self,
        name: &str,
        body: &Value,
        verify: bool,
        timeout: Duration,
    ) -> Result<bool, ApiError> {
        let state = self.state_within(timeout).await?;
        // Whoever chooses where snapshots go can read every index there.
        self.resolver(&state).check("*", Purpose::Read)?;
        validate_plain_name(name)?;
        let (settings, stored) = RepositorySettings::parse(body)?;
        let repository = self.0.repositories.open(settings).await?;
        if verify {
            self.verify(&repository).await?;
        }
        self.put_resource(KIND, name, stored, Replacing::Anything, timeout).await
    }

    /// Each by its name. No pattern means all.
    pub async fn repositories(&self, wanted: &[String]) -> Result<Map<String, Value>, ApiError> {
        listed(&*self.current_state().await?, wanted)
    }

    /// What they hold stays.
    pub async fn delete_repositories(&self, wanted: &[String], timeout: Duration) -> Result<bool, ApiError> {
        let state = self.state_within(timeout).await?;
        let doomed = listed(&state, wanted)?;
        let mut restores = state.indices.values().filter_map(|index| Some((&index.name, index.restoring.as_ref()?)));
        if let Some((index, from)) = restores.find(|(_, from)| doomed.contains_key(&from.repository)) {
            let reason = format!("index [{index}] is being restored from repository [{}]", from.repository);
            return Err(ErrorKind::SnapshotInUse.because(reason));
        }
        self.delete_resources(KIND, doomed.into_iter().map(|(name, _)| name).collect(), timeout).await
    }

    /// Returns the nodes that were asked, if all of them can use it.
    pub async fn verify_repository(&self, name: &str) -> Result<Vec<NodeReport>, ApiError> {
        self.verify(&self.repository(name).await?).await
    }

    async fn verify(&self, repository: &Repository) -> Result<Vec<NodeReport>, ApiError> {
        let mut nodes = self.nodes().await?;
        nodes.retain(|node| node.info.has(Role::Data) || node.info.has(Role::Master));
        let Some(probe) = (!repository.settings.is_read_only).then(|| fastrand::u64(..)) else {
            return self.ask_all_to_find(&nodes, repository, None).await.map(|()| nodes);
        };
        let found = match repository.put_probe(probe).await {
            Ok(()) => self.ask_all_to_find(&nodes, repository, Some(probe)).await,
            Err(error) => Err(error),
        };
        found.and(repository.remove_probe(probe).await).map(|()| nodes)
    }

    async fn ask_all_to_find(
        &self,
        nodes: &[NodeReport],
        repository: &Repository,
        probe: Option<u64>,
    ) -> Result<(), ApiError> {
        let asked: Vec<_> =
            nodes.iter().map(|node| self.ask(node.id, FindProbe(repository.settings.clone(), probe))).collect();
        nodes.iter().zip(join_all(asked).await).try_for_each(|(node, reply)| {
            let found = reply.map_err(|error| error.to_string()).and_then(|found| found.map_err(|it| it.to_string()));
            found.map_err(|why| ErrorKind::Repository.because(format!("node [{}]: {why}", node.info.name)))
        })
    }
}

fn listed(state: &ClusterState, wanted: &[String]) -> Result<Map<String, Value>, ApiError> {
    if let Some(name) = wanted.iter().find(|name| is_explicit(name) && state.resource(KIND, name).is_none()) {
        return Err(repository_missing(name));
    }
    let found = state.resources(KIND).filter(|(name, _)| is_listed(wanted, name));
    Ok(found.map(|(name, stored)| (name.to_owned(), stored.body.clone())).collect())
}
