//! What goes wrong, and the storm in which it does so at random.

use std::collections::BTreeSet;
use std::time::Duration;

use skerry_cluster::control::{self, Saved};
use skerry_cluster::state::Record;
use skerry_cluster::store::MemoryStore;

use crate::api::Rollback;
use crate::coverage::Path;
use crate::node::{Input, Volume, Work};
use crate::simulation::Simulation;
use crate::workload::draw_request;
use crate::world::{Event, HostId};

#[derive(Clone, Debug)]
pub enum Fault {
    Kill(HostId),
    /// Unlike a kill, it loses what was not fsynced, and its peers hear nothing.
    CutPower(HostId),
    Terminate(HostId),
    Start(HostId),
    Freeze(HostId),
    Thaw(HostId),
    Cut(Vec<(HostId, HostId)>),
    Join(Vec<(HostId, HostId)>),
    NetworkMishaps(Option<u32>),
    ApiDown(bool),
    CutFromApi(HostId, bool),
    ApiMishaps(Option<u32>),
    BackUpApi,
    /// etcd is restored from its backup, with its revision raised so that no version is given out twice.
    RollBackApi,
    WipeApi,
    EmptyVolume(HostId),
    /// The node's own copy of the records is damaged, and set aside.
    ForgetRecords(HostId),
    DamageCopy(HostId),
    FailDisk(HostId, bool),
    SlowDisk(Option<HostId>),
    /// A merge, a scrub, or a shortage of memory.
    Chore(HostId, fn() -> Work),
}

/// A seed enables only some of these, so that rare combinations are not drowned by the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trouble {
    Crash,
    Blackout,
    Restart,
    Freeze,
    Partition,
    BadNetwork,
    ApiOutage,
    ApiLoss,
    VolumeLoss,
    Damage,
    BadDisk,
    Administration,
}

const TROUBLES: [Trouble; 12] = {
    use Trouble::*;
    [
        Crash,
        Blackout,
        Restart,
        Freeze,
        Partition,
        BadNetwork,
        ApiOutage,
        ApiLoss,
        VolumeLoss,
        Damage,
        BadDisk,
        Administration,
    ]
};
const STEPS: u32 = 90;

impl Simulation {
    /// Clients work while troubles come and go. Both come in bursts, so that a fault meets requests in flight.
    pub fn storm(&mut self) {
        let mut troubles = vec![self.world.pick(&TROUBLES)];
        troubles.extend(TROUBLES.into_iter().filter(|_| self.world.one_in(3)));
        let trouble_odds = self.world.pick(&[4, 8, 16]);
        let reshards = self.world.one_in(3);
        for _ in 0..STEPS {
            let host = self.any_host();
            if self.world.one_in(12) {
                let chore = self.world.pick::<fn() -> Work>(&[|| Work::Merge, || Work::Verify, || Work::ShedMemory]);
                self.inflict(Fault::Chore(host, chore));
            }
            if reshards && self.world.one_in(15) {
                self.change_layout(host);
            }
            let state = self.state_of(host);
            if let Some(index) = self.world.rng.choice(state.indices.values()) {
                let request = draw_request(&mut self.world, index);
                self.request(host, request);
            }
            // Most faults of a protocol hide in the moments after a change of state, so trouble lies in wait there.
            let (pause, lies_in_wait) = (self.world.span(0.1, 2000.0), self.world.one_in(trouble_odds / 2));
            let writes = self.world.api.record_writes;
            let is_changing = self.run_until(pause, |now| lies_in_wait && now.world.api.record_writes > writes);
            if is_changing || self.world.one_in(trouble_odds) {
                let (trouble, delay) = (self.world.pick(&troubles), self.world.span(0.1, 60.0));
                self.run_for(if is_changing { delay } else { Duration::ZERO });
                self.cause(trouble, troubles.contains(&Trouble::ApiLoss));
            }
        }
    }

