//! Compares snapshots with the history that they should be a function of.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Bound::Unbounded;

use serde_json::Value;
use skerry_engine::{DocId, END, FieldReader, FieldStatistics, Segment, Snapshot, Stored, length_of_norm, metadata};
use skerry_model::log::Change;
use skerry_model::manifest::FileRef;
use skerry_model::mapping::{Field, FieldKind, IndexOptions, encode_i64};
use skerry_model::routing::routing_hash;

use crate::history::{GC_DELETES_MS, History};

/// Remembers the segment files that it has been through, since they never change.
#[derive(Default)]
pub struct Checker(HashSet<FileRef>);

impl Checker {
    pub fn check(&mut self, snapshot: &Snapshot, history: &History) {
        let state = history.state_at(snapshot.manifest().point.position);
        let mut live: Vec<_> = state.values().filter(|last| last.source().is_some()).map(|last| last.stamp).collect();
        live.sort_by_key(|stamp| stamp.seq_no);
        let mut found = Vec::new();
        for (segment, reference) in snapshot.segments().iter().zip(&snapshot.manifest().segments) {
            assert!(segment.live_docs() > 0);
            let docs = (0..segment.max_doc()).filter(|&doc| segment.is_alive(doc));
            found.extend(docs.map(|doc| segment.stamp(doc).unwrap()));
            let roots = segment.level(None).unwrap();
            assert!((0..segment.max_doc()).all(|doc| segment.is_kept(doc) == segment.is_alive(roots.parent_of(doc))));
            if self.0.insert(reference.file.clone()) {
                check_segment(segment, history);
            }
        }
        assert_eq!(found, live, "the live documents, in the order they were written");
        let rows = state.values().filter(|last| last.source().is_some()).map(|last| rows_of(last).len() as u64);
        assert_eq!(snapshot.stats().docs, rows.sum::<u64>());
        let next_seq_no = state.values().map(|last| last.stamp.seq_no.next()).max();
        assert_eq!(snapshot.manifest().next_seq_no, next_seq_no.unwrap_or_default());
        for (id, last) in state {
            let may_be_forgotten = last.latest().deleted_at_ms.is_some_and(|at| at + GC_DELETES_MS < history.now_ms);
            let latest = snapshot.latest(id).unwrap();
            assert!(latest == Some(last.latest()) || latest.is_none() && may_be_forgotten, "{latest:?} for {last:?}");
        }
        assert_eq!(snapshot.latest("never written").unwrap(), None);
    }
}

/// A document or a nested one: the nested object's name, and what the source has there.
type Row = (Option<&'static str>, Value);

/// The block that a document becomes.
fn rows_of(change: &Change) -> Vec<Row> {
    let (source, mut rows): (Value, _) = (serde_json::from_slice(change.source().unwrap()).unwrap(), Vec::new());
    for part in source.get("part").map_or(&[][..], values_in) {
        rows.extend(
            part.get("piece").map_or(&[][..], values_in).iter().map(|piece| (Some("part.piece"), piece.clone())),
        );
        rows.push((Some("part"), part.clone()));
    }
    rows.push((None, source));
    rows
}

fn check_levels(segment: &Segment, rows: &[Row]) {
    let [roots, parts, pieces] = [None, Some("part"), Some("part.piece")].map(|path| {
        let level = segment.level(path).unwrap();
        assert!((0..).zip(rows).all(|(doc, row)| level.contains(doc) == (row.0 == path)), "{path:?}");
        level
    });
    for (parents, children, name) in [(&roots, &parts, "part"), (&parts, &pieces, "piece")] {
        for parent in parents.within(0..segment.max_doc()) {
            let found: Vec<DocId> = children.within(parents.descendants(parent)).collect();
            assert!(found.iter().all(|&child| parents.parent_of(child) == parent));
            let expected = rows[parent as usize].1.get(name).map_or(&[][..], values_in);
            assert!(found.iter().map(|&child| &rows[child as usize].1).eq(expected));
        }
    }
}

fn check_segment(segment: &Segment, history: &History) {
    let change = |doc| history.entries[segment.stamp(doc).unwrap().seq_no.0 as usize].change().unwrap();
    let roots = segment.level(None).unwrap();
    let changes: Vec<(DocId, &Change)> = roots.within(0..segment.max_doc()).map(|doc| (doc, change(doc))).collect();
    let rows: Vec<Row> = changes.iter().flat_map(|(_, change)| rows_of(change)).collect();
    assert_eq!(rows.len(), segment.max_doc() as usize);
    check_levels(segment, &rows);
    let (stored, hashes) = (segment.stored().unwrap(), segment.column(metadata::ROUTING_HASH).unwrap().unwrap());
    let mut routings = Inverted::new();
    for &(doc, change) in &changes {
        assert!(roots.descendants(doc).all(|child| hashes.first(child) == hashes.first(doc)));
        assert_eq!((segment.id(doc).unwrap(), segment.stamp(doc).unwrap()), (&*change.id, change.stamp));
        let expected = Stored { routing: change.routing.clone(), source: change.source().unwrap().clone() };
        assert_eq!(stored.get(doc).unwrap(), expected);
        assert_eq!(
            hashes.first(doc),
            Some((routing_hash(change.routing.as_ref().unwrap_or(&change.id)) as u32).into())
        );
        if let Some(routing) = &change.routing {
            routings.entry(routing.clone()).or_default().push((doc, 1, Vec::new()));
        }
    }
    assert_eq!(segment.field(metadata::ROUTING).unwrap().map(read_postings).unwrap_or_default(), routings);

    for field in history.schema.mapping.fields() {
        let name = field.path.trim_end_matches(".keyword").rsplit('.').next().unwrap();
        let own_rows = (0..).zip(&rows).filter(|(_, row)| row.0 == field.nested.as_deref());
        let values = own_rows.filter_map(|(doc, row)| Some((doc, values_in(row.1.get(name)?))));
        let values: Vec<_> = values.filter(|_| field.indexed).collect();
        match segment.field(field.id).unwrap() {
            Some(reader) => check_field(reader, field, &values),
            None => assert!(values.is_empty(), "{} is absent", field.path),
        }
    }
}

fn values_in(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), |array| array)
}

