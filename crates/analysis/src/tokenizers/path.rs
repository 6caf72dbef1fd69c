//! A token for each ancestor of a path.

use skerry_model::ApiError;

use super::Split;
use crate::params::{ANY_COUNT, Params};
use crate::stream::Attributes;

pub(super) fn hierarchy(params: &Params) -> Result<Split, ApiError> {
    let delimiter = params.character("delimiter", '/')?;
    let replacement = params.character("replacement", delimiter)?;
    let skip = params.number("skip", 0, ANY_COUNT)?;
    let is_reversed = params.flag("reverse", false)?;
    Ok(Box::new(move |text, out| {
        // A delimiter starts a part, or ends it when the path is read from the right.
        let shift = if is_reversed { delimiter.len_utf8() } else { 0 };
        let cuts = text.match_indices(delimiter).map(|(at, _)| at + shift);
        let mut cuts: Vec<_> = [0].into_iter().chain(cuts).chain([text.len()]).collect();
        cuts.dedup();
        let Some(parts) = (cuts.len() - 1).checked_sub(skip) else { return };
        for part in 0..parts {
            let span = if is_reversed { cuts[part]..cuts[parts] } else { cuts[skip]..cuts[skip + part + 1] };
            let path = text[span.clone()].chars().map(|next| if next == delimiter { replacement } else { next });
            out.push_with(Attributes::word(span), |token| token.extend(path));
        }
    }))
}
