//! Runs an analyzer.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use crate::char_filters::{CharFilter, Rewritten};
use crate::filters::{self, Filter, Role, Shingles};
use crate::grams::GramSizes;
use crate::stream::Stream;
use crate::text::push_lower_case;
use crate::tokenizers::Tokenizer;
use crate::{OwnedToken, Token, standard};

/// The prefixes that a `search_as_you_type` field indexes.
const TYPED_PREFIXES: GramSizes = GramSizes { min: 1, max: 20, only_at_start: true };

/// What any step may make of a text, in bytes: so much, and so much more for each byte of the text.
const OUTPUT_ALLOWANCE: (usize, usize) = (256 << 20, 256);

/// The steps of an analyzer.
#[derive(Clone)]
pub(crate) struct Chain {
    pub char_filters: Vec<Arc<CharFilter>>,
    pub tokenizer: Arc<Tokenizer>,
    pub filters: Vec<Arc<Filter>>,
}

/// Memory that analysis reuses from one text to the next.
#[derive(Debug, Default)]
pub struct Scratch {
    lowered: String,
    tokens: Stream,
    spare: Stream,
}

impl Chain {
    pub fn new(tokenizer: Tokenizer) -> Self {
        Self { char_filters: Vec::new(), tokenizer: Arc::new(tokenizer), filters: Vec::new() }
    }

    pub fn then(mut self, filter: Filter) -> Self {
        self.filters.push(Arc::new(filter));
        self
    }

    /// The chain with only some of its token filters.
    pub fn filtered(&self, keeps: impl Fn(&Filter) -> bool) -> Self {
        Self { filters: self.filters.iter().filter(|filter| keeps(filter)).cloned().collect(), ..self.clone() }
    }

    /// The text after each character filter.
    pub fn rewrite(&self, text: &str, limit: usize) -> Vec<Rewritten> {
        let mut stages: Vec<Rewritten> = Vec::new();
        for filter in &self.char_filters {
            stages.push(filter.apply(stages.last().map_or(text, |stage| &stage.text), limit));
        }
        stages
    }

    pub fn run<'a>(&self, text: &str, scratch: &'a mut Scratch) -> &'a Stream {
        self.run_within(OUTPUT_ALLOWANCE.0 + OUTPUT_ALLOWANCE.1 * text.len(), text, scratch)
    }

    pub fn run_within<'a>(&self, limit: usize, text: &str, scratch: &'a mut Scratch) -> &'a Stream {
        let Scratch { tokens, spare, .. } = scratch;
        let stages = self.rewrite(text, limit);
        tokens.reset(limit, stages.iter().any(|stage| stage.has_overflowed));
        (self.tokenizer.split)(stages.last().map_or(text, |stage| &stage.text), tokens);
        for stage in stages.iter().rev() {
            tokens.map_offsets(|offset| stage.original_offset(offset));
        }
        for filter in &self.filters {
            filter.apply(text, tokens, spare);
            std::mem::swap(tokens, spare);
        }
        tokens
    }
}

#[derive(Clone)]
pub struct Analyzer(Arc<Parts>);

struct Parts {
    chain: Chain,
    /// The steps of the chain that work character by character.
    normalizer: Chain,
    route: Route,
}

/// The two commonest analyzers give their tokens straight from the text.
#[derive(Clone, Copy)]
enum Route {
    Standard,
    Keyword,
    Chain,
}

impl std::fmt::Debug for Analyzer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Chain { tokenizer, filters, .. } = self.chain();
        formatter.debug_list().entry(&tokenizer.name).entries(filters.iter().map(|filter| &filter.name)).finish()
    }
}

impl From<Chain> for Analyzer {
    fn from(chain: Chain) -> Self {
        Self::new(chain, Route::Chain)
    }
}

impl Analyzer {
    fn new(chain: Chain, route: Route) -> Self {
        let mut normalizer = chain.filtered(|filter| filter.role == Role::Normalizes);
        normalizer.tokenizer = Arc::new(Tokenizer::keyword());
        normalizer.char_filters.retain(|filter| filter.normalizes());
        Self(Arc::new(Parts { chain, normalizer, route }))
    }

    /// Unicode's word boundaries, in lower case, as Lucene's `StandardAnalyzer` has them.
    pub fn standard() -> &'static Self {
        static STANDARD: LazyLock<Analyzer> = LazyLock::new(|| {
            Analyzer::new(Chain::new(Tokenizer::standard()).then(Filter::normalizing(push_lower_case)), Route::Standard)
        });
        &STANDARD
    }

    /// The whole text as one term, unchanged.
    pub fn keyword() -> &'static Self {
        static KEYWORD: LazyLock<Analyzer> =
            LazyLock::new(|| Analyzer::new(Chain::new(Tokenizer::keyword()), Route::Keyword));
        &KEYWORD
    }

    pub(crate) fn chain(&self) -> &Chain {
        &self.0.chain
    }

    /// This normalizer, applied to each word.
    pub(crate) fn on_whitespace(&self) -> Self {
        Chain { tokenizer: Arc::new(Tokenizer::whitespace()), ..self.chain().clone() }.into()
    }

    /// This analyzer for a subfield of a `search_as_you_type` field.
    pub(crate) fn shingled(&self, size: usize, has_prefixes: bool) -> Self {
        let chain = self.chain().clone().then(Shingles::fixed(size, has_prefixes).filter());
        if has_prefixes { chain.then(filters::grams(TYPED_PREFIXES, true)) } else { chain }.into()
    }

    /// Passes each token to `emit`, and returns how many positions the text took up. The next value of an array
    /// starts that many, plus the field's `position_increment_gap`, further on.
    pub fn analyze(&self, text: &str, scratch: &mut Scratch, mut emit: impl FnMut(Token<'_>)) -> u32 {
        match self.0.route {
            Route::Standard => standard::analyze(text, &mut scratch.lowered, emit),
            Route::Keyword => {
                emit(Token { text, position: 0, offsets: 0..text.len() });
                1
            }
            Route::Chain => {
                let tokens = self.chain().run(text, scratch);
                for (position, text, token) in tokens.positioned() {
                    emit(Token { text, position, offsets: token.start..token.end });
                }
                tokens.positions()
            }
        }
    }

    /// The token graph of a query's text. Shingles and bigrams, which a query must not follow as paths, have length 1.
    pub fn tokens(&self, text: &str) -> Vec<OwnedToken> {
        let is_flat = self.chain().filters.iter().any(|filter| filter.role == Role::Overlaps);
        let mut scratch = Scratch::default();
        let tokens = self.chain().run(text, &mut scratch).positioned().map(|(position, text, token)| OwnedToken {
            text: text.to_owned(),
            position,
            position_increment: token.increment,
            position_length: if is_flat { 1 } else { token.length },
            offsets: token.start..token.end,
            kind: token.kind,
        });
        tokens.collect()
    }

    /// Applies only the steps that work character by character, and does not split. This is the whole work of a
    /// normalizer, and all that the text of a prefix, wildcard, fuzzy or range query gets.
    pub fn normalize<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let normalizer = &self.0.normalizer;
        if normalizer.filters.is_empty() && normalizer.char_filters.is_empty() {
            return text.into();
        }
        normalizer.run(text, &mut Scratch::default()).iter().next().map_or(text, |(first, _)| first).to_owned().into()
    }
}
