//! The n-grams of a word, for tokenizers and filters alike.

use std::ops::{Range, RangeInclusive};

use skerry_model::ApiError;

use crate::params::Params;
use crate::registry::Limits;
use crate::text::boundaries;

const SIZES: RangeInclusive<usize> = 1..=1024;

/// In characters.
#[derive(Clone, Copy)]
pub(crate) struct GramSizes {
    pub min: usize,
    pub max: usize,
    pub only_at_start: bool,
}

impl GramSizes {
    pub fn at_start(params: &Params) -> Result<Self, ApiError> {
        let (min, max) = (params.number("min_gram", 1, SIZES)?, params.number("max_gram", 2, SIZES)?);
        if min > max {
            return Err(params.error(format!("[min_gram] {min} must not be greater than [max_gram] {max}")));
        }
        Ok(Self { min, max, only_at_start: true })
    }

    pub fn anywhere(params: &Params, limits: &Limits) -> Result<Self, ApiError> {
        let sizes = Self { only_at_start: false, ..Self::at_start(params)? };
        let (difference, limit) = (sizes.max - sizes.min, limits.max_ngram_diff);
        if difference > limit {
            return Err(params.error(format!(
                "The difference between max_gram and min_gram must be less than or equal to: [{limit}] but was \
                 [{difference}]. This limit can be set by changing the [index.max_ngram_diff] index level setting."
            )));
        }
        Ok(sizes)
    }

    /// By start, and then by length.
    pub fn each(self, word: &str, mut visit: impl FnMut(Range<usize>)) {
        for start in boundaries(word).take(if self.only_at_start { 1 } else { usize::MAX }) {
            for length in boundaries(&word[start..]).take(self.max + 1).skip(self.min) {
                visit(start..start + length);
            }
        }
    }
}
