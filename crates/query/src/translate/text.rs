//! Turns text into words, and words into terms and phrases.

use serde_json::Value;
use skerry_analysis::{Analyzer, OwnedToken};
use skerry_dsl::{MAX_CLAUSES, MatchKind, MatchQuery, Rewrite, TextOptions, ZeroTerms};
use skerry_model::ApiError;
use skerry_model::mapping::{FieldKind, IndexOptions};

use super::graph::{self, Places};
use super::terms::is_ranked;
use super::{Analysed, Target, Translated, Translator, cannot_plan, searchable, wrong_type};
use crate::clause::{Blend, Clause, Occur, PhraseClause, TermClause};
use crate::scalar::literal_text;

/// How to read one text.
#[derive(Clone, Copy)]
pub struct Reading<'q> {
    pub kind: MatchKind,
    pub options: &'q TextOptions,
    pub is_lenient: bool,
    /// Whether phrases close up the holes that stop words leave.
    pub ignores_holes: bool,
}

/// Looks for words in one field or, for `cross_fields`, in several that share an analyzer.
pub struct Words<'t, 'a> {
    pub translator: &'t Translator<'a>,
    /// At least one, each with its boost.
    pub fields: &'t [(Target<'a>, f32)],
    pub tie_breaker: f32,
    pub reading: Reading<'t>,
}

pub fn without_words<'a>(zero_terms: ZeroTerms) -> Clause<'a> {
    if zero_terms == ZeroTerms::All { Clause::ALL } else { Clause::Nothing }
}

impl<'a> Translator<'a> {
    pub fn match_text(&self, query: &MatchQuery) -> Translated<'a> {
        let MatchQuery { field, query, kind, options } = query;
        let reading = Reading { kind: *kind, options, is_lenient: options.lenient == Some(true), ignores_holes: false };
        let words = Words { translator: self, fields: &[(self.target(field), 1.0)], tie_breaker: 0.0, reading };
        let clause = words.find(query)?.unwrap_or_else(|| without_words(options.zero_terms));
        Ok(clause.at_least(options.minimum_should_match.as_ref()))
    }

    /// What splits a query's text for a field. `None` if the text is one value.
    pub fn analyzer(
        &self,
        target: &Target,
        named: Option<&str>,
        is_quoted: bool,
    ) -> Result<Option<&'a Analyzer>, ApiError> {
        let schema = self.shard.schema;
        Ok(match (target, named) {
            (_, Some(name)) => Some(schema.analyzer_named(name).map_err(cannot_plan)?),
            (Target::Field(field), None) if field.kind == FieldKind::Text || field.split_queries_on_whitespace => {
                Some(if is_quoted { schema.search_quote_analyzer(field) } else { schema.search_analyzer(field) })
            }
            _ => None,
        })
    }
}

