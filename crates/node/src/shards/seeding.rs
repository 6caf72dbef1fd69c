//! Builds the first copy of a shard that starts with documents of other shards.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use skerry_cluster::replication::Fault;
use skerry_cluster::reshard::{Collision, Share};
use skerry_cluster::state::Origin;
use skerry_engine::{DocId, Seed, Segment, Snapshot, Store};
use skerry_model::api::Figures;
use skerry_model::log::{Change, Content, LogPoint};
use skerry_model::manifest::{Manifest, ManifestId, SegmentRef};
use skerry_model::mapping::DynamicFields;
use skerry_model::{ApiError, MappingVersion, Position, ShardId, Term};
use skerry_transport::Peer;
use tokio::time::{Instant, sleep};
use tokio_util::sync::DropGuard;

use super::checker::{Checker, record_fields, rejected};
use super::context::Context;
use super::directory::CopyKey;
use super::disk::fault;
use super::files::{self, Download, Receiver};
use super::lending::{Lend, ask_source};
use super::registry::Registry;

/// A source is fetched and rewritten in parts of about this size, which bounds the extra disk and memory.
const PART_BYTES: u64 = 128 << 20;
/// How many documents are analysed again in one job.
const JOB_DOCS: usize = 2000;
/// How soon a change of the throttle is noticed.
const THROTTLE_STEP: Duration = Duration::from_millis(100);

pub(super) enum Setback {
    /// Starting again may work.
    Passing(String),
    /// The shard cannot hold its documents, for this reason.
    Impossible(String),
    Own(Fault),
}

impl From<skerry_storage::Error> for Setback {
    fn from(error: skerry_storage::Error) -> Self {
        Self::Own(fault(error))
    }
}

impl From<ApiError> for Setback {
    fn from(error: ApiError) -> Self {
        Self::Passing(error.to_string())
    }
}

impl From<files::Failure> for Setback {
    fn from(failure: files::Failure) -> Self {
        match failure {
            files::Failure::NotFetched(why) => Self::Passing(why),
            files::Failure::Own(fault) => Self::Own(fault),
        }
    }
}

/// Shared with the jobs, which may outlive the task that started them.
struct Builder {
    context: Arc<Context>,
    shard: ShardId,
    origin: Origin,
    share: Share,
    store: Arc<Store>,
    seed: Mutex<Seed>,
    cancelled: AtomicBool,
    _on_release: DropGuard,
}

/// Stops the builder's job when its task is dropped.
struct Building(Arc<Builder>);

/// Leaves a durable copy to be opened. Whether it ends or is dropped, the guard is held for as long as its files are in use.
pub(super) async fn seed(
    context: &Arc<Context>,
    registry: &Weak<Registry>,
    key: CopyKey,
    term: Term,
    _on_release: DropGuard,
) -> Result<(), Setback> {
    let _turn = context.builds.acquire().await;
    let (origin, share) = context.control.state().share_of(key.shard).ok_or_else(gone)?;
    let (shard, creating) = (key.shard, context.clone());
    let create = move || {
        let store = creating.directories.create(key)?;
        let (seed, cancelled) = (Mutex::new(Seed::new(store.clone(), term)), AtomicBool::new(false));
        Ok::<_, Setback>(Builder { context: creating, shard, origin, share, store, seed, cancelled, _on_release })
    };
    let Building(builder) = &Building(Arc::new(context.pools.upkeep.run(create).await??));
    let mut manifest = first_manifest();
    for source in share.sources() {
        let taken = builder.take(origin.shard(source), registry).await?;
        manifest.followed.insert(source, taken.point.position);
        manifest.next_seq_no = manifest.next_seq_no.max(taken.next_seq_no);
        if origin.index == shard.index {
            manifest.mapping_version = manifest.mapping_version.max(taken.mapping_version);
        } else if taken.mapping_version > origin.mapping_version && !origin.reanalyse {
            return Err(Setback::Impossible("the index that it is made from has gained fields since".to_owned()));
        }
    }
    manifest.mapping_version = manifest.mapping_version.max(context.schema(shard).ok_or_else(gone)?.version);
    builder
        .run(move |builder, seed| {
            if let Some(id) = seed.repeated_id()? {
                return Err(Setback::Impossible(Collision(id).to_string()));
            }
            seed.finish(manifest)?;
            Ok(builder.context.directories.mark_whole(key)?)
        })
        .await
}

