//! The end of every run: the faults are healed, and the cluster must become green and serve from every copy.

use std::collections::BTreeSet;
use std::time::Duration;

use skerry_cluster::command::{Command, StartFrom};
use skerry_cluster::state::{ClusterState, HealthStatus, IndexRecord, Record, ShardRecord};
use skerry_model::ShardId;
use skerry_model::write::{Action, Condition, RefreshPolicy};

use crate::coverage::Path;
use crate::faults::Fault;
use crate::network::host_at;
use crate::node::Work;
use crate::request::{Answer, Kind, Request, RequestId, source, write};
use crate::simulation::Simulation;
use crate::workload::documents_of;
use crate::world::HostId;

const PATIENCE: Duration = Duration::from_secs(120);
const ROUND: Duration = Duration::from_millis(500);

impl Simulation {
    pub fn settle(&mut self) {
        self.heal();
        let limit = self.world.now + PATIENCE;
        while let Err(unmet) = self.check_recovery() {
            if self.world.api.has_fooled_a_master {
                return self.world.checker.coverage.hit(Path::LossUnnoticed);
            }
            assert!(self.world.now < limit, "no recovery: {unmet}");
            self.world.note(format_args!("not recovered: {unmet}"));
            self.run_for(ROUND);
        }
    }

    fn check_recovery(&mut self) -> Result<(), String> {
        for host in 0..self.hosts.len() {
            // One that was still handing over has stopped only now.
            self.start(host);
            self.inflict(Fault::Chore(host, || Work::Verify));
        }
        let master = self.only_master()?;
        let state = self.state_of(master);
        if !state.catalog.draining.is_empty() {
            self.submit(master, Command::Drain([].into()));
        }
        self.accept_losses(master, &state);
        let health = state.health();
        if health.status != HealthStatus::Green || health.relocating > 0 {
            return Err(format!("{health:?}"));
        }
        let shards: Vec<_> = state.indices.values().flat_map(|index| index.shards()).collect();
        if let Some((id, _)) = shards.iter().find(|(_, shard)| state.catalog.doubts(shard)) {
            return Err(format!("{id} is in doubt"));
        }
        if let Some(index) = state.indices.values().find(|index| index.reshard.is_some()) {
            return Err(format!("[{}] is being resharded", index.name));
        }
        self.check_resources(&state)?;
        self.world.checker.assert_nothing_is_forgotten(&state);
        self.probe(&state, &shards)
    }

    /// Every node shows each named resource that any volume holds. The API may differ until a master next reads all
    /// of its records, after a late write or a rollback that spared the catalog.
    fn check_resources(&self, state: &ClusterState) -> Result<(), String> {
        let saved = self.hosts.iter().flat_map(|host| &host.volume.saved.records).filter_map(Record::as_resource);
        let saved: BTreeSet<_> = saved.map(|resource| resource.id).collect();
        let expected: BTreeSet<_> = state.catalog.resources.ids().filter(|id| saved.contains(id)).collect();
        match (0..self.hosts.len()).find(|&host| !self.state_of(host).resources.keys().eq(&expected)) {
            Some(host) => Err(format!("h{host} has other resources than {expected:?}")),
            None => Ok(()),
        }
    }

    /// The master that every node follows.
    fn only_master(&self) -> Result<HostId, String> {
        let [master] = self.masters().collect::<Vec<_>>()[..] else { return Err("there is no one master".to_owned()) };
        let (node, state) = (self.hosts[master].volume.node, self.state_of(master));
        for (id, host) in self.hosts.iter().enumerate() {
            let follows = host.process.as_ref().is_some_and(|process| {
                process.is_attached(&self.world)
                    && process.state.master == Some(node)
                    && (&process.state.catalog, &process.state.indices) == (&state.catalog, &state.indices)
            });
            if !follows || !state.is_live(host.volume.node) {
                return Err(format!("h{id} does not follow h{master}"));
            }
        }
        Ok(master)
    }

    /// A person steps in only where faults have destroyed what the cluster needs.
    fn accept_losses(&mut self, master: HostId, state: &ClusterState) {
        let nodes = self.data_nodes();
        let unrecorded: Vec<_> =
            state.catalog.names.values().filter(|uuid| !state.indices.contains_key(uuid)).collect();
        for &uuid in unrecorded {
            let mut saved = self.hosts.iter().flat_map(|host| &host.volume.saved.records);
            if !saved.any(|record| record.as_index().is_some_and(|index| index.uuid == uuid)) {
                self.submit(master, Command::DeleteIndices(vec![uuid]));
            }
        }
        for (shard, record) in state.indices.values().flat_map(|index| IndexRecord::shards(index)) {
            let is_doomed = state.live_primary(record).is_none() && self.world.checker.is_doomed(shard);
            let sealed = state.indices[&shard.index].target().filter(|_| record.seal.holds());
            let targets = sealed.into_iter().flat_map(|target| &target.layout.shards);
            let mut doubted = targets.chain([record]).filter(|record| state.catalog.doubts(record));
            let lacks_witness = doubted.any(|record| record.witnesses().any(|witness| !nodes.contains(&witness)));
            if is_doomed || lacks_witness {
                self.world.checker.forfeit(shard);
                self.world.checker.coverage.hit(Path::DataLossAccepted);
                let (node, start_from) =
                    (self.world.pick(&nodes), self.world.pick(&[StartFrom::StaleCopy, StartFrom::Empty]));
                self.submit(master, Command::AcceptDataLoss { shard, node, start_from });
            }
        }
    }

    /// Writes to every shard, and then reads each of its copies. The checker judges what they say.
    fn probe(&mut self, state: &ClusterState, shards: &[(ShardId, &ShardRecord)]) -> Result<(), String> {
        let writes = shards.iter().map(|&(shard, _)| {
            let last = write(
                documents_of(&state.indices[&shard.index], shard)[0],
                Action::Index(source(0, 0)),
                Condition::None,
            );
            (0, Request { shard, kind: Kind::Write(vec![last], RefreshPolicy::Immediate), only_local: false })
        });
        self.expect_answers(writes.collect())?;
        let mut reads = Vec::new();
        for &(shard, record) in shards {
            for (copy, node) in record.holders() {
                let host = state.nodes.get(&node).and_then(|info| info.address).map(host_at);
                let gets = documents_of(&state.indices[&shard.index], shard)
                    .into_iter()
                    .filter(|_| record.in_sync.contains(&copy));
                let kinds = gets.map(|id| Kind::Get(id.to_owned())).chain([Kind::Search]);
                let requests = kinds.map(|kind| Request { shard, kind, only_local: true });
                reads.extend(requests.filter_map(|request| Some((host.filter(|_| state.is_live(node))?, request))));
            }
        }
        self.expect_answers(reads)
    }

    fn expect_answers(&mut self, requests: Vec<(HostId, Request)>) -> Result<(), String> {
        let ids: Vec<RequestId> = requests.into_iter().map(|(host, request)| self.request(host, request)).collect();
        self.run_for(ROUND);
        ids.into_iter().try_for_each(|id| match &self.world.exchanges[id.0].answer {
            failure @ (None | Some((_, Answer::Refused(_) | Answer::Unknown))) => Err(format!("{id} got {failure:?}")),
            Some(_) => Ok(()),
        })
    }
}