    fn cause(&mut self, trouble: Trouble, api_forgets: bool) {
        let (any, master) = (self.any_host(), self.masters().next());
        let host = master.filter(|_| self.world.one_in(4)).unwrap_or(any);
        let (odds, heads) = (Some(self.world.pick(&[3, 10, 30])), self.world.one_in(2));
        let crash = |host| if heads { Fault::Kill(host) } else { Fault::CutPower(host) };
        match trouble {
            Trouble::Crash => self.for_a_while(crash(host), Fault::Start(host)),
            Trouble::Blackout => (0..self.hosts.len()).for_each(|it| self.for_a_while(crash(it), Fault::Start(it))),
            Trouble::Restart => self.for_a_while(Fault::Terminate(host), Fault::Start(host)),
            Trouble::Freeze => self.for_a_while(Fault::Freeze(host), Fault::Thaw(host)),
            Trouble::Partition => {
                let links = self.draw_links(host);
                self.for_a_while(Fault::Cut(links.clone()), Fault::Join(links));
                if self.world.one_in(3) {
                    self.for_a_while(Fault::CutFromApi(host, true), Fault::CutFromApi(host, false));
                }
            }
            Trouble::BadNetwork => self.for_a_while(Fault::NetworkMishaps(odds), Fault::NetworkMishaps(None)),
            Trouble::ApiOutage => match self.world.rng.u8(..3) {
                0 => self.for_a_while(Fault::ApiDown(true), Fault::ApiDown(false)),
                1 => self.for_a_while(Fault::CutFromApi(host, true), Fault::CutFromApi(host, false)),
                _ => self.for_a_while(Fault::ApiMishaps(odds), Fault::ApiMishaps(None)),
            },
            Trouble::ApiLoss if heads => self.inflict(Fault::WipeApi),
            Trouble::ApiLoss => self.for_a_while(Fault::BackUpApi, Fault::RollBackApi),
            // A record must survive somewhere: in the API, or on the volumes that acted on it.
            Trouble::VolumeLoss if heads && !api_forgets => {
                self.for_a_while(Fault::ForgetRecords(host), Fault::Start(host));
            }
            Trouble::VolumeLoss | Trouble::Damage if self.holds_a_last_copy(host) && !self.world.one_in(12) => {}
            Trouble::VolumeLoss => self.for_a_while(Fault::EmptyVolume(host), Fault::Start(host)),
            Trouble::Damage => self.inflict(Fault::DamageCopy(host)),
            Trouble::BadDisk if heads => self.for_a_while(Fault::SlowDisk(Some(host)), Fault::SlowDisk(None)),
            Trouble::BadDisk => self.for_a_while(Fault::FailDisk(host, true), Fault::FailDisk(host, false)),
            Trouble::Administration => self.administer(host),
        }
    }

    fn holds_a_last_copy(&self, host: HostId) -> bool {
        self.hosts[host].volume.copies.keys().any(|&(shard, copy)| !self.world.checker.survives_without(shard, copy))
    }

    fn for_a_while(&mut self, fault: Fault, end: Fault) {
        self.inflict(fault);
        let lasts = if self.world.one_in(3) { self.world.span(1.0, 2000.0) } else { self.world.span(2000.0, 15_000.0) };
        self.world.schedule(lasts, Event::Fault(end));
    }

    /// One host's links in one direction or both, to one peer or to all.
    fn draw_links(&mut self, host: HostId) -> Vec<(HostId, HostId)> {
        let (to_all, one) = (self.world.one_in(2), self.any_host());
        let (outward, inward) = self.world.pick(&[(true, true), (true, true), (true, false), (false, true)]);
        let peers = (0..self.hosts.len()).filter(|&peer| peer != host && (to_all || peer == one));
        peers.flat_map(|peer| [outward.then_some((host, peer)), inward.then_some((peer, host))]).flatten().collect()
    }

