//! The terms of one segment that a key's ordinals stand for.

use std::ops::{Bound, Range};
use std::sync::Arc;

use skerry_engine::{FieldReader, Segment, metadata};
use skerry_model::ApiError;
use skerry_query::{Doc, ShardContext};

pub(super) enum Dictionary<'a> {
    Empty,
    Only(&'a str),
    Field(&'a FieldReader),
    Ids(&'a Segment, Arc<IdOrder>),
}

/// A segment's ids as a keyword field would have them. It is made when a search first sorts by `_id`.
pub(super) struct IdOrder {
    by_id: Vec<Doc>,
    pub ordinals: Vec<u32>,
}

impl IdOrder {
    pub fn of(shard: &ShardContext, segment: usize) -> Result<Arc<Self>, ApiError> {
        let build = || shard.snapshot.segments().iter().map(Self::build).collect::<Result<Vec<_>, _>>();
        Ok(shard.snapshot.derived(metadata::ROUTING_HASH, build)?[segment].clone())
    }

    fn build(segment: &Segment) -> Result<Arc<Self>, ApiError> {
        let live = (0..segment.max_doc()).filter(|&doc| segment.is_alive(doc));
        let mut ids = live.map(|doc| segment.id(doc).map(|id| (id, doc))).collect::<Result<Vec<_>, _>>()?;
        ids.sort_unstable();
        let mut ordinals = vec![0; segment.max_doc() as usize];
        ids.iter().zip(0..).for_each(|(&(_, doc), ordinal)| ordinals[doc as usize] = ordinal);
        Ok(Arc::new(Self { by_id: ids.into_iter().map(|(_, doc)| doc).collect(), ordinals }))
    }
}

impl Dictionary<'_> {
    /// The term's ordinal. If it is absent the range is empty, and starts where it would be.
    pub fn locate(&self, term: &[u8]) -> Range<u64> {
        match self {
            Self::Empty => 0..0,
            Self::Only(only) => u64::from(only.as_bytes() < term)..u64::from(only.as_bytes() <= term),
            Self::Field(reader) => reader.ordinals(Bound::Included(term), Bound::Included(term)),
            Self::Ids(segment, order) => {
                let id = |doc: &Doc| segment.id(*doc).unwrap_or_default().as_bytes();
                let start = order.by_id.partition_point(|doc| id(doc) < term);
                start as u64..start as u64 + u64::from(order.by_id.get(start).is_some_and(|doc| id(doc) == term))
            }
        }
    }

    pub fn term(&self, ordinal: u64) -> Result<Vec<u8>, ApiError> {
        Ok(match self {
            Self::Empty => Vec::new(),
            Self::Only(only) => only.as_bytes().to_vec(),
            Self::Field(reader) => reader.term_of_ordinal(ordinal)?,
            Self::Ids(segment, order) => segment.id(order.by_id[ordinal as usize])?.into(),
        })
    }
}
