//! The ways in which documents fall into buckets.

mod auto_dates;
mod filters;
mod nested;
mod ranges;
mod sampler;
mod tuples;
mod values;

use std::cmp::Ordering;

use skerry_query::Doc;

pub use self::auto_dates::AutoDates;
pub use self::filters::{Everything, Extra, Filters, Missing};
pub use self::nested::{Children, Parents};
pub use self::ranges::Ranges;
pub use self::sampler::Sampler;
pub use self::tuples::{CompositePage, MultiTerms};
pub use self::values::ValueKeyer;
use super::block::{Block, Entries};
use crate::Result;
use crate::key::Key;

/// Within a shard, a key is a number. The defaults suit a single bucket.
pub trait Keyer {
    /// Replaces `out` with the distinct keys of each document.
    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()>;

    /// Keys with how many of a whole segment's documents have them, if its indexes can tell. A key may come again.
    fn count_whole(&self, _segment: usize) -> Option<Vec<(u64, u64)>> {
        None
    }

    /// Every key is below this, unless it is the greatest number.
    fn key_count(&self) -> u64 {
        1
    }

    /// What ascending, distinct keys mean outside the shard.
    fn decode(&self, keys: &[u64]) -> Result<Vec<Key>> {
        Ok(keys.iter().map(|&key| Key::Long(key as i64)).collect())
    }

    /// Compares keys as what they mean.
    fn compare(&self, a: u64, b: u64) -> Ordering {
        a.cmp(&b)
    }

    /// Every key that a document of the shard has, matching or not, in order.
    fn all_keys(&self) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }

    /// Whether it must see all the documents, in a pass of its own, before it can give any a key.
    fn needs_survey(&self) -> bool {
        false
    }

    fn survey(&mut self, _block: &Block) -> Result<()> {
        Ok(())
    }

    fn finish_survey(&mut self) {}

    /// Prepares to see the documents again.
    fn restart(&mut self) {}

    /// The document that goes into the bucket for each of the last keys, if that is not the one that came.
    fn moved_docs(&self) -> Option<&[Doc]> {
        None
    }

    fn auto_unit(&self, _owner: u32) -> usize {
        0
    }
}

/// Decodes keys that come in any order, and may repeat.
pub fn decode_any(keyer: &dyn Keyer, keys: impl Iterator<Item = u64>) -> Result<Vec<Key>> {
    let keys = Vec::from_iter(keys);
    if keys.is_sorted_by(|a, b| a < b) {
        return keyer.decode(&keys);
    }
    let mut distinct = keys.clone();
    distinct.sort_unstable();
    distinct.dedup();
    let decoded = keyer.decode(&distinct)?;
    Ok(keys.iter().map(|key| decoded[distinct.partition_point(|other| other < key)].clone()).collect())
}