/// The manifest of a shard that starts with documents, before its files are added.
pub(super) fn first_manifest() -> Manifest {
    // No primary has term zero, so this point is no entry's, and an empty copy can tell that it lacks it.
    let point = LogPoint { term: Term(0), position: Position(1) };
    Manifest { id: ManifestId { term: Term(0), generation: 1 }, point, ..Manifest::default() }
}

impl Builder {
    /// Adds this shard's share of one source, and returns the manifest that it was taken from.
    async fn take(self: &Arc<Self>, source: ShardId, registry: &Weak<Registry>) -> Result<Arc<Manifest>, Setback> {
        if self.context.control.state().shard(source).is_none() {
            return Err(Setback::Impossible("the index that it is made from is gone, or was resharded".to_owned()));
        }
        let lent = ask_source(&self.context, source, Lend { source, target: self.shard }).await;
        let (node, manifest) = lent.map_err(Setback::Passing)?;
        let own = registry.upgrade().and_then(|copies| Some(copies.open_copy(source)?.summary().snapshot.clone()));
        // Segments hold only what is committed, so any that are as new as the primary's will do.
        let manifest = match own.filter(|own| own.manifest().point.position >= manifest.point.position) {
            Some(own) => self.take_own(&own).await.map(|()| own.manifest().clone())?,
            None => {
                let peer = self.context.peer(node).ok_or_else(gone)?;
                self.take_fetched(peer, source, &manifest).await.map(|()| manifest)?
            }
        };
        self.run(|_, seed| Ok(seed.end_segment()?)).await?;
        Ok(manifest)
    }

    async fn take_own(self: &Arc<Self>, source: &Arc<Snapshot>) -> Result<(), Setback> {
        let mut rest = source.segments();
        for part in parts(&source.manifest().segments) {
            self.throttle(size_bytes(part)).await;
            self.add(rest.split_off(..part.len()).unwrap_or_default().to_vec()).await?;
        }
        self.keep_deletions(source.clone()).await
    }

    async fn take_fetched(self: &Arc<Self>, peer: Peer, source: ShardId, lent: &Manifest) -> Result<(), Setback> {
        let download = Download { receiver: self.clone(), peer, shard: source, manifest: lent.id };
        let fetch = async |part: Manifest| {
            let part = Arc::new(part);
            download.missing_files(&part).await?;
            self.run(|builder, _| Ok(builder.store.install(part, &Snapshot::default())?)).await
        };
        for part in parts(&lent.segments) {
            self.throttle(size_bytes(part)).await;
            let fetched = fetch(Manifest { segments: part.to_vec(), ..Manifest::default() }).await?;
            self.add(fetched.segments().to_vec()).await?;
        }
        self.keep_deletions(fetch(Manifest { tombstones: lent.tombstones.clone(), ..Manifest::default() }).await?).await
    }

    async fn keep_deletions(self: &Arc<Self>, source: Arc<Snapshot>) -> Result<(), Setback> {
        self.run(move |builder, seed| Ok(seed.keep_deletions(&source, &builder.wanted(), &builder.cancelled)?)).await
    }