impl<'a> Words<'_, 'a> {
    pub fn find(&self, literal: &Value) -> Analysed<'a> {
        let (translator, Reading { kind, options, .. }, target) = (self.translator, self.reading, &self.fields[0].0);
        let is_phrase = matches!(kind, MatchKind::Phrase | MatchKind::PhrasePrefix);
        let analyzer = translator.analyzer(target, options.analyzer.as_deref(), is_phrase)?;
        let text = literal_text(literal);
        let clause = match (analyzer, kind, target) {
            (_, _, Target::Unmapped) => Ok(Clause::Nothing),
            (Some(analyzer), ..) => return self.tokens(&analyzer.tokens(&text), text.len()),
            (None, MatchKind::PhrasePrefix, _) => self.phrase(vec![(0, vec![text.into()])], 0, true),
            (None, MatchKind::BoolPrefix, Target::Field(field)) if field.kind == FieldKind::Keyword => {
                self.prefix(&text)
            }
            (None, ..) => self.value(literal),
        };
        clause.map(Some)
    }

    fn tokens(&self, tokens: &[OwnedToken], text_length: usize) -> Analysed<'a> {
        if tokens.len() > MAX_CLAUSES {
            self.translator.count(tokens.len())?;
        }
        let Reading { kind, options, .. } = self.reading;
        let is_prefix = matches!(kind, MatchKind::PhrasePrefix | MatchKind::BoolPrefix);
        let clause = match kind {
            _ if tokens.is_empty() => return self.translator.count(1).map(|()| None),
            MatchKind::Words | MatchKind::BoolPrefix => {
                // A word is complete once anything follows it.
                self.words(tokens, is_prefix && tokens.iter().any(|token| token.offsets.end == text_length))
            }
            _ if graph::is_graph(tokens) => self.each_path(tokens, |path| self.phrase(path, options.slop, is_prefix)),
            _ => self.phrase(graph::places(tokens), options.slop, is_prefix),
        };
        clause.map(Some)
    }

    fn words(&self, tokens: &[OwnedToken], ends_in_prefix: bool) -> Translated<'a> {
        let (mut clauses, mut stretches) = (Vec::new(), graph::stretches(tokens).peekable());
        while let Some(stretch) = stretches.next() {
            let is_prefix = ends_in_prefix && stretches.peek().is_none();
            clauses.push(if graph::is_graph(stretch) {
                self.each_path(stretch, |path| self.synonym_path(path, is_prefix))?
            } else {
                self.place(stretch.iter().map(|token| token.text.clone()).collect(), is_prefix)?
            });
        }
        if clauses.len() == 1 && !graph::is_graph(tokens) {
            return Ok(clauses.remove(0));
        }
        Ok(Clause::group(self.reading.options.operator, clauses))
    }

    fn each_path(&self, tokens: &[OwnedToken], each: impl Fn(Places) -> Translated<'a>) -> Translated<'a> {
        let Some(paths) = graph::paths(tokens, MAX_CLAUSES) else {
            return self.translator.count(MAX_CLAUSES + 1).map(|()| Clause::Nothing);
        };
        Ok(Clause::group(Occur::Should, paths.into_iter().map(each).collect::<Result<Vec<_>, _>>()?))
    }

    fn synonym_path(&self, path: Places, ends_in_prefix: bool) -> Translated<'a> {
        if !self.reading.options.splits_synonyms || path.len() == 1 {
            return self.phrase(path, 0, ends_in_prefix);
        }
        let last = path.len() - 1;
        let places =
            path.into_iter().enumerate().map(|(index, (_, texts))| self.place(texts, ends_in_prefix && index == last));
        Ok(Clause::group(Occur::Must, places.collect::<Result<Vec<_>, _>>()?))
    }

    /// Any of the words that share one position.
    fn place(&self, mut texts: Vec<String>, is_prefix: bool) -> Translated<'a> {
        let each = |text: String| if is_prefix { self.prefix(&text) } else { self.value(&text.into()) };
        match self.fields {
            _ if texts.len() == 1 => each(texts.remove(0)),
            _ if is_prefix => Ok(Clause::DisMax(texts.into_iter().map(each).collect::<Result<_, _>>()?, 1.0)),
            [(Target::Field(field), boost)] if is_ranked(field) => {
                self.translator.count(texts.len())?;
                Ok(Clause::Synonyms(field.clone(), texts).boosted(*boost))
            }
            _ => self.blended(&texts.into_iter().map(Value::from).collect::<Vec<_>>()),
        }
    }

    fn value(&self, literal: &Value) -> Translated<'a> {
        let TextOptions { fuzziness, fuzzy, .. } = self.reading.options;
        match fuzziness {
            Some(fuzziness) => {
                self.each_field(|target| self.translator.fuzzy(target, &literal_text(literal), *fuzziness, *fuzzy))
            }
            None if self.fields.len() > 1 => self.blended(std::slice::from_ref(literal)),
            None => self.each_field(|target| self.translator.term(target, literal)),
        }
    }

    fn prefix(&self, text: &str) -> Translated<'a> {
        let rewrite = self.reading.options.fuzzy.rewrite.unwrap_or(Rewrite::Constant);
        self.each_field(|target| self.translator.prefix(target, text, rewrite))
    }

    fn each_field(&self, find: impl Fn(&Target<'a>) -> Translated<'a>) -> Translated<'a> {
        let mut clauses = Vec::new();
        for (target, boost) in self.fields {
            clauses.push(self.translator.forgive(self.reading.is_lenient, find(target))?.boosted(*boost));
        }
        Ok(Clause::best_of(clauses, self.tie_breaker).unwrap_or(Clause::Nothing))
    }

    fn blended(&self, literals: &[Value]) -> Translated<'a> {
        let (mut terms, mut others) = (Vec::<(TermClause, f32)>::new(), Vec::new());
        for (target, boost) in self.fields {
            for literal in literals {
                match self.translator.forgive(self.reading.is_lenient, self.translator.term(target, literal))? {
                    Clause::Term(term) => terms.push((term, *boost)),
                    other => others.push(other.boosted(*boost)),
                }
            }
        }
        others.extend(
            (!terms.is_empty()).then(|| Clause::Blended(terms, Blend::Fields { tie_breaker: self.tie_breaker })),
        );
        Ok(Clause::best_of(others, self.tie_breaker).unwrap_or(Clause::Nothing))
    }

    fn phrase(&self, mut places: Places, slop: u32, ends_in_prefix: bool) -> Translated<'a> {
        if places.len() == 1 && !ends_in_prefix {
            return self.place(places.remove(0).1, false);
        }
        if self.reading.ignores_holes {
            places.iter_mut().zip(0..).for_each(|(place, offset)| place.0 = offset);
        }
        self.each_field(|target| self.phrase_in(target, places.clone(), slop, ends_in_prefix))
    }

    fn phrase_in(&self, target: &Target<'a>, mut places: Places, slop: u32, ends_in_prefix: bool) -> Translated<'a> {
        let field = match target {
            Target::Field(field) if field.kind == FieldKind::Text => searchable(field)?,
            Target::Field(field) => return Err(wrong_type(field, "phrase and phrase prefix", "text")),
            _ => return Err(cannot_plan("[_id] and [_index] take no phrase queries")),
        };
        if places.len() > 1 && field.index_options != IndexOptions::Positions {
            return Err(cannot_plan(format_args!(
                "[{}] was indexed without the positions that a phrase needs",
                field.path
            )));
        }
        if let Some((_, last)) = places.last_mut().filter(|_| ends_in_prefix) {
            for prefix in std::mem::take(last) {
                let room = self.reading.options.fuzzy.max_expansions - last.len() as u32;
                last.extend(self.translator.completions(&field, &prefix, room)?);
            }
            last.sort_unstable();
            last.dedup();
        }
        self.translator.count(places.iter().map(|(_, texts)| texts.len()).sum())?;
        if places.len() > 1 {
            return Ok(Clause::Phrase(PhraseClause { field, places, slop }));
        }
        let texts = places.into_iter().flat_map(|(_, texts)| texts);
        Ok(Clause::DisMax(texts.map(|text| Clause::Term(TermClause { field: field.clone(), text })).collect(), 1.0))
    }
}
