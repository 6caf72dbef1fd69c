//! Filters that join neighbouring tokens.

use skerry_model::ApiError;

use super::{Filter, Role};
use crate::params::Params;
use crate::registry::Limits;
use crate::stream::{Attributes, Stream};

const MAX_SHINGLE_SIZE: usize = 64;

pub(crate) struct Shingles {
    min: usize,
    max: usize,
    has_unigrams: bool,
    has_unigrams_if_alone: bool,
    /// Whether the last words start shingles too, which fillers complete.
    pads_end: bool,
    separator: String,
    /// Stands for a word that was removed.
    filler: String,
}

impl Shingles {
    pub(super) fn parse(params: &Params, limits: &Limits) -> Result<Self, ApiError> {
        let min = params.number("min_shingle_size", 2, 2..=MAX_SHINGLE_SIZE)?;
        let max = params.number("max_shingle_size", 2, 2..=MAX_SHINGLE_SIZE)?;
        let has_unigrams = params.flag("output_unigrams", true)?;
        let spread =
            max.checked_sub(min).ok_or_else(|| params.error("[min_shingle_size] exceeds [max_shingle_size]"))?;
        let (difference, limit) = (spread + usize::from(has_unigrams), limits.max_shingle_diff);
        if difference > limit {
            return Err(params.error(format!(
                "The difference between max_shingle_size and min_shingle_size (and +1 if outputting unigrams) must be \
                 less than or equal to: [{limit}] but was [{difference}]. This limit can be set by changing the \
                 [index.max_shingle_diff] index level setting."
            )));
        }
        Ok(Self {
            min,
            max,
            has_unigrams,
            has_unigrams_if_alone: params.flag("output_unigrams_if_no_shingles", false)?,
            pads_end: false,
            separator: params.text("token_separator").unwrap_or(" ").to_owned(),
            filler: params.text("filler_token").unwrap_or("_").to_owned(),
        })
    }

    /// What the subfields of a `search_as_you_type` field use.
    pub fn fixed(size: usize, pads_end: bool) -> Self {
        let (separator, filler) = (" ".to_owned(), String::new());
        Self { min: size, max: size, has_unigrams: false, has_unigrams_if_alone: false, pads_end, separator, filler }
    }

    pub fn filter(self) -> Filter {
        Filter::whole(Role::Overlaps, move |source, tokens, out| self.apply(source, tokens, out))
    }

    fn apply(&self, source: &str, tokens: &Stream, out: &mut Stream) {
        let fillers =
            |count: u32, at| std::iter::repeat_n((None, Attributes::word(at..at)), (self.max - 1).min(count as usize));
        let mut slots = Vec::with_capacity(tokens.len());
        for (text, token) in tokens.iter() {
            slots.extend(fillers(token.increment.saturating_sub(1), token.start));
            slots.push((Some(text), token));
        }
        slots.extend(fillers(if self.pads_end { u32::MAX } else { tokens.hole }, source.len()));
        let has_unigrams = self.has_unigrams || (self.has_unigrams_if_alone && slots.len() < self.min);
        for (index, &(text, first)) in slots.iter().enumerate() {
            let mut increment = 1;
            if let Some(text) = text.filter(|_| has_unigrams) {
                out.push(text, Attributes { increment: std::mem::take(&mut increment), length: 1, ..first });
            }
            for window in (self.min..=self.max).map_while(|size| slots.get(index..index + size)) {
                if window.iter().all(|(text, _)| text.is_none()) {
                    continue;
                }
                let length = if has_unigrams { window.len() } else { window.len() - self.min + 1 } as u32;
                let end = window[window.len() - 1].1.end.max(first.start);
                let increment = std::mem::take(&mut increment);
                out.push_with(Attributes { increment, length, end, kind: "shingle", ..first }, |shingle| {
                    for (place, (word, _)) in window.iter().enumerate() {
                        shingle.extend([if place == 0 { "" } else { &self.separator }, word.unwrap_or(&self.filler)]);
                    }
                });
            }
        }
    }
}

/// Pairs each common word with its neighbours. In `query_mode`, a pair takes the place of its first word.
pub(super) fn common_grams(params: &Params) -> Result<Filter, ApiError> {
    params.required("common_words")?;
    let common = params.stop_words("common_words", "none", params.flag("ignore_case", false)?)?;
    let is_query = params.flag("query_mode", false)?;
    Ok(Filter::whole(Role::Overlaps, move |_, tokens, out| {
        let mut follows_pair = false;
        for (index, (text, token)) in tokens.iter().enumerate() {
            let next = (index + 1 < tokens.len()).then(|| tokens.get(index + 1));
            let partner = next.filter(|(next, _)| common.contains(text) || common.contains(next));
            if !(is_query && (partner.is_some() || follows_pair && next.is_none())) {
                out.push(text, token);
            }
            if let Some((second, Attributes { end, .. })) = partner {
                let (increment, length) = if is_query { (1, 1) } else { (0, 2) };
                let pair = Attributes { increment, length, end: end.max(token.start), kind: "gram", ..token };
                out.push_with(pair, |pair| pair.extend([text, "_", second]));
            }
            follows_pair = partner.is_some();
        }
    }))
}