    async fn add(self: &Arc<Self>, segments: Vec<Segment>) -> Result<(), Setback> {
        if !self.origin.reanalyse {
            return self
                .run(move |builder, seed| Ok(seed.cut(&segments, &builder.wanted(), &builder.cancelled)?))
                .await;
        }
        for segment in segments {
            let listed = segment.clone();
            let wanted = self.run(move |builder, _| Ok(listed.routed_by(&builder.wanted())?)).await?;
            for docs in wanted.chunks(JOB_DOCS) {
                loop {
                    let (segment, docs) = (segment.clone(), docs.to_vec());
                    match self.run(move |builder, seed| builder.analyse(&segment, &docs, seed)).await? {
                        Some(fields) => record_fields(&self.context, self.shard, fields).await.map(drop)?,
                        None => break,
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds all the documents, or none if the mapping must first record the fields that it returns.
    fn analyse(&self, segment: &Segment, docs: &[DocId], seed: &mut Seed) -> Result<Option<DynamicFields>, Setback> {
        let (schema, stored) = (self.context.schema(self.shard).ok_or_else(gone)?, segment.stored()?);
        let (mut checker, mut checked) = (Checker::new(&schema), Vec::with_capacity(docs.len()));
        for &doc in docs {
            let (id, document) = (segment.id(doc)?.to_owned(), stored.get(doc)?);
            let parsed = checker.check(&document.source).map_err(|error| Setback::Impossible(rejected(&id, &error)))?;
            let content = Content::Source { source: document.source, mapping_version: MappingVersion::default() };
            let change = Change { id, routing: document.routing, stamp: segment.stamp(doc)?, replaces: false, content };
            checked.push((change, parsed));
        }
        let fields = checker.take_new_fields();
        if fields.is_none() {
            checked.iter().try_for_each(|(change, parsed)| seed.add(change, parsed, &schema))?;
        }
        Ok(fields)
    }

    fn wanted(&self) -> impl Fn(i32) -> bool {
        |hash| self.share.holds_hash(hash)
    }

    async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Self, &mut Seed) -> Result<T, Setback> + Send + 'static,
    ) -> Result<T, Setback> {
        let builder = self.clone();
        let job = move || {
            let mut seed = builder.seed.lock();
            let result = job(&builder, &mut seed);
            builder.store.remove_unused_files();
            let figures = Figures { docs: seed.docs(), store_bytes: seed.written_bytes(), ..Figures::default() };
            builder.context.seeded.lock().insert(builder.shard, figures);
            result
        };
        self.context.pools.merge.run(job).await?
    }

    /// Waits until these bytes are paid for. The node's builders take turns, so the rate is the node's.
    async fn throttle(&self, bytes: u64) {
        let _turn = self.context.build_throttle.lock().await;
        let started = Instant::now();
        loop {
            let state = self.context.control.state();
            let reshard = state.indices.get(&self.shard.index).and_then(|index| index.reshard.as_ref());
            let rate = reshard.map_or(0, |reshard| reshard.bytes_per_second);
            if rate == 0 || started.elapsed().as_secs_f64() * rate as f64 >= bytes as f64 {
                return;
            }
            sleep(THROTTLE_STEP).await;
        }
    }
}

impl Receiver for Builder {
    fn context(&self) -> &Context {
        &self.context
    }

    fn store(&self) -> &Arc<Store> {
        &self.store
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        self.context.seeded.lock().remove(&self.shard);
    }
}

impl Drop for Building {
    fn drop(&mut self) {
        self.0.cancelled.store(true, Relaxed);
    }
}

fn gone() -> Setback {
    Setback::Passing("the cluster's state has moved on".to_owned())
}

fn size_bytes(segments: &[SegmentRef]) -> u64 {
    segments.iter().map(|segment| segment.file.length).sum()
}

/// Neighbouring segments, each run of them within [`PART_BYTES`] unless it is a single one.
fn parts(mut segments: &[SegmentRef]) -> Vec<&[SegmentRef]> {
    let mut parts = Vec::new();
    while !segments.is_empty() {
        let fitting = (2..=segments.len()).take_while(|&count| size_bytes(&segments[..count]) <= PART_BYTES).last();
        parts.extend(segments.split_off(..fitting.unwrap_or(1)));
    }
    parts
}
