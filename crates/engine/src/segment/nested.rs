//! Which documents of a segment are nested, and in what.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use skerry_storage::Result;

use super::bits::Bits;
use super::{END, Level, Segment, metadata};

pub struct Nesting {
    pub roots: Arc<Bits>,
    /// By the full name of the nested object, for those that have been asked for.
    levels: Mutex<HashMap<String, Arc<Bits>>>,
}

impl Nesting {
    /// `None` if the segment has no nested documents.
    pub fn of(segment: &Segment) -> Result<Option<Self>> {
        Ok(segment.field(metadata::NESTED_PATH)?.map(|paths| {
            let mut words = Bits::all(segment.max_doc());
            paths.docs().iter().for_each(|doc| words[doc as usize / 64] &= !(1 << (doc % 64)));
            Self { roots: Arc::new(Bits::new(words)), levels: Mutex::default() }
        }))
    }
}

impl Segment {
    /// The documents of the nested object with this full name, or with `None` the roots.
    pub fn level(&self, path: Option<&str>) -> Result<Level> {
        let (Some(path), max_doc) = (path, self.max_doc()) else { return Ok(self.roots()) };
        let levels = self.nesting.as_ref().map(|nesting| &nesting.levels);
        if let Some(members) = levels.and_then(|levels| levels.lock().get(path).cloned()) {
            return Ok(Level { members: Some(members), max_doc });
        }
        let paths = self.field(metadata::NESTED_PATH)?;
        let term = paths.and_then(|paths| paths.term(path.as_bytes()));
        let docs = term.into_iter().flat_map(|term| {
            let mut postings = term.postings();
            std::iter::successors(Some(postings.doc()), move |_| Some(postings.advance())).take_while(|&doc| doc != END)
        });
        let members = Arc::new(Bits::of(docs, max_doc));
        if let Some(levels) = levels {
            levels.lock().insert(path.to_owned(), members.clone());
        }
        Ok(Level { members: Some(members), max_doc })
    }

    pub(crate) fn roots(&self) -> Level {
        Level { members: self.nesting.as_ref().map(|nesting| nesting.roots.clone()), max_doc: self.max_doc() }
    }
}
