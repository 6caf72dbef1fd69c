//! What a person or the operator does to a running cluster.

use serde_json::json;
use skerry_cluster::command::{Command, StartFrom};
use skerry_cluster::reshard::{Plan, ReshardCommand};
use skerry_cluster::state::{ClusterState, IndexRecord, Replacing, ResourceKind, Role};
use skerry_model::NodeId;
use skerry_model::settings::IndexSettings;

use crate::node::Input;
use crate::simulation::{Simulation, name_of};
use crate::workload::MAX_SHARDS;
use crate::world::{HostId, Sabotage};

impl Simulation {
    pub fn submit(&mut self, host: HostId, command: Command) {
        self.deliver(host, Input::Submit(command));
    }

    pub fn create_index(&mut self, name: &str) {
        let settings = Box::new(IndexSettings::parse(&self.index_settings).expect("the settings are valid"));
        let host = self.any_host();
        self.submit(
            host,
            Command::CreateIndex {
                name: name.to_owned(),
                settings,
                mapping: Box::default(),
                created_ms: 0,
                changes: Vec::new(),
                documents: None,
            },
        );
    }

    pub fn data_nodes(&self) -> Vec<NodeId> {
        self.hosts.iter().filter(|host| host.roles.contains(&Role::Data)).map(|host| host.volume.node).collect()
    }

    pub fn administer(&mut self, host: HostId) {
        let state = self.state_of(host);
        let Some(index) = self.world.rng.choice(state.indices.values()) else { return self.create_index("main") };
        let nodes = self.data_nodes();
        let command = match self.world.rng.u8(..15) {
            _ if self.world.is_sabotaged(Sabotage::PromoteStale) => return self.promote_stale(host, &state, index),
            0 => return self.create_index("other"),
            1 => Command::DeleteIndices(state.index_named("other").map(|other| other.uuid).into_iter().collect()),
            2 | 3 => {
                let settings = json!({ "number_of_replicas": self.world.rng.usize(..nodes.len().min(3)) });
                Command::UpdateSettings { index: index.uuid, settings }
            }
            4 | 5 => {
                let field = format!("field{}", self.world.draw_number());
                let mapping = json!({ "properties": { field: { "type": "long" } } });
                Command::PutMapping { index: index.uuid, mapping }
            }
            6 | 7 => Command::Drain([name_of(self.any_host())].into()),
            8 => Command::Drain([].into()),
            9 | 10 => {
                let (name, body) = (self.world.pick(&["a", "b"]).to_owned(), self.world.draw_number().into());
                Command::PutResource { kind: ResourceKind::Pipeline, name, body, replacing: Replacing::Anything }
            }
            11 => Command::DeleteResources { kind: ResourceKind::Pipeline, names: vec!["a".to_owned()] },
            _ => {
                let shard = index.shard_id(self.world.rng.u32(..index.settings.number_of_shards));
                Command::MoveCopy { shard, from: self.world.pick(&nodes), to: self.world.pick(&nodes) }
            }
        };
        self.submit(host, command);
    }

    pub fn change_layout(&mut self, host: HostId) {
        let Some(&index) = self.world.rng.choice(self.state_of(host).indices.keys()) else { return };
        let plan = Plan { shards: Some(self.world.rng.u32(1..=MAX_SHARDS)), ..Plan::default() };
        let command = if self.world.one_in(8) { ReshardCommand::Cancel } else { ReshardCommand::Start(plan) };
        self.submit(host, Command::Reshard(index, command));
    }

    fn promote_stale(&mut self, host: HostId, state: &ClusterState, index: &IndexRecord) {
        for (shard, record) in index.shards().filter(|(_, record)| state.live_primary(record).is_none()) {
            for (_, copy) in record.copies.iter().filter(|(copy, _)| !record.in_sync.contains(copy)) {
                self.submit(host, Command::AcceptDataLoss { shard, node: copy.node, start_from: StartFrom::StaleCopy });
            }
        }
    }
}
