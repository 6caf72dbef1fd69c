//! Documents that are analysed but not yet in a segment.

mod field;
mod term_table;

use bytes::Bytes;
use skerry_analysis::{Schema, Scratch};
use skerry_model::document::{FieldValue, ParsedDocument};
use skerry_model::log::Change;
use skerry_model::mapping::FieldId;
use skerry_model::routing::routing_hash;
use skerry_storage::Result;

use self::field::{FieldBuffer, Options};
use crate::files::FileWriter;
use crate::segment::{DocId, IdList, SectionWriter, Segment, StoredWriter, metadata};

#[derive(Default)]
pub struct Buffer {
    ids: IdList,
    /// Each document's routing and source. Tombstones have none.
    stored: Vec<(Option<Box<str>>, Bytes)>,
    /// By field number.
    fields: Vec<Option<Box<FieldBuffer>>>,
    /// By field number, counting down from the highest.
    metadata: Vec<Option<Box<FieldBuffer>>>,
    scratch: Scratch,
    /// Of all but the ids.
    bytes: usize,
}

impl Buffer {
    pub fn len(&self) -> DocId {
        self.ids.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.ids.bytes()
    }

    pub fn add_document(&mut self, change: &Change, source: &Bytes, parsed: &ParsedDocument, schema: &Schema) {
        let doc = self.add_row(change);
        if let Some(routing) = &change.routing {
            self.bytes += routing.len();
            self.bytes += self.metadata(metadata::ROUTING, Options::TERMS).add_keyword(doc, routing.as_bytes());
        }
        self.bytes += source.len() + size_of::<(Option<Box<str>>, Bytes)>();
        self.stored.push((change.routing.as_deref().map(Into::into), source.clone()));
        for (id, value) in parsed.values() {
            let field = &schema.mapping.fields()[id.index()];
            if field.indexed || field.doc_values {
                let buffer = slot(&mut self.fields, id.index(), || Options::of(field));
                self.bytes += match value {
                    FieldValue::Number(number) => buffer.add_number(doc, number),
                    FieldValue::Keyword(term) => buffer.add_keyword(doc, term),
                    FieldValue::Text(text) => buffer.add_text(doc, text, schema.analyzer(field), &mut self.scratch),
                };
            }
        }
    }

    pub fn add_tombstone(&mut self, change: &Change, deleted_at_ms: u64) {
        let row = self.add_row(change);
        self.bytes += self.metadata(metadata::DELETED_AT, Options::NUMBERS).add_number(row, deleted_at_ms);
    }

    fn add_row(&mut self, Change { id, routing, stamp, .. }: &Change) -> DocId {
        let doc = self.len();
        self.ids.push(id.as_bytes());
        for (field, number) in [
            (metadata::VERSION, stamp.version),
            (metadata::SEQ_NO, stamp.seq_no.0),
            (metadata::PRIMARY_TERM, stamp.primary_term.0),
            (metadata::ROUTING_HASH, u64::from(routing_hash(routing.as_ref().unwrap_or(id)).cast_unsigned())),
        ] {
            self.bytes += self.metadata(field, Options::NUMBERS).add_number(doc, number);
        }
        doc
    }

    fn metadata(&mut self, field: FieldId, options: Options) -> &mut FieldBuffer {
        slot(&mut self.metadata, (u32::MAX - field.0) as usize, || options)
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
        for (id, field) in (0..).zip(&self.fields).chain((0..=u32::MAX).rev().zip(&self.metadata)) {
            if let Some(field) = field {
                field.write(&mut out, FieldId(id), self.len())?;
            }
        }
        Ok((Segment::new(out.finish()?)?, replaced))
    }
}

fn slot(
    slots: &mut Vec<Option<Box<FieldBuffer>>>,
    index: usize,
    options: impl FnOnce() -> Options,
) -> &mut FieldBuffer {
    if slots.len() <= index {
        slots.resize_with(index + 1, || None);
    }
    slots[index].get_or_insert_with(|| Box::new(FieldBuffer::new(options())))
}
