//! A shard in memory.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use skerry_analysis::Schema;
use skerry_dsl::Query;
use skerry_engine::{Snapshot, Store, Writer};
use skerry_model::log::{Change, Content, LogEntry, LogPoint, Operation, Stamp};
use skerry_model::mapping::Mapping;
use skerry_model::settings::IndexSettings;
use skerry_model::{ApiError, MappingVersion, Position, SeqNo, Term};
use skerry_query::{Batch, Interrupt, NO_FLOOR, Plan, ShardContext};
use skerry_storage::CrashingFileSystem;

pub struct Shard {
    schema: Schema,
    writer: Writer,
    snapshot: Arc<Snapshot>,
    logged: u64,
}

impl Shard {
    pub fn new(settings: &Value, properties: Value) -> Self {
        let settings = IndexSettings::parse(settings).unwrap();
        let mapping = Mapping::default().merged(&serde_json::json!({"properties": properties}), &settings).unwrap();
        let (store, snapshot) = Store::create(Arc::new(CrashingFileSystem::new(0)), Path::new("/shard")).unwrap();
        let schema = Schema::new(MappingVersion(1), Arc::new(mapping), Arc::new(settings));
        Self { schema, writer: Writer::new(store, snapshot.clone(), Term(1)), snapshot, logged: 0 }
    }

    pub fn index(&mut self, id: usize, source: &Value) {
        self.apply(id, Content::Source { source: source.to_string().into(), mapping_version: self.schema.version });
    }

    pub fn delete(&mut self, id: usize) {
        self.apply(id, Content::Deleted { at_ms: 0 });
    }

    fn apply(&mut self, id: usize, content: Content) {
        let replaces = matches!(content, Content::Deleted { .. });
        let stamp = Stamp { version: 1 + u64::from(replaces), seq_no: SeqNo(self.logged), primary_term: Term(1) };
        let change = Change { id: id.to_string(), routing: None, stamp, replaces, content };
        self.logged += 1;
        let point = LogPoint { term: Term(1), position: Position(self.logged) };
        self.writer.apply(&LogEntry { point, operation: Operation::Change(change) }, None, &self.schema);
    }

    pub fn refresh(&mut self) {
        self.snapshot = self.writer.refresh(0).unwrap();
    }

    pub fn context<'a>(&'a self, interrupt: &'a Interrupt) -> ShardContext<'a> {
        let Self { schema, snapshot, .. } = self;
        ShardContext { index_name: "shard", ordinal: 0, snapshot, schema, now_ms: 0, statistics: None, interrupt }
    }

    /// The id and score of every match, in the order in which they were indexed.
    pub fn search(&self, query: &Value) -> Result<Vec<(usize, f32)>, ApiError> {
        let interrupt = Interrupt::default();
        search(query, &self.context(&interrupt))
    }
}

pub fn search(query: &Value, shard: &ShardContext) -> Result<Vec<(usize, f32)>, ApiError> {
    let plan = Plan::new(&Query::parse(query)?, shard, true)?;
    let (mut found, mut batch) = (Vec::new(), Batch::default());
    for (number, segment) in shard.snapshot.segments().iter().enumerate() {
        let Some(mut matches) = plan.matches(number)? else { continue };
        while matches.next(NO_FLOOR, &mut batch) {
            let ids = batch.docs.iter().map(|&doc| segment.id(doc).unwrap().parse::<usize>().unwrap());
            found.extend(ids.zip(batch.scores.iter().copied()));
        }
    }
    shard.interrupt.check().map(|()| found)
}
