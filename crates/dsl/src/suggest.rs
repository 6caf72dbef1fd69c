//! Suggesters as they are requested.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::params::{Param, malformed, required, unsupported};
use skerry_model::{ApiError, ErrorKind};

/// How many suggestions one word or prefix may get.
const MAX_SUGGESTIONS: u32 = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suggester {
    pub name: String,
    pub text: String,
    pub field: String,
    pub analyzer: Option<String>,
    pub size: u32,
    pub shard_size: Option<u32>,
    pub kind: SuggesterKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SuggesterKind {
    Term(TermSuggester),
    Completion(CompletionSuggester),
}

/// Corrects each word to those of a field that are a few edits away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TermSuggester {
    pub mode: SuggestMode,
    pub sorts_by_frequency: bool,
    pub distance: StringDistance,
    /// The least score.
    pub accuracy: f32,
    pub max_edits: u8,
    /// How many candidates are scored for each suggestion.
    pub max_inspections: u32,
    pub prefix_length: u32,
    pub min_word_length: u32,
    /// These two are numbers of documents, or shares of all if below 1.
    pub min_doc_freq: f32,
    pub max_term_freq: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SuggestMode {
    Missing,
    Popular,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StringDistance {
    Internal,
    DamerauLevenshtein,
    Levenshtein,
    JaroWinkler,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CompletionSuggester {
    /// The text is a regular expression for the start of an input.
    pub is_regex: bool,
    pub fuzzy: Option<FuzzyCompletion>,
    pub skip_duplicates: bool,
    pub contexts: Vec<ContextQuery>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FuzzyCompletion {
    pub max_edits: u8,
    pub transpositions: bool,
    pub min_length: u32,
    pub prefix_length: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContextQuery {
    pub name: String,
    /// A category or a place.
    pub value: Value,
    pub boost: f32,
    pub is_prefix: bool,
    /// A geohash's length, or a distance.
    pub precision: Option<Value>,
    pub neighbours: Vec<Value>,
}

impl Suggester {
    pub(crate) fn parse_all(body: Param) -> Result<Vec<Self>, ApiError> {
        let shared_text =
            body.members_of("suggest")?.find(|param| param.name == "text").map(Param::text).transpose()?;
        let named = body.members_of("suggest")?.filter(|param| param.name != "text");
        named.map(|named| Self::parse(named, shared_text.clone())).collect()
    }

    fn parse(named: Param, mut text: Option<String>) -> Result<Self, ApiError> {
        let (mut body, mut is_regex) = (None, false);
        for param in named.members_of("suggest")? {
            match param.name {
                "text" | "prefix" | "regex" => (text, is_regex) = (Some(param.text()?), param.name == "regex"),
                "term" | "completion" => body = Some(param),
                "phrase" => return Err(unsupported("the [phrase] suggester")),
                _ => return Err(param.refuse("")),
            }
        }
        let body = body.ok_or_else(|| malformed(format!("suggestion [{}] names no suggester", named.name)))?;
        let mut kind = match body.name {
            "term" => SuggesterKind::Term(TermSuggester::default()),
            _ => SuggesterKind::Completion(CompletionSuggester { is_regex, ..CompletionSuggester::default() }),
        };
        let (mut field, mut analyzer, mut size, mut shard_size) = (None, None, 5, None);
        for param in body.members_of(body.name)? {
            match (param.name, &mut kind) {
                ("field", _) => field = Some(param.text()?),
                ("analyzer", _) => analyzer = Some(param.text()?),
                ("size", _) => size = count_within(param, 1, MAX_SUGGESTIONS)?,
                ("shard_size", _) => shard_size = Some(count_within(param, 1, MAX_SUGGESTIONS)?),
                (_, SuggesterKind::Term(term)) => term.set(param)?,
                (_, SuggesterKind::Completion(completion)) => completion.set(param)?,
            }
        }
        let text = text.ok_or_else(|| ErrorKind::IllegalArgument.because("The required text option is missing"))?;
        let field = required(field, body.name, "field")?;
        Ok(Self { name: named.name.to_owned(), text, field, analyzer, size, shard_size, kind })
    }
}

impl Default for TermSuggester {
    fn default() -> Self {
        Self {
            mode: SuggestMode::Missing,
            sorts_by_frequency: false,
            distance: StringDistance::Internal,
            accuracy: 0.5,
            max_edits: 2,
            max_inspections: 5,
            prefix_length: 1,
            min_word_length: 4,
            min_doc_freq: 0.0,
            max_term_freq: 0.01,
        }
    }
}

impl TermSuggester {
    fn set(&mut self, param: Param) -> Result<(), ApiError> {
        use {StringDistance::*, SuggestMode::*};
        match param.name {
            "suggest_mode" => {
                self.mode = param.choice(&[("missing", Missing), ("popular", Popular), ("always", Always)])?
            }
            "sort" => self.sorts_by_frequency = param.choice(&[("score", false), ("frequency", true)])?,
            "string_distance" => {
                self.distance = param.choice(&[
                    ("internal", Internal),
                    ("damerau_levenshtein", DamerauLevenshtein),
                    ("levenshtein", Levenshtein),
                    ("jaro_winkler", JaroWinkler),
                ])?;
            }
            "accuracy" => self.accuracy = param.number()? as f32,
            "max_edits" => self.max_edits = count_within(param, 1, 2)? as u8,
            "max_inspections" => self.max_inspections = param.count()?,
            "prefix_length" => self.prefix_length = param.count()?,
            "min_word_length" => self.min_word_length = param.count()?,
            "min_doc_freq" => self.min_doc_freq = param.number()? as f32,
            "max_term_freq" => self.max_term_freq = param.number()? as f32,
            _ => return Err(param.refuse("")),
        }
        Ok(())
    }
}

impl CompletionSuggester {
    fn set(&mut self, param: Param) -> Result<(), ApiError> {
        match param.name {
            "skip_duplicates" => self.skip_duplicates = param.flag()?,
            "fuzzy" if param.value.is_object() => self.fuzzy = Some(FuzzyCompletion::parse(param)?),
            "fuzzy" => self.fuzzy = param.flag()?.then(FuzzyCompletion::default),
            "regex" => param.members_of("regex")?.try_for_each(|option| match option.name {
                "max_determinized_states" => option.count().map(drop),
                "flags" => option.choice(&[("all", ())]),
                _ => Err(option.refuse("")),
            })?,
            "contexts" => {
                for element in param.members_of("contexts")?.flat_map(Param::elements) {
                    self.contexts.push(ContextQuery::parse(element)?);
                }
            }
            _ => return Err(param.refuse("")),
        }
        Ok(())
    }
}

impl Default for FuzzyCompletion {
    fn default() -> Self {
        Self { max_edits: 1, transpositions: true, min_length: 3, prefix_length: 1 }
    }
}

impl FuzzyCompletion {
    fn parse(body: Param) -> Result<Self, ApiError> {
        let mut fuzzy = Self::default();
        for param in body.members_of("fuzzy")? {
            match param.name {
                // As in Elasticsearch, `AUTO` is one edit whatever the length.
                "fuzziness" if param.text()?.to_ascii_uppercase().starts_with("AUTO") => {}
                "fuzziness" => fuzzy.max_edits = count_within(param, 0, 2)? as u8,
                "transpositions" => fuzzy.transpositions = param.flag()?,
                "min_length" => fuzzy.min_length = param.count()?,
                "prefix_length" => fuzzy.prefix_length = param.count()?,
                // Edits are always counted in characters, and no automaton is made deterministic.
                "unicode_aware" | "max_determinized_states" => drop(param.scalar()?),
                _ => return Err(param.refuse("")),
            }
        }
        Ok(fuzzy)
    }
}

impl ContextQuery {
    fn parse(element: Param) -> Result<Self, ApiError> {
        let (name, value) = (element.name.to_owned(), element.value.clone());
        let mut query = Self { name, value, boost: 1.0, is_prefix: false, precision: None, neighbours: Vec::new() };
        if !element.value.is_object() {
            return Ok(query);
        }
        for param in element.members_of("contexts")? {
            match param.name {
                "context" => query.value = param.value.clone(),
                "boost" => query.boost = param.number()? as f32,
                "prefix" => query.is_prefix = param.flag()?,
                "precision" => query.precision = Some(param.scalar()?),
                "neighbours" => query.neighbours = param.elements().map(Param::scalar).collect::<Result<_, _>>()?,
                "lat" | "lon" => {
                    query.value = serde_json::json!({"lat": element.value["lat"], "lon": element.value["lon"]})
                }
                _ => return Err(param.refuse("")),
            }
        }
        Ok(query)
    }
}

fn count_within(param: Param, least: u32, most: u32) -> Result<u32, ApiError> {
    let count = param.count()?;
    if (least..=most).contains(&count) { Ok(count) } else { Err(param.expected(&format!("from {least} to {most}"))) }
}
