//! Reads fields by document, as sorts and aggregations do.

use std::borrow::Cow;

use skerry_engine::ColumnValues;
use skerry_model::mapping::{Field, FieldKind, Mapping};
use skerry_model::{ApiError, ErrorKind};

use crate::scorer::{Doc, Window};

/// Replaces `out` with the values of strictly ascending documents, from a column that has one for each.
pub fn read_dense(values: &dyn ColumnValues, docs: &[Doc], out: &mut Vec<u64>) {
    out.resize(docs.len(), 0);
    match Window::filled_by(docs) {
        Some(window) => values.get_range(window.start.into(), out),
        None => values.get_vals(docs, out),
    }
}

/// Finds a field to sort or aggregate on, which is the `purpose`. `None` if the index lacks it.
pub fn field_with_values<'a>(
    mapping: &'a Mapping,
    path: &str,
    purpose: &str,
) -> Result<Option<Cow<'a, Field>>, ApiError> {
    let refuse = |reason: String| Err(ErrorKind::IllegalArgument.because(reason));
    match mapping.resolve(path) {
        None if is_metadata(path) => refuse(format!("Skerry does not support {purpose} on [{path}]")),
        Some(field) if field.kind == FieldKind::Text && !field.doc_values => {
            let multi_fields = field.multi_fields.iter().map(|id| &mapping.fields()[id.index()]);
            let advice = match multi_fields.into_iter().find(|other| other.doc_values) {
                Some(other) => format!("Use [{}] instead", other.path),
                None => "Give it a multi-field of type keyword, and use that".to_owned(),
            };
            refuse(format!("[{path}] is a text field, which keeps no values by document for {purpose}. {advice}"))
        }
        Some(field) if !field.doc_values => refuse(format!("[{path}] has [doc_values] off, and {purpose} needs them")),
        field => Ok(field),
    }
}

pub fn is_metadata(path: &str) -> bool {
    let names =
        ["_id", "_index", "_routing", "_source", "_version", "_seq_no", "_primary_term", "_field_names", "_ignored"];
    names.contains(&path)
}

/// The type that a request says to assume, under `parameter`, for a field that an index lacks.
pub fn assumed_kind(parameter: &str, name: &str) -> Result<FieldKind, ApiError> {
    let wanted = if name == "string" { "keyword" } else { name };
    FieldKind::of_type(wanted).map(|(_, kind)| kind).ok_or_else(|| {
        ErrorKind::IllegalArgument.because(format!("Skerry does not support [{name}] as the [{parameter}]"))
    })
}
