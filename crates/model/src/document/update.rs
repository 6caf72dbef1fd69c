//! Merges the partial document of an `_update` into a source.

use bytes::Bytes;

use super::as_document_error;
use crate::ApiError;
use crate::source::{Members, Tree};

/// Objects are merged, and anything else is replaced. `None` if the update changes nothing.
pub fn merge_source(current: &[u8], partial: &[u8]) -> Result<Option<Bytes>, ApiError> {
    let mut merged = Tree::parse_object(current).map_err(as_document_error)?;
    if !merge(&mut merged, Tree::parse_object(partial).map_err(as_document_error)?) {
        return Ok(None);
    }
    let mut source = Vec::with_capacity(current.len() + partial.len());
    Tree::Object(merged).write(&mut source);
    Ok(Some(source.into()))
}

/// Returns whether anything changed.
fn merge<'a>(target: &mut Members<'a>, changes: Members<'a>) -> bool {
    let mut is_changed = false;
    for (key, new) in changes {
        match (target.get_mut(&key), new) {
            (Some(Tree::Object(old)), Tree::Object(new)) => is_changed |= merge(old, new),
            (Some(old), new) if *old == new => {}
            (_, new) => {
                target.insert(key, new);
                is_changed = true;
            }
        }
    }
    is_changed
}
