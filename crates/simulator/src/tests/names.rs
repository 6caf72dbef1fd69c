//! Stories about named resources and aliases.

use serde_json::Value;
use skerry_cluster::command::Command;
use skerry_cluster::state::{NameChange, Replacing, ResourceKind};

use super::*;

const KIND: ResourceKind = ResourceKind::Pipeline;

fn store(name: &str, version: u64, replacing: Replacing) -> Command {
    Command::PutResource { kind: KIND, name: name.to_owned(), body: version.into(), replacing }
}

impl Simulation {
    fn pipelines(&self, host: HostId) -> Value {
        self.state_of(host).resources(KIND).map(|(name, resource)| (name, resource.body.clone())).collect()
    }

    fn carry_out(&mut self, host: HostId, commands: impl IntoIterator<Item = Command>) {
        for command in commands {
            self.submit(host, command);
            self.run_for(SECOND);
        }
    }
}

#[test]
fn a_resource_has_one_record_and_storing_it_again_writes_nothing() {
    story(trio, |cluster| {
        (0..3).for_each(|host| cluster.submit(host, store("a", host as u64, Replacing::Nothing)));
        cluster.run_for(SECOND);
        let delete = Command::DeleteResources { kind: KIND, names: vec!["b".to_owned()] };
        cluster.carry_out(1, [store("a", 7, Replacing::Anything), store("b", 1, Replacing::Nothing), delete]);
        let writes = cluster.world.api.record_writes;
        cluster.carry_out(2, [store("a", 7, Replacing::Anything), store("a", 8, Replacing::Nothing)]);
        assert_eq!(cluster.world.api.record_writes, writes);
        assert!((0..3).all(|host| cluster.pipelines(host) == serde_json::json!({"a": 7})));
        assert_eq!(cluster.world.api.store.records.values().filter_map(|it| it.value.as_resource()).count(), 1);
    });
}

#[test]
fn the_volumes_bring_back_resources_and_aliases_and_nothing_that_was_deleted() {
    for loss in [Fault::WipeApi, Fault::RollBackApi] {
        story(trio, |cluster| {
            cluster.carry_out(0, [store("kept", 1, Replacing::Anything), store("gone", 1, Replacing::Anything)]);
            cluster.inflict(Fault::BackUpApi);
            let alias =
                NameChange::AddAlias { name: "x".to_owned(), target: cluster.index().name, alias: <_>::default() };
            let delete = Command::DeleteResources { kind: KIND, names: vec!["gone".to_owned()] };
            cluster.carry_out(0, [store("kept", 2, Replacing::Anything), delete, Command::ChangeNames(vec![alias])]);

            let [_, _, other] = cluster.cast();
            (0..3).for_each(|host| cluster.inflict(Fault::Kill(host)));
            cluster.inflict(loss.clone());
            cluster.inflict(Fault::EmptyVolume(other));
            cluster.start(other);
            cluster.run_for(10 * SECOND);
            // The new history grows longer than the one on the volumes.
            cluster.carry_out(other, (0..10).map(|version| store("new", version, Replacing::Anything)));
            cluster.settle();
            assert_eq!(cluster.pipelines(other), serde_json::json!({"kept": 2, "new": 9}));
            assert!(cluster.state_of(other).catalog.aliases.contains_key("x"));
        });
    }
}
