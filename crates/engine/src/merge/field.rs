//! Merges one field of several segments.

use std::ops::Bound;

use skerry_model::mapping::FieldId;
use skerry_storage::Result;

use super::Input;
use crate::segment::{ColumnRows, DocId, END, FieldReader, FieldWriter, SectionWriter, Term, TermCursor, TermsWriter};

/// An input that has the field.
struct Source<'a> {
    input: &'a Input<'a>,
    field: &'a FieldReader,
    /// The new ordinal of each of its terms, once they are merged, if it has a column of them.
    ordinals: Vec<u32>,
}

pub fn merge(
    inputs: &[Input],
    id: FieldId,
    max_doc: DocId,
    out: &mut SectionWriter,
    check_cancelled: impl Fn() -> Result<()>,
) -> Result<()> {
    let mut sources = Vec::new();
    for input in inputs {
        sources.extend(input.segment.field(id)?.map(|field| Source { input, field, ordinals: Vec::new() }));
    }
    let mut docs = Vec::new();
    for Source { input, field, .. } in &sources {
        field.docs().iter().for_each(|doc| docs.extend(input.new_doc(doc)));
    }
    if docs.is_empty() {
        return Ok(());
    }
    let mut writer = FieldWriter::new(out, id, max_doc, &docs, merge_norms(&sources))?;
    if let Some(options) = sources.iter().map(|source| source.field.index_options()).min().flatten() {
        writer.write_terms(options, |terms| merge_terms(&mut sources, terms, check_cancelled))?;
    }
    merge_columns(&sources).map_or(Ok(()), |rows| writer.write_column(&rows))
}

/// `None` if any source lacks norms, since a mapping can turn them off but never on.
fn merge_norms(sources: &[Source]) -> Option<Vec<u8>> {
    let mut merged = Vec::new();
    for Source { input, field, .. } in sources {
        let norms = field.norms()?;
        field.docs().iter().filter(|&doc| input.segment.is_kept(doc)).for_each(|doc| merged.push(norms.get(doc)));
    }
    Some(merged)
}

fn merge_terms(
    sources: &mut [Source],
    writer: &mut TermsWriter,
    check_cancelled: impl Fn() -> Result<()>,
) -> Result<()> {
    let mut cursors =
        Vec::from_iter(sources.iter().map(|source| source.field.terms(Bound::Unbounded, Bound::Unbounded)));
    // The sources that have terms left, and the term that each is at. The least is last, and then the earliest source.
    let mut queue: Vec<(usize, Term)> = Vec::with_capacity(cursors.len());
    (0..cursors.len()).for_each(|index| advance(&mut cursors, index, &mut queue));
    let (mut least, mut deltas, mut ordinal) = (Vec::new(), Vec::new(), 0);
    while let Some((first, term)) = queue.pop() {
        check_cancelled()?;
        least.push((first, term));
        least.extend(std::iter::from_fn(|| queue.pop_if(|(index, _)| cursors[*index].key() == cursors[first].key())));
        least.iter().for_each(|&(index, term)| copy_postings(term, sources[index].input, &mut deltas, writer));
        let is_kept = writer.finish_term(cursors[first].key())?;
        for (index, _) in least.drain(..) {
            if sources[index].field.column().is_some() {
                sources[index].ordinals.push(ordinal);
            }
            advance(&mut cursors, index, &mut queue);
        }
        ordinal += u32::from(is_kept);
    }
    Ok(())
}

/// Moves one cursor on, and gives it its place in the queue.
fn advance<'a>(cursors: &mut [TermCursor<'a>], index: usize, queue: &mut Vec<(usize, Term<'a>)>) {
    if let Some(term) = cursors[index].advance() {
        let place = queue.partition_point(|&(other, _)| (cursors[other].key(), other) > (cursors[index].key(), index));
        queue.insert(place, (index, term));
    }
}

fn copy_postings(term: Term, input: &Input, deltas: &mut Vec<u32>, writer: &mut TermsWriter) {
    let mut postings = term.postings();
    while postings.doc() != END {
        postings.position_deltas(postings.docs().len(), deltas);
        let (docs, freqs) = postings.docs_and_freqs();
        if !input.has_deletes() {
            docs.iter().zip(freqs).for_each(|(&doc, &freq)| writer.add_doc(input.base + doc, freq));
            writer.add_position_deltas(deltas);
            postings.next_block();
            continue;
        }
        // The positions from `start` to `end` belong to a run of live documents.
        let (mut start, mut end) = (0, 0);
        for (&doc, &freq) in docs.iter().zip(freqs) {
            match input.new_doc(doc) {
                Some(doc) => writer.add_doc(doc, freq),
                None => {
                    writer.add_position_deltas(deltas.get(start..end).unwrap_or_default());
                    start = end + freq as usize;
                }
            }
            end += freq as usize;
        }
        writer.add_position_deltas(deltas.get(start..end).unwrap_or_default());
        postings.next_block();
    }
}

fn merge_columns(sources: &[Source]) -> Option<ColumnRows> {
    let (mut rows, mut values) = (ColumnRows::default(), Vec::new());
    for Source { input, field, ordinals } in sources {
        let column = field.column()?;
        values.resize(column.values().num_vals() as usize, 0);
        column.values().get_range(0, &mut values);
        if field.index_options().is_some() {
            values.iter_mut().for_each(|ordinal| *ordinal = ordinals[*ordinal as usize].into());
        }
        if !column.is_multi_valued() && !input.has_deletes() {
            rows.push_each(values.iter().copied());
            continue;
        }
        let (mut rank, mut start) = (0, 0);
        field.docs().iter().for_each(|doc| {
            rank += 1;
            let end = column.first_row(rank) as usize;
            if input.segment.is_kept(doc) {
                rows.push(values[start..end].iter().copied());
            }
            start = end;
        });
    }
    Some(rows)
}
