//! Turns text into the terms that Skerry indexes and searches.

mod standard;

use std::ops::Range;
use std::sync::Arc;

use skerry_model::MappingVersion;
use skerry_model::mapping::{AnalyzerName, Field, Mapping};
use skerry_model::settings::IndexSettings;

/// All that indexing and searching need to know of an index, as of one mapping version.
#[derive(Debug)]
pub struct Schema {
    pub version: MappingVersion,
    pub mapping: Arc<Mapping>,
    pub settings: Arc<IndexSettings>,
}

impl Schema {
    pub fn new(version: MappingVersion, mapping: Arc<Mapping>, settings: Arc<IndexSettings>) -> Self {
        Self { version, mapping, settings }
    }

    /// What a field's values are indexed with. For any type but text, that is [`Analyzer::Keyword`].
    pub fn analyzer(&self, field: &Field) -> &Analyzer {
        self.analyzer_named(field.analyzer)
    }

    /// What the text of a query on the field is analysed with.
    pub fn search_analyzer(&self, field: &Field) -> &Analyzer {
        self.analyzer_named(field.search_analyzer)
    }

    pub fn analyzer_named(&self, name: AnalyzerName) -> &Analyzer {
        match name {
            AnalyzerName::Standard => &Analyzer::Standard,
            AnalyzerName::Keyword => &Analyzer::Keyword,
        }
    }
}

#[derive(Debug)]
pub enum Analyzer {
    /// Unicode's word boundaries, in lower case, as Lucene's `StandardAnalyzer` has them.
    Standard,
    /// The whole text as one term.
    Keyword,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub text: &'a str,
    /// Counts from 0 in each text.
    pub position: u32,
    /// Where in the text the token came from, in bytes.
    pub offsets: Range<usize>,
}

/// Memory that analysis reuses from one text to the next.
#[derive(Debug, Default)]
pub struct Scratch {
    lowered: String,
}

impl Analyzer {
    /// Passes each token to `emit`, and returns how many positions the text took up. The next value of an array
    /// starts that many, plus the field's `position_increment_gap`, further on.
    pub fn analyze(&self, text: &str, scratch: &mut Scratch, mut emit: impl FnMut(Token<'_>)) -> u32 {
        match self {
            Self::Standard => standard::analyze(text, &mut scratch.lowered, emit),
            Self::Keyword => {
                emit(Token { text, position: 0, offsets: 0..text.len() });
                1
            }
        }
    }
}
