//! Filters that put parts of a token at its position.

use skerry_model::ApiError;

use super::{Filter, Role};
use crate::grams::GramSizes;
use crate::params::{ANY_COUNT, POSITIVE, Params};
use crate::pattern::Pattern;
use crate::text::boundaries;

pub(crate) fn grams(sizes: GramSizes, preserves_original: bool) -> Filter {
    grams_from(sizes, preserves_original, false)
}

pub(super) fn edge_grams(params: &Params) -> Result<Filter, ApiError> {
    let from_end = match params.text("side") {
        None | Some("front") => false,
        Some("back") => true,
        Some(side) => return Err(params.error(format!("[side] must be front or back: [{side}]"))),
    };
    Ok(grams_from(GramSizes::at_start(params)?, params.flag("preserve_original", false)?, from_end))
}

fn grams_from(sizes: GramSizes, preserves_original: bool, from_end: bool) -> Filter {
    Filter::per_token(Role::Multiplies, move |text, token, out| {
        // Whatever comes out first takes up the token's increment.
        out.skip(token);
        if from_end {
            let reversed: String = text.chars().rev().collect();
            sizes.each(&reversed, |gram| out.push(&text[text.len() - gram.end..], token.stacked()));
        } else {
            sizes.each(text, |gram| out.push(&text[gram], token.stacked()));
        }
        if preserves_original && !(sizes.min..=sizes.max).contains(&text.chars().count()) {
            out.push(text, token.stacked());
        }
    })
}

pub(super) fn pattern_capture(params: &Params) -> Result<Filter, ApiError> {
    let patterns = params.rules("patterns")?;
    let patterns = patterns.iter().map(|source| Pattern::new(source, params)).collect::<Result<Vec<_>, _>>()?;
    let preserves_original = params.flag("preserve_original", true)?;
    Ok(Filter::per_token(Role::Multiplies, move |text, token, out| {
        let mut parts = Vec::new();
        for captures in patterns.iter().flat_map(|pattern| pattern.captures(text)) {
            parts.extend((1..captures.len()).filter_map(|group| Some(captures.get(group)?.range())));
        }
        parts.retain(|part| !(part.is_empty() || preserves_original && part.len() == text.len()));
        parts.sort_by_key(|part| part.start);
        out.skip(token);
        if preserves_original || parts.is_empty() {
            out.push(text, token.stacked());
        }
        parts.into_iter().for_each(|part| out.push(&text[part], token.stacked()));
    }))
}

pub(super) fn decompounder(params: &Params) -> Result<Filter, ApiError> {
    let dictionary = params.words("word_list", false)?;
    let min_word = params.number("min_word_size", 5, ANY_COUNT)?;
    let (min, max) = (params.number("min_subword_size", 2, POSITIVE)?, params.number("max_subword_size", 15, 1..=255)?);
    let only_longest = params.flag("only_longest_match", false)?;
    Ok(Filter::per_token(Role::Multiplies, move |text, token, out| {
        out.push(text, token);
        if text.chars().count() < min_word {
            return;
        }
        for rest in boundaries(text).map(|start| &text[start..]) {
            let parts = boundaries(rest).take(max + 1).skip(min).map(|end| &rest[..end]);
            let known = parts.filter(|part| dictionary.contains(part));
            let push = |part| out.push(part, token.stacked());
            if only_longest { known.last().into_iter().for_each(push) } else { known.for_each(push) }
        }
    }))
}
