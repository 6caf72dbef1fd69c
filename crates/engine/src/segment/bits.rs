//! A set of a segment's documents, and the levels of nesting, which are such sets.

use std::ops::Range;
use std::sync::Arc;

use super::{DocId, END};

/// Bit `doc % 64` of word `doc / 64` is set if the document is a member.
pub struct Bits {
    pub words: Vec<u64>,
    pub count: u32,
}

impl Bits {
    pub fn new(words: Vec<u64>) -> Self {
        Self { count: words.iter().map(|word| word.count_ones()).sum(), words }
    }

    pub fn of(docs: impl Iterator<Item = DocId>, max_doc: DocId) -> Self {
        let mut words = vec![0; max_doc.div_ceil(64) as usize];
        docs.for_each(|doc| words[doc as usize / 64] |= 1 << (doc % 64));
        Self::new(words)
    }

    /// The words in which every document is set.
    pub fn all(max_doc: DocId) -> Vec<u64> {
        let mut words = vec![u64::MAX; max_doc as usize / 64];
        words.extend((!max_doc.is_multiple_of(64)).then(|| (1 << (max_doc % 64)) - 1));
        words
    }

    #[inline]
    pub fn contains(&self, doc: DocId) -> bool {
        self.words[doc as usize / 64] >> (doc % 64) & 1 == 1
    }

    #[inline]
    fn first_from(&self, doc: DocId) -> Option<DocId> {
        let mut index = doc as usize / 64;
        let mut word = self.words.get(index)? & u64::MAX << (doc % 64);
        while word == 0 {
            index += 1;
            word = *self.words.get(index)?;
        }
        Some(index as DocId * 64 + word.trailing_zeros())
    }

    #[inline]
    fn last_before(&self, doc: DocId) -> Option<DocId> {
        let mut index = doc as usize / 64;
        let mut word = self.words.get(index)? & !(u64::MAX << (doc % 64));
        while word == 0 {
            index = index.checked_sub(1)?;
            word = self.words[index];
        }
        Some(index as DocId * 64 + word.ilog2())
    }
}

/// The root documents of a segment, or those of one nested object, deleted ones included. Cheap to clone.
///
/// Each document comes just after all that is nested in it.
#[derive(Clone)]
pub struct Level {
    /// `None` if every document is a member.
    pub(super) members: Option<Arc<Bits>>,
    pub(super) max_doc: DocId,
}

impl Level {
    #[inline]
    pub fn contains(&self, doc: DocId) -> bool {
        self.members.as_ref().is_none_or(|members| members.contains(doc))
    }

    /// Bit `doc % 64` of word `doc / 64` is set for each member. `None` if all are.
    pub fn words(&self) -> Option<&[u64]> {
        self.members.as_ref().map(|members| &members.words[..])
    }

    /// The first member at or after a document, or [`END`]. For a document of a deeper level, that is its ancestor.
    #[inline]
    pub fn parent_of(&self, doc: DocId) -> DocId {
        match &self.members {
            Some(members) => members.first_from(doc).unwrap_or(END),
            None if doc < self.max_doc => doc,
            None => END,
        }
    }

    /// A run whose documents of deeper levels are exactly those nested in a member.
    #[inline]
    pub fn descendants(&self, parent: DocId) -> Range<DocId> {
        let Some(members) = &self.members else { return parent..parent };
        members.last_before(parent).map_or(0, |previous| previous + 1)..parent
    }

    /// The members within a run, in order.
    pub fn within(&self, docs: Range<DocId>) -> impl Iterator<Item = DocId> + use<'_> {
        docs.filter(|&doc| self.contains(doc))
    }
}
