//! The limits that an index's settings put on what a search may ask for.

use skerry_dsl::{InnerHits, SearchRequest};
use skerry_model::ApiError;
use skerry_model::settings::IndexSettings;

use crate::illegal;

pub fn check_limits(request: &SearchRequest, settings: &IndexSettings) -> Result<(), ApiError> {
    let window = u64::from(request.from) + u64::from(request.size);
    if window > settings.max_result_window.into() {
        return Err(illegal(format!(
            "Result window is too large, from + size must be less than or equal to: [{}] but was [{window}]. Page \
             with [search_after] or a scroll of smaller batches, or change the [index.max_result_window] setting.",
            settings.max_result_window
        )));
    }
    for rescore in &request.rescore {
        check("rescore window", rescore.window_size.into(), settings, "index.max_rescore_window")?;
    }
    if let Some(slice) = &request.slice {
        check("number of slices", slice.max.into(), settings, "index.max_slices_per_scroll")?;
    }
    let mut inner_hits = request.collapse.iter().flat_map(|collapse| &collapse.inner_hits);
    inner_hits.try_for_each(|inner| check_inner_hits(inner, settings))
}

pub(crate) fn check_inner_hits(inner: &InnerHits, settings: &IndexSettings) -> Result<(), ApiError> {
    let window = u64::from(inner.from) + u64::from(inner.size);
    check("inner result window (from + size)", window, settings, "index.max_inner_result_window")
}

pub(crate) fn check(what: &str, found: u64, settings: &IndexSettings, setting: &str) -> Result<(), ApiError> {
    let limit = settings.limit(setting);
    if found <= limit.into() {
        return Ok(());
    }
    Err(illegal(format!(
        "The {what} is too large: it must be less than or equal to [{limit}] but was [{found}]. This limit can be set \
         by changing the [{setting}] index level setting."
    )))
}
