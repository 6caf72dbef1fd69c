//! Documents that are analysed but not yet in a segment.

mod field;
mod term_table;

use bytes::Bytes;
use skerry_analysis::{Schema, Scratch};
use skerry_model::document::{FieldValue, ParsedDocument};
use skerry_model::log::Change;
use skerry_model::mapping::{Field, FieldId, FieldKind, encode_i64, metadata};
use skerry_model::routing::routing_hash;
use skerry_storage::Result;

use self::field::{FieldBuffer, Options};
use crate::completion;
use crate::files::FileWriter;
use crate::segment::{DocId, IdList, SectionWriter, Segment, StoredWriter};

type Slots = Vec<Option<Box<FieldBuffer>>>;

#[derive(Default)]
pub struct Buffer {
    /// A nested document's is empty.
    ids: IdList,
    /// Each document's routing and source. A nested document's source is empty, and tombstones have no entry.
    stored: Vec<(Option<Box<str>>, Bytes)>,
    /// By field number.
    fields: Slots,
    /// The values by key of the fields that have keys, by field number.
    keyed: Slots,
    /// By field number, counting down from the highest.
    metadata: Slots,
    scratch: Scratch,
    stored_bytes: usize,
}

impl Buffer {
    pub fn len(&self) -> DocId {
        self.ids.len()
    }

    pub fn bytes(&self) -> usize {
        let fields = [&self.fields, &self.keyed, &self.metadata].into_iter().flatten().flatten();
        self.stored_bytes + self.ids.bytes() + fields.map(|field| field.bytes()).sum::<usize>()
    }

    pub fn add_document(&mut self, change: &Change, source: &Bytes, parsed: &ParsedDocument, schema: &Schema) {
        let numbers = metadata_numbers(change);
        for (path, values) in parsed.nested() {
            let doc = self.add_row("", numbers);
            self.add_stored(None, Bytes::new());
            self.add_metadata(doc, metadata::NESTED_PATH, FieldValue::Term(path.as_bytes()));
            self.add_values(doc, values, schema);
        }
        let doc = self.add_row(&change.id, numbers);
        self.add_stored(change.routing.as_deref(), source.clone());
        if let Some(routing) = &change.routing {
            self.add_metadata(doc, metadata::ROUTING, FieldValue::Term(routing.as_bytes()));
        }
        self.add_values(doc, parsed.values(), schema);
    }

    pub fn add_tombstone(&mut self, change: &Change, deleted_at_ms: u64) {
        let row = self.add_row(&change.id, metadata_numbers(change));
        self.add_metadata(row, metadata::DELETED_AT, FieldValue::Number(deleted_at_ms));
    }

    fn add_row(&mut self, id: &str, numbers: [(FieldId, u64); 4]) -> DocId {
        let doc = self.len();
        self.ids.push(id.as_bytes());
        numbers.into_iter().for_each(|(field, number)| self.add_metadata(doc, field, FieldValue::Number(number)));
        doc
    }

    fn add_stored(&mut self, routing: Option<&str>, source: Bytes) {
        self.stored_bytes += routing.map_or(0, str::len) + source.len() + size_of::<(Option<Box<str>>, Bytes)>();
        self.stored.push((routing.map(Into::into), source));
    }

    #[inline]
    fn add_metadata(&mut self, doc: DocId, id: FieldId, value: FieldValue<'_>) {
        let (slots, index) = (&mut self.metadata, (u32::MAX - id.0) as usize);
        match value {
            FieldValue::Number(number) => slot(slots, index, || Options::NUMBERS).add_number(doc, number),
            FieldValue::Term(term) => slot(slots, index, || Options::TERMS).add_keyword(doc, term),
            FieldValue::Text(_) | FieldValue::Keyed(_) | FieldValue::Suggestion(_) => {}
        }
    }

    fn add_values<'a>(&mut self, doc: DocId, values: impl Iterator<Item = (FieldId, FieldValue<'a>)>, schema: &Schema) {
        for (id, value) in values {
            match schema.mapping.fields().get(id.index()) {
                Some(field) if field.is_recorded() => self.add_value(doc, field, value, schema),
                Some(_) => {}
                None => self.add_metadata(doc, id, value),
            }
        }
    }

    #[inline]
    fn add_value(&mut self, doc: DocId, field: &Field, value: FieldValue<'_>, schema: &Schema) {
        let buffer = match value {
            FieldValue::Keyed(_) => slot(&mut self.keyed, field.id.index(), || Options::TERMS),
            _ => slot(&mut self.fields, field.id.index(), || Options::of(field)),
        };
        match (value, &field.kind) {
            (FieldValue::Number(number), _) => buffer.add_number(doc, number),
            (FieldValue::Term(term) | FieldValue::Keyed(term), _) => buffer.add_keyword(doc, term),
            (FieldValue::Text(text), FieldKind::Keyword) => {
                buffer.add_keyword(doc, schema.analyzer(field).normalize(text).as_bytes())
            }
            (FieldValue::Text(text), FieldKind::Number(_)) => {
                let (mut words, mut last) = (0, None);
                let positions = schema.analyzer(field).analyze(text, &mut self.scratch, |token| {
                    words += u32::from(last.replace(token.position) != Some(token.position));
                });
                buffer.add_number(doc, encode_i64(if field.counts_removed_words() { positions } else { words }.into()))
            }
            (FieldValue::Text(text), _) => buffer.add_text(doc, text, schema.analyzer(field), &mut self.scratch),
            (FieldValue::Suggestion(suggestion), FieldKind::Completion(options)) => {
                let terms = completion::terms(schema.analyzer(field), suggestion, options);
                terms.iter().for_each(|term| buffer.add_keyword(doc, term));
            }
            (FieldValue::Suggestion(_), _) => {}
        }
    }

    /// Writes the documents as a segment. Also gives those that a later one with the same id replaced.
    pub fn write(&self, file: FileWriter) -> Result<(Segment, Vec<DocId>)> {
        let mut out = if self.stored.is_empty() {
            SectionWriter::new(file)
        } else {
            let mut stored = StoredWriter::new(file)?;
            self.stored.iter().try_for_each(|(routing, source)| stored.add(routing.as_deref(), source))?;
            stored.finish()?
        };
        let replaced = self.ids.write(&mut out)?;
        let fields = (0..).map(FieldId).zip(&self.fields);
        let keyed = (0..).map(|number| FieldId(number).keyed()).zip(&self.keyed);
        for (id, field) in fields.chain(keyed).chain((0..=u32::MAX).rev().map(FieldId).zip(&self.metadata)) {
            if let Some(field) = field.as_ref().filter(|field| !field.is_empty()) {
                field.write(&mut out, id, self.len())?;
            }
        }
        Ok((Segment::new(out.finish()?)?, replaced))
    }
}

fn metadata_numbers(Change { id, routing, stamp, .. }: &Change) -> [(FieldId, u64); 4] {
    [
        (metadata::VERSION, stamp.version),
        (metadata::SEQ_NO, stamp.seq_no.0),
        (metadata::PRIMARY_TERM, stamp.primary_term.0),
        (metadata::ROUTING_HASH, u64::from(routing_hash(routing.as_ref().unwrap_or(id)).cast_unsigned())),
    ]
}

#[inline]
fn slot(slots: &mut Slots, index: usize, options: impl FnOnce() -> Options) -> &mut FieldBuffer {
    if slots.len() <= index {
        slots.resize_with(index + 1, || None);
    }
    slots[index].get_or_insert_with(|| Box::new(FieldBuffer::new(options())))
}
