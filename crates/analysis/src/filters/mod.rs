//! Token filters change, add and remove tokens.

mod cjk;
mod delimiter;
mod expand;
mod flatten;
mod fold;
mod select;
mod shingle;
mod synonym;

use skerry_model::ApiError;

pub(crate) use expand::grams;
pub(crate) use select::{keyword_marker, stop};
pub(crate) use shingle::Shingles;

use crate::analyzer::Chain;
use crate::grams::GramSizes;
use crate::params::{POSITIVE, Params};
use crate::pattern::Replacer;
use crate::registry::Limits;
use crate::stem;
use crate::stream::{Attributes, Stream};
use crate::text::{first_characters, is_whitespace};

/// Takes the original text, the tokens so far, and an empty stream to fill.
type Run = Box<dyn Fn(&str, &Stream, &mut Stream) + Send + Sync>;

pub(crate) struct Filter {
    pub name: String,
    pub role: Role,
    run: Run,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// Works character by character, so a normalizer may use it.
    Normalizes,
    /// Sets or heeds the keyword mark.
    Stems,
    /// Makes many tokens of one.
    Multiplies,
    /// Makes tokens that span their neighbours, which a query must not take for alternative paths.
    Overlaps,
    Synonyms,
}

impl Filter {
    /// `before` is the analyzer up to this filter, with which synonyms are read.
    pub fn new(params: &Params, limits: &Limits, before: &Chain) -> Result<Self, ApiError> {
        let filter = match params.kind()? {
            "lowercase" => fold::lower_case(params)?,
            "uppercase" => Self::normalizing(fold::upper_case),
            "asciifolding" => fold::ascii(params.flag("preserve_original", false)?),
            "decimal_digit" => Self::normalizing(fold::digits),
            "german_normalization" => Self::normalizing(fold::german),
            "arabic_normalization" => Self::normalizing(fold::arabic),
            "elision" => fold::elision(params)?,
            "cjk_width" => Self::normalizing(cjk::fold_width),
            "trim" => Self::normalizing(|text, out| *out += text.trim_matches(is_whitespace)),
            "pattern_replace" => pattern_replace(params)?,
            "reverse" => Self::rewriting(|text, out| out.extend(text.chars().rev())),
            "apostrophe" => Self::rewriting(|text, out| out.extend(text.split(['\'', '’']).next())),
            "classic" => Self::per_token(Role::Plain, classic),
            "truncate" => {
                let length = params.number("length", 10, POSITIVE)?;
                Self::rewriting(move |text, out| *out += first_characters(text, length))
            }
            "porter_stem" => stem::filter("porter", params)?,
            "stemmer" => stem::filter(params.text("language").or(params.text("name")).unwrap_or("porter"), params)?,
            "snowball" => stem::snowball(params.text("language").or(params.text("name")).unwrap_or("english"), params)?,
            "stemmer_override" => stem::overrides(params)?,
            "keyword_marker" => select::marker(params)?,
            "keyword_repeat" => Self::per_token(Role::Stems, |text, token, out| {
                out.push(text, Attributes { is_keyword: true, ..token });
                out.push(text, Attributes { is_keyword: false, ..token.stacked() });
            }),
            "stop" => {
                let words = params.stop_words("stopwords", "english", params.flag("ignore_case", false)?)?;
                stop(words, params.flag("remove_trailing", true)?)
            }
            "length" => select::length(params)?,
            "limit" => select::limit(params)?,
            "keep" => select::keep(params)?,
            "keep_types" => select::keep_types(params)?,
            "unique" => select::unique(params.flag("only_on_same_position", false)?),
            "remove_duplicates" => select::unique(true),
            "fingerprint" => select::fingerprint(params)?,
            "ngram" | "nGram" => grams(GramSizes::anywhere(params, limits)?, params.flag("preserve_original", false)?),
            "edge_ngram" | "edgeNGram" => expand::edge_grams(params)?,
            "pattern_capture" => expand::pattern_capture(params)?,
            "dictionary_decompounder" => expand::decompounder(params)?,
            "shingle" => Shingles::parse(params, limits)?.filter(),
            "common_grams" => shingle::common_grams(params)?,
            "cjk_bigram" => cjk::bigrams(params)?,
            "word_delimiter" => delimiter::filter(params, false)?,
            "word_delimiter_graph" => delimiter::filter(params, true)?,
            "synonym" => synonym::filter(params, before, false)?,
            "synonym_graph" => synonym::filter(params, before, true)?,
            "flatten_graph" => Self::whole(Role::Plain, |_, tokens, out| flatten::flatten(tokens, out)),
            kind => return Err(params.error(format!("Skerry has no filter [{kind}]"))),
        };
        Ok(Self { name: params.name.clone(), ..filter })
    }

    pub fn apply(&self, source: &str, tokens: &Stream, out: &mut Stream) {
        out.reset(tokens.limit, tokens.has_overflowed);
        (self.run)(source, tokens, out);
        if self.role != Role::Overlaps {
            out.hole = out.hole.saturating_add(tokens.hole);
        }
    }

    fn whole(role: Role, run: impl Fn(&str, &Stream, &mut Stream) + Send + Sync + 'static) -> Self {
        Self { name: String::new(), role, run: Box::new(run) }
    }

    pub fn per_token(role: Role, run: impl Fn(&str, Attributes, &mut Stream) + Send + Sync + 'static) -> Self {
        Self::whole(role, move |_, tokens, out| tokens.iter().for_each(|(text, token)| run(text, token, out)))
    }

    /// `write` appends a token's new text.
    fn rewriting(write: impl Fn(&str, &mut String) + Send + Sync + 'static) -> Self {
        Self::per_token(Role::Plain, move |text, token, out| out.push_with(token, |new| write(text, new)))
    }

    pub fn normalizing(write: impl Fn(&str, &mut String) + Send + Sync + 'static) -> Self {
        Self { role: Role::Normalizes, ..Self::rewriting(write) }
    }

    /// The tokens that fail the test leave holes.
    fn keeping(keeps: impl Fn(&str, Attributes) -> bool + Send + Sync + 'static) -> Self {
        Self::per_token(Role::Plain, move |text, token, out| match keeps(text, token) {
            true => out.push(text, token),
            false => out.skip(token),
        })
    }
}

fn pattern_replace(params: &Params) -> Result<Filter, ApiError> {
    let replacer = Replacer::new(params)?;
    let count = if params.flag("all", true)? { usize::MAX } else { 1 };
    Ok(Filter::normalizing(move |text, out| {
        let mut from = 0;
        for (span, replacement) in replacer.replacements(text).take(count) {
            out.extend([&text[from..span.start], &replacement]);
            from = span.end;
        }
        *out += &text[from..];
    }))
}

/// Tidies what the classic tokenizer found.
fn classic(text: &str, token: Attributes, out: &mut Stream) {
    match token.kind {
        "<APOSTROPHE>" => out.push(text.strip_suffix("'s").or(text.strip_suffix("'S")).unwrap_or(text), token),
        "<ACRONYM>" => out.push_with(token, |new| new.extend(text.split('.'))),
        _ => out.push(text, token),
    }
}
