//! The simple model of a shard: every entry that was ever logged.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use fastrand::Rng;
use serde_json::{Value, json};
use skerry_analysis::Schema;
use skerry_engine::{Snapshot, Store, Writer};
use skerry_model::document::{Parsed, parse_document};
use skerry_model::log::{Change, Content, LogEntry, LogPoint, Operation, Stamp};
use skerry_model::mapping::Mapping;
use skerry_model::{MappingVersion, Position, SeqNo, Term};
use skerry_storage::CrashingFileSystem;

pub const GC_DELETES_MS: u64 = 60_000;

pub struct History {
    /// A change's `_seq_no` is its index here.
    pub entries: Vec<LogEntry>,
    pub schema: Schema,
    pub term: Term,
    pub now_ms: u64,
    last_changes: HashMap<String, Change>,
}

impl History {
    pub fn new() -> Self {
        let mapping = json!({"properties": {
            "text": {"type": "text"},
            "counted": {"type": "text", "index_options": "freqs", "norms": false},
            "bare": {"type": "text", "index_options": "docs"},
            "tag": {"type": "keyword"},
            "lookup": {"type": "keyword", "doc_values": false},
            "number": {"type": "long"},
            "part": {"type": "nested", "properties": {
                "label": {"type": "keyword"},
                "piece": {"type": "nested", "properties": {"note": {"type": "text"}}},
            }},
            "ballast": {"type": "text", "index": false},
        }});
        let schema = Schema::new(MappingVersion(1), Arc::new(Mapping::parse(&mapping).unwrap()), Arc::default());
        Self { entries: Vec::new(), schema, term: Term(1), now_ms: 1_000_000, last_changes: HashMap::new() }
    }

    pub fn index(&mut self, id: &str, routing: Option<&str>, source: &Value) -> LogEntry {
        let source = Bytes::from(source.to_string());
        let Schema { version, mapping, settings, .. } = &self.schema;
        if let Parsed::NeedsFields(fields) = parse_document(mapping, settings, &source).unwrap() {
            let grown = mapping.with_dynamic(&fields, settings).unwrap();
            self.schema = Schema::new(version.next(), Arc::new(grown), settings.clone());
        }
        self.change(id, routing, Content::Source { source, mapping_version: self.schema.version })
    }

    pub fn delete(&mut self, id: &str) -> LogEntry {
        self.change(id, None, Content::Deleted { at_ms: self.now_ms })
    }

    pub fn start_term(&mut self) -> LogEntry {
        self.term = self.term.next();
        self.push(Operation::TermMarker)
    }

    fn change(&mut self, id: &str, routing: Option<&str>, content: Content) -> LogEntry {
        let last = self.last_changes.get(id);
        let version = last.map_or(1, |last| last.stamp.version + 1);
        let stamp = Stamp { version, seq_no: SeqNo(self.entries.len() as u64), primary_term: self.term };
        let replaces = last.is_some_and(|last| last.source().is_some());
        let change = Change { id: id.into(), routing: routing.map(Into::into), stamp, replaces, content };
        self.last_changes.insert(id.into(), change.clone());
        self.push(Operation::Change(change))
    }

    fn push(&mut self, operation: Operation) -> LogEntry {
        let point = LogPoint { term: self.term, position: Position(self.entries.len() as u64 + 1) };
        self.entries.push(LogEntry { point, operation });
        self.entries.last().unwrap().clone()
    }

    pub fn truncate_after(&mut self, position: Position) {
        self.entries.truncate(position.0 as usize);
        self.last_changes = self.state_at(position).into_iter().map(|(id, last)| (id.into(), last.clone())).collect();
    }

    /// Each id's last change.
    pub fn state_at(&self, position: Position) -> BTreeMap<&str, &Change> {
        let changes = self.entries[..position.0 as usize].iter().filter_map(LogEntry::change);
        changes.map(|change| (change.id.as_str(), change)).collect()
    }
}

/// A document with some of the mapped fields, and now and then one that is not mapped yet.
pub fn random_source(rng: &mut Rng) -> Value {
    let mut source = json!({});
    let new_field = format!("new{}", rng.u8(..12));
    let fields = [("text", 90), ("counted", 30), ("bare", 10), ("tag", 100), ("lookup", 5), ("number", 70)];
    for (field, percent) in fields.into_iter().chain([(new_field.as_str(), 8)]) {
        if rng.u8(..100) < percent {
            let count = if rng.u8(..6) == 0 { 3 } else { 1 };
            let value = |_| if field == "number" { json!(rng.i64(-50..50)) } else { json!(random_words(rng, field)) };
            source[field] = (0..count).map(value).collect();
        }
    }
    if rng.u8(..4) == 0 {
        source["part"] = (0..rng.u8(..4)).map(|_| random_part(rng)).collect();
    }
    source
}

fn random_part(rng: &mut Rng) -> Value {
    let pieces: Value = (0..rng.u8(..3)).map(|_| json!({"note": random_words(rng, "note")})).collect();
    if rng.bool() { json!({"piece": pieces, "label": random_words(rng, "tag")}) } else { json!({"piece": pieces}) }
}

fn random_words(rng: &mut Rng, field: &str) -> String {
    let count = rng.usize(..if field == "tag" { 2 } else { 6 });
    let word = |_| format!("w{}", rng.u32(..2000) >> rng.u32(..12));
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

/// A document that makes its segment too large to stay in memory.
pub fn large_source(rng: &mut Rng) -> Value {
    json!({"ballast": (0..70_000).map(|_| rng.alphanumeric()).collect::<String>()})
}

/// A primary without a log, on a disk that does not fail.
pub struct Primary {
    pub fs: CrashingFileSystem,
    pub history: History,
    pub store: Arc<Store>,
    pub writer: Writer,
}

impl Primary {
    pub const DIRECTORY: &str = "/primary";

    pub fn new() -> Self {
        let (fs, history) = (CrashingFileSystem::new(0), History::new());
        let (store, empty) = Store::create(Arc::new(fs.clone()), Path::new(Self::DIRECTORY)).unwrap();
        Self { fs, writer: Writer::new(store.clone(), empty, history.term), history, store }
    }

    pub fn with_fields(properties: &Value) -> Self {
        let mut primary = Self::new();
        let mapping = Mapping::parse(&json!({"properties": properties})).unwrap();
        primary.history.schema = Schema::new(MappingVersion(1), Arc::new(mapping), Arc::default());
        primary
    }

    pub fn index(&mut self, id: impl ToString, source: &Value) {
        let entry = self.history.index(&id.to_string(), None, source);
        self.writer.apply(&entry, None, &self.history.schema);
    }

    pub fn delete(&mut self, id: impl ToString) {
        let entry = self.history.delete(&id.to_string());
        self.writer.apply(&entry, None, &self.history.schema);
    }

    pub fn refresh(&mut self) -> Arc<Snapshot> {
        self.writer.refresh(self.history.now_ms).unwrap()
    }

    pub fn merge_all(&mut self) -> Arc<Snapshot> {
        while let Some(merge) = self.writer.plan_merge() {
            self.writer.finish_merge(merge.run(&AtomicBool::new(false)).unwrap()).unwrap();
        }
        self.writer.snapshot().clone()
    }
}