/// For each term: its documents, each with a frequency and positions.
type Inverted = BTreeMap<String, Vec<(DocId, u32, Vec<u32>)>>;

fn check_field(reader: &FieldReader, field: &Field, values: &[(DocId, &[Value])]) {
    assert!(reader.docs().iter().eq(values.iter().map(|&(doc, _)| doc)), "the documents with {}", field.path);
    if field.kind.is_numeric() {
        for &(doc, values) in values {
            let mut expected: Vec<u64> = values.iter().map(|value| encode_i64(value.as_i64().unwrap())).collect();
            expected.sort_unstable();
            assert!(reader.column().unwrap().values_of(doc).eq(expected));
        }
        return;
    }
    let (mut inverted, mut statistics) = (Inverted::new(), FieldStatistics::default());
    for &(doc, values) in values {
        let (terms, mut length) = (terms_in(field, values), 0);
        if let Some(column) = reader.column() {
            let found = column.values_of(doc).map(|ordinal| reader.term_of_ordinal(ordinal).unwrap());
            assert!(found.eq(terms.keys().map(|term| term.as_bytes().to_vec())));
        }
        for (term, positions) in terms {
            let freq = if field.index_options == IndexOptions::Docs { 1 } else { positions.len() as u32 };
            let positions = positions.into_iter().filter(|_| field.index_options == IndexOptions::Positions);
            inverted.entry(term.into()).or_default().push((doc, freq, positions.collect()));
            length += freq;
        }
        statistics.doc_count += u32::from(length > 0);
        statistics.total_tokens += u64::from(length);
        if field.norms {
            let norm = reader.norms().unwrap().get(doc);
            assert!((length_of_norm(norm)..length_of_norm(norm + 1)).contains(&length));
        }
    }
    assert_eq!(reader.column().is_some(), field.doc_values);
    assert_eq!(reader.statistics(), statistics, "{}", field.path);
    assert_eq!(read_postings(reader), inverted, "{}", field.path);
}

/// Each term's positions. The tests' texts are words in lower case, with spaces between.
fn terms_in<'a>(field: &Field, values: &'a [Value]) -> BTreeMap<&'a str, BTreeSet<u32>> {
    let (mut terms, mut position) = (BTreeMap::<_, BTreeSet<_>>::new(), 0);
    for text in values.iter().map(|value| value.as_str().unwrap()) {
        for word in if field.kind == FieldKind::Text { text.split_whitespace().collect() } else { vec![text] } {
            terms.entry(word).or_default().insert(position);
            position += 1;
        }
        position += 100;
    }
    terms
}

fn read_postings(reader: &FieldReader) -> Inverted {
    let (mut inverted, mut cursor) = (Inverted::new(), reader.terms(Unbounded, Unbounded));
    while let Some(term) = cursor.advance() {
        let (mut postings, mut found) = (term.postings(), Vec::new());
        while postings.doc() != END {
            let mut positions = Vec::new();
            postings.positions(&mut positions);
            found.push((postings.doc(), postings.freq(), positions));
            postings.advance();
        }
        assert_eq!(reader.term(cursor.key()).unwrap().doc_freq() as usize, found.len());
        inverted.insert(String::from_utf8(cursor.key().to_vec()).unwrap(), found);
    }
    inverted
}
