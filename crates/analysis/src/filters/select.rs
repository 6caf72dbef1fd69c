//! Filters that choose among tokens.

use foldhash::HashSet;
use skerry_model::ApiError;

use super::{Filter, Role};
use crate::params::{ANY_COUNT, POSITIVE, Params};
use crate::pattern::Pattern;
use crate::stream::Attributes;
use crate::text::{Words, utf16_length};

/// Unless `removes_trailing`, a word at the very end stays: the user may not have finished typing it.
pub(crate) fn stop(words: Words, removes_trailing: bool) -> Filter {
    Filter::whole(Role::Plain, move |source, tokens, out| {
        for (text, token) in tokens.iter() {
            let is_spared = !removes_trailing && token.end == source.len();
            if words.contains(text) && !is_spared { out.skip(token) } else { out.push(text, token) }
        }
    })
}

pub(crate) fn keyword_marker(is_keyword: impl Fn(&str) -> bool + Send + Sync + 'static) -> Filter {
    Filter::per_token(Role::Stems, move |text, token, out| {
        out.push(text, Attributes { is_keyword: token.is_keyword || is_keyword(text), ..token });
    })
}

pub(super) fn marker(params: &Params) -> Result<Filter, ApiError> {
    let Some(pattern) = params.text("keywords_pattern") else {
        let words = params.words("keywords", params.flag("ignore_case", false)?)?;
        return Ok(keyword_marker(move |text| words.contains(text)));
    };
    if params.text("keywords").is_some() {
        return Err(params.error("cannot have both [keywords_pattern] and [keywords]"));
    }
    let pattern = Pattern::new(&format!("^(?:{pattern})$"), params)?;
    Ok(keyword_marker(move |text| pattern.matches(text).next().is_some()))
}

pub(super) fn length(params: &Params) -> Result<Filter, ApiError> {
    let min = params.number("min", 0, ANY_COUNT)?;
    let max = params.number("max", usize::MAX, min..=*ANY_COUNT.end())?;
    Ok(Filter::keeping(move |text, _| (min..=max).contains(&utf16_length(text))))
}

pub(super) fn limit(params: &Params) -> Result<Filter, ApiError> {
    let count = params.number("max_token_count", 1, POSITIVE)?;
    Ok(Filter::whole(Role::Plain, move |_, tokens, out| {
        tokens.iter().take(count).for_each(|(text, token)| out.push(text, token));
    }))
}

pub(super) fn keep(params: &Params) -> Result<Filter, ApiError> {
    let words = params.words("keep_words", params.flag("keep_words_case", false)?)?;
    Ok(Filter::keeping(move |text, _| words.contains(text)))
}

pub(super) fn keep_types(params: &Params) -> Result<Filter, ApiError> {
    let kinds = params.words("types", false)?;
    let includes = match params.text("mode").unwrap_or("include").to_ascii_lowercase().as_str() {
        "include" => true,
        "exclude" => false,
        mode => return Err(params.error(format!("[mode] must be include or exclude: [{mode}]"))),
    };
    Ok(Filter::keeping(move |_, token| kinds.contains(token.kind) == includes))
}

pub(super) fn unique(only_on_same_position: bool) -> Filter {
    Filter::whole(Role::Plain, move |_, tokens, out| {
        let mut seen = HashSet::default();
        for (text, token) in tokens.iter() {
            if only_on_same_position && token.increment > 0 {
                seen.clear();
            }
            if seen.insert(text) {
                out.push(text, token);
            }
        }
    })
}

/// One token, of all the distinct ones in order.
pub(super) fn fingerprint(params: &Params) -> Result<Filter, ApiError> {
    let separator = params.character("separator", ' ')?.to_string();
    let max_size = params.number("max_output_size", 255, ANY_COUNT)?;
    Ok(Filter::whole(Role::Plain, move |source, tokens, out| {
        let mut words: Vec<_> = tokens.iter().map(|(text, _)| text).collect();
        words.sort_unstable_by(|left, right| left.encode_utf16().cmp(right.encode_utf16()));
        words.dedup();
        let joined = words.join(&separator);
        if tokens.len() > 0 && utf16_length(&joined) <= max_size {
            out.push(&joined, Attributes { kind: "fingerprint", ..Attributes::word(0..source.len()) });
        }
    }))
}
