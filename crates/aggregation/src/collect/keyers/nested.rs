//! Buckets that hold other documents than those that came: their nested objects, or what they are nested in.

use skerry_engine::END;
use skerry_query::Doc;

use super::Keyer;
use crate::collect::Context;
use crate::collect::block::{Block, Entries};
use crate::{Result, invalid};

pub struct Children<'a> {
    context: Context<'a>,
    /// Absent if the documents that come have no nested objects at the path.
    path: Option<&'a str>,
    docs: Vec<Doc>,
}

impl<'a> Children<'a> {
    pub fn new(path: &'a str, context: Context<'a>) -> Self {
        let is_below = context.path.is_none_or(|outer| is_within(path, outer));
        let path = (is_below && context.shard.schema.mapping.is_nested(path)).then_some(path);
        Self { context, path, docs: Vec::new() }
    }
}

fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'))
}

impl Keyer for Children<'_> {
    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        out.clear();
        self.docs.clear();
        if self.path.is_none() {
            return Ok(());
        }
        let segment = &self.context.shard.snapshot.segments()[block.segment];
        let (parents, children) = (segment.level(self.context.path)?, segment.level(self.path)?);
        let mut start = 0;
        for copies in block.docs.chunk_by(|a, b| a == b) {
            for child in children.within(parents.descendants(copies[0])) {
                (start..start + copies.len()).for_each(|place| out.push(place, 0));
                self.docs.resize(out.values.len(), child);
                self.context.afford_entries(out.values.len())?;
            }
            start += copies.len();
        }
        Ok(())
    }

    fn moved_docs(&self) -> Option<&[Doc]> {
        Some(&self.docs)
    }
}

pub struct Parents<'a> {
    context: Context<'a>,
    path: Option<&'a str>,
    is_mapped: bool,
    /// By owner: the segment and document that it last got, since several children lead to one parent.
    last: Vec<(u32, Doc)>,
    docs: Vec<Doc>,
}

impl<'a> Parents<'a> {
    pub fn new(path: Option<&'a str>, context: Context<'a>) -> Result<Self> {
        let is_mapped = path.is_none_or(|path| context.shard.schema.mapping.is_nested(path));
        match path {
            Some(path) if is_mapped && !context.path.is_some_and(|inner| inner == path || is_within(inner, path)) => {
                Err(invalid(format!("[reverse_nested] can only go back out, and [{path}] is not around the documents")))
            }
            _ => Ok(Self { context, path, is_mapped, last: Vec::new(), docs: Vec::new() }),
        }
    }
}

impl Keyer for Parents<'_> {
    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        out.clear();
        self.docs.clear();
        if !self.is_mapped {
            return Ok(());
        }
        let parents = self.context.shard.snapshot.segments()[block.segment].level(self.path)?;
        self.context.grow(&mut self.last, block.owners.end(), || (0, END))?;
        for (place, &doc) in block.docs.iter().enumerate() {
            let parent = (block.segment as u32, parents.parent_of(doc));
            if std::mem::replace(&mut self.last[block.owners.at(place) as usize], parent) != parent {
                out.push(place, 0);
                self.docs.push(parent.1);
            }
        }
        Ok(())
    }

    fn restart(&mut self) {
        self.last.fill((0, END));
    }

    fn moved_docs(&self) -> Option<&[Doc]> {
        Some(&self.docs)
    }
}
