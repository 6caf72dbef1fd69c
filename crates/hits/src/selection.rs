//! The documents that a search is about: its query's matches, less what its other options leave out.

use std::borrow::Cow;

use skerry_dsl::{Query, Slice};
use skerry_engine::{Column, Segment};
use skerry_model::ApiError;
use skerry_model::mapping::Field;
use skerry_query::columns::field_with_values;
use skerry_query::{Batch, Doc, DocAddress, Matches, NO_FLOOR, Plan, ShardContext, Window};
use xxhash_rust::xxh3::xxh3_64;

use crate::illegal;

/// What to select from one shard.
#[derive(Clone, Copy)]
pub struct Selection<'q> {
    pub query: &'q Query,
    pub min_score: Option<f32>,
    /// A part of this shard.
    pub slice: Option<&'q Slice>,
    /// The first document that is left out, with all that follow.
    pub end: Option<DocAddress>,
}

pub(crate) struct Selected<'a> {
    plan: Plan<'a>,
    shard: ShardContext<'a>,
    selection: Selection<'a>,
    slice_field: Option<Cow<'a, Field>>,
}

/// As [`Matches`], for one segment of a selection.
pub(crate) struct SelectedMatches<'a> {
    matches: Matches<'a>,
    segment: &'a Segment,
    floor: f32,
    slice: Option<&'a Slice>,
    /// Present if the slice goes by a field.
    slice_column: Option<Option<&'a Column>>,
    end: Doc,
}

impl<'q> Selection<'q> {
    pub(crate) fn plan(self, shard: &ShardContext<'q>, needs_scores: bool) -> Result<Selected<'q>, ApiError> {
        let slice_field = self.slice.and_then(|slice| slice.field.as_deref()).map(|name| {
            let field = field_with_values(&shard.schema.mapping, name, "slicing")?.filter(|it| it.kind.is_numeric());
            field.ok_or_else(|| illegal(format!("cannot slice on [{name}]: the index has no such number field")))
        });
        let plan = Plan::new(self.query, shard, needs_scores || self.min_score.is_some())?;
        Ok(Selected { plan, shard: *shard, selection: self, slice_field: slice_field.transpose()? })
    }

    /// Passes on every selected document, a batch of one segment's at a time. Unless it `needs_scores`, a segment that
    /// is selected whole may come as `None`.
    pub fn for_each(
        self,
        shard: &ShardContext<'q>,
        needs_scores: bool,
        mut each: impl FnMut(u32, Option<&Batch>),
    ) -> Result<(), ApiError> {
        let (selected, mut batch) = (self.plan(shard, needs_scores)?, Batch::default());
        for segment in 0..shard.snapshot.segments().len() {
            if !needs_scores && selected.whole_plan().is_some_and(|plan| plan.matches_whole(segment)) {
                each(segment as u32, None);
                continue;
            }
            let Some(mut matches) = selected.matches(segment)? else { continue };
            while matches.next(NO_FLOOR, &mut batch) {
                each(segment as u32, Some(&batch));
            }
        }
        Ok(())
    }

    /// The selected document that has `count` before it, if there are so many.
    pub fn nth(self, shard: &ShardContext<'q>, mut count: usize) -> Result<Option<DocAddress>, ApiError> {
        let (selected, mut batch) = (self.plan(shard, false)?, Batch::default());
        for segment in 0..shard.snapshot.segments().len() {
            let Some(mut matches) = selected.matches(segment)? else { continue };
            while matches.next(NO_FLOOR, &mut batch) {
                if let Some(&doc) = batch.docs.get(count) {
                    return Ok(Some(DocAddress { segment: segment as u32, doc }));
                }
                count -= batch.docs.len();
            }
        }
        Ok(None)
    }
}

impl<'a> Selected<'a> {
    /// The plan, if the selection is all that it matches, so that its ways of counting apply.
    pub fn whole_plan(&self) -> Option<&Plan<'a>> {
        let Selection { min_score, slice, end, .. } = self.selection;
        (min_score.is_none() && slice.is_none() && end.is_none()).then_some(&self.plan)
    }

    pub fn matches(&self, number: usize) -> Result<Option<SelectedMatches<'a>>, ApiError> {
        let Selection { min_score, slice, end, .. } = self.selection;
        let segment = &self.shard.snapshot.segments()[number];
        let end = match end {
            Some(end) if (end.segment as usize) < number => return Ok(None),
            Some(end) if end.segment as usize == number => end.doc,
            _ => Doc::MAX,
        };
        let slice_column = self.slice_field.as_deref().map(|field| segment.column(field)).transpose()?;
        let floor = min_score.map_or(NO_FLOOR, f32::next_down);
        Ok(self.plan.matches(number)?.map(|matches| SelectedMatches {
            matches,
            segment,
            floor,
            slice,
            slice_column,
            end,
        }))
    }
}

impl SelectedMatches<'_> {
    pub fn next(&mut self, floor: f32, out: &mut Batch) -> bool {
        while self.matches.next(floor.max(self.floor), out) && out.docs[0] < self.end {
            self.narrow(out);
            if !out.docs.is_empty() {
                return true;
            }
        }
        false
    }

    pub fn collect(&mut self, window: Window, out: &mut Batch) {
        self.matches.collect(window, self.floor, out);
        self.narrow(out);
    }

    fn narrow(&self, batch: &mut Batch) {
        if batch.docs.last().is_some_and(|&last| last >= self.end) {
            batch.retain(|doc, _| doc < self.end);
        }
        let Some(slice) = self.slice else { return };
        // A slice must not depend on where a document lies, since each scroll may hold another snapshot.
        let hash = |doc| match self.slice_column {
            Some(column) => xxh3_64(&column.and_then(|column| column.first(doc)).unwrap_or(0).to_le_bytes()),
            None => xxh3_64(self.segment.id(doc).unwrap_or_default().as_bytes()),
        };
        batch.retain(|doc, _| hash(doc) % u64::from(slice.max) == u64::from(slice.id));
    }
}