    pub fn inflict(&mut self, fault: Fault) {
        self.world.note(format_args!("FAULT {fault:?}"));
        let world = &mut self.world;
        match fault {
            Fault::Kill(host) => self.stop(host, false),
            Fault::CutPower(host) => self.cut_power(host),
            Fault::Terminate(host) => self.deliver(host, Input::Control(control::Event::Leave)),
            Fault::Start(host) => self.start(host),
            Fault::Freeze(host) if self.hosts[host].process.is_none() => {}
            Fault::Freeze(host) => _ = self.hosts[host].backlog.get_or_insert_default(),
            Fault::Thaw(host) => {
                self.hosts[host].backlog.take().into_iter().flatten().for_each(|input| self.deliver(host, input));
            }
            Fault::Cut(links) => world.network.cuts.extend(links),
            Fault::Join(links) => world.network.cuts.retain(|link| !links.contains(link)),
            Fault::NetworkMishaps(odds) => world.network.mishap_odds = odds,
            Fault::ApiDown(is_down) => world.api.is_down = is_down,
            Fault::CutFromApi(host, true) => _ = world.api.cut_hosts.insert(host),
            Fault::CutFromApi(host, false) => _ = world.api.cut_hosts.remove(&host),
            Fault::ApiMishaps(odds) => world.api.mishap_odds = odds,
            Fault::BackUpApi => world.api.backup = world.api.store.clone(),
            Fault::RollBackApi => self.replace_store(self.world.api.backup.clone()),
            Fault::WipeApi => self.replace_store(MemoryStore::default()),
            Fault::EmptyVolume(host) => self.empty_volume(host),
            Fault::ForgetRecords(host) => {
                self.stop(host, false);
                self.hosts[host].volume.saved = Saved::default();
            }
            Fault::DamageCopy(host) => {
                if let Some((&(shard, copy), disk)) = world.rng.choice(&self.hosts[host].volume.copies) {
                    disk.damage();
                    world.checker.on_destroyed(shard, copy);
                }
            }
            Fault::FailDisk(host, fails) => {
                let volume = &mut self.hosts[host].volume;
                volume.refuses_records = fails && world.one_in(2);
                volume.copies.values().for_each(|disk| disk.fail_after(fails.then(|| world.rng.u32(..6))));
            }
            Fault::SlowDisk(host) => world.slow_host = host,
            Fault::Chore(host, work) => {
                let copies = self.hosts[host].process.iter().flat_map(|process| process.shards.open_copies());
                for (shard, opening) in copies.map(|copy| (copy.shard, copy.run)).collect::<Vec<_>>() {
                    self.deliver(host, Input::Work { shard, opening, work: work() });
                }
            }
        }
    }

    fn cut_power(&mut self, host: HostId) {
        self.hosts[host].is_off = true;
        self.stop(host, false);
        for disk in self.hosts[host].volume.copies.values() {
            if disk.lose_unsynced(&mut self.world.rng) {
                self.world.checker.coverage.hit(Path::UnsyncedWritesLost);
            }
        }
    }

    fn empty_volume(&mut self, host: HostId) {
        self.stop(host, false);
        let empty = Volume::empty(self.new_node_id(host));
        for (shard, copy) in std::mem::replace(&mut self.hosts[host].volume, empty).copies.into_keys() {
            self.world.checker.on_destroyed(shard, copy);
        }
    }

    fn replace_store(&mut self, store: MemoryStore) {
        let is_lost = |record: &Record| store.records.get(&record.key()).is_none_or(|kept| !kept.value.covers(record));
        let volumes = || self.hosts.iter().map(|host| &host.volume);
        let witnesses: BTreeSet<_> =
            volumes().filter(|volume| volume.saved.records.iter().any(is_lost)).map(|volume| volume.node).collect();
        let (api, checker) = (&mut self.world.api, &mut self.world.checker);
        if api.rollback.is_some() || api.store.records.values().any(|stored| is_lost(&stored.value)) {
            checker.coverage.hit(Path::RecordsLost);
            let earlier = api.rollback.as_ref().map_or(0, |rollback| rollback.restorations_before);
            api.rollback = Some(Rollback { witnesses, restorations_before: api.restorations().max(earlier) });
        }
        (api.store.lease, api.store.records) = (store.lease, store.records);
        checker.forget_records();
        let surviving = volumes().flat_map(|volume| &volume.saved.records);
        for record in api.store.records.values().map(|stored| &stored.value).chain(surviving) {
            record.as_index().into_iter().for_each(|index| checker.on_index_known(index));
        }
    }

    /// Ends every fault that can end, and lets those that were to end later do so first.
    pub fn heal(&mut self) {
        while let Some(fault) = self.world.take_fault() {
            self.inflict(fault);
        }
        self.world.network.cuts.clear();
        self.world.api.cut_hosts.clear();
        [Fault::NetworkMishaps(None), Fault::ApiDown(false), Fault::ApiMishaps(None), Fault::SlowDisk(None)]
            .into_iter()
            .for_each(|end| self.inflict(end));
        for host in 0..self.hosts.len() {
            [Fault::FailDisk(host, false), Fault::Thaw(host), Fault::Start(host)]
                .into_iter()
                .for_each(|end| self.inflict(end));
        }
        self.run_for(Duration::from_millis(100));
    }
}
