//! The queries that stand for many terms: prefixes, wildcards, regular expressions and fuzzy words.

use std::collections::BTreeMap;
use std::rc::Rc;

use skerry_dsl::{Fuzziness, FuzzyOptions, MAX_CLAUSES, PatternQuery, PatternSyntax, RegexpOptions, Rewrite};
use skerry_engine::FieldReader;
use skerry_model::{ApiError, ErrorKind};

use super::terms::has_words;
use super::{Target, Translated, Translator, cannot_plan, searchable, wrong_type};
use crate::automaton::{Fuzzy, Pattern, Scan};
use crate::clause::{Blend, Clause, FieldRef, Filter, TermClause};

/// The longest prefix that `search_as_you_type` indexes.
const MAX_INDEXED_PREFIX_CHARS: usize = 20;
/// An automaton with this many states counts as another clause.
const STATES_PER_CLAUSE: usize = 256;

/// Terms, with how well each fits.
type Expansions = Vec<(String, f32)>;

impl<'a> Translator<'a> {
    pub fn pattern(&self, target: &Target<'a>, query: &PatternQuery) -> Translated<'a> {
        let PatternQuery { value, syntax, ignores_case, rewrite, .. } = query;
        self.count(1)?;
        if matches!(syntax, PatternSyntax::Regexp(_)) {
            self.check_regex_length(value)?;
        }
        let field = match (target, syntax) {
            (Target::Field(field), _) if has_words(field) => searchable(field)?,
            (Target::Index, _)
                if Pattern::new(value, *syntax, *ignores_case)?.matches(self.shard.index_name.as_bytes()) =>
            {
                return Ok(Clause::ALL);
            }
            (Target::Index | Target::Unmapped, _) => return Ok(Clause::Nothing),
            (_, PatternSyntax::Exact) => return self.term(target, &value.as_str().into()),
            (Target::Field(field), _) => {
                return Err(wrong_type(field, "prefix, wildcard and regexp", "keyword and text"));
            }
            (Target::Id, _) => return Err(cannot_plan("[_id] is only searched by whole values")),
        };
        let value = self.normalized(&field, value);
        if let Some(prefixes) = self.prefixes_of(&field).filter(|_| *syntax == PatternSyntax::Prefix && !ignores_case)
            && (1..=MAX_INDEXED_PREFIX_CHARS).contains(&value.chars().count())
        {
            return Ok(Clause::Constant(self.term(&Target::Field(prefixes), &(&*value).into())?.into()));
        }
        if self.shard.interrupt.should_stop() {
            return Ok(Clause::Nothing);
        }
        let pattern = Pattern::new(&value, *syntax, *ignores_case);
        // A pattern is compiled for each field, even by a lenient query that forgives it for being too complex.
        let states = match (&pattern, syntax) {
            (Ok(pattern), _) => pattern.states(),
            (Err(_), PatternSyntax::Regexp(options)) => options.max_states as usize,
            (Err(_), _) => RegexpOptions::default().max_states as usize,
        };
        let counted = self.count(states / STATES_PER_CLAUSE);
        let pattern = pattern.and_then(|pattern| counted.map(|()| pattern))?;
        if *rewrite == Rewrite::Constant {
            return Ok(Clause::Filter(Filter::Pattern(field, Rc::new(pattern))));
        }
        let terms = self.expand(
            &field,
            most_terms(*rewrite),
            |reader| pattern.scan(reader),
            |term| pattern.matches(term.as_bytes()),
            |_| 1.0,
        )?;
        self.rewritten(&field, terms, *rewrite)
    }

    pub fn check_regex_length(&self, regex: &str) -> Result<(), ApiError> {
        let (limit, length) = (self.shard.schema.settings.limit("index.max_regex_length"), regex.chars().count());
        if length > limit as usize {
            return Err(ErrorKind::IllegalArgument.because(format!(
                "The length of regex [{length}] used in the Regexp Query request has exceeded the allowed maximum of \
                 [{limit}]. This maximum can be set by changing the [index.max_regex_length] index level setting."
            )));
        }
        Ok(())
    }

    /// For `search_as_you_type` and its subfields, the one that has each prefix as a term, across words too.
    fn prefixes_of(&self, field: &FieldRef<'a>) -> Option<FieldRef<'a>> {
        let root = if field.shingles.is_some() { field.path.rsplit_once('.')?.0 } else { field.path.as_str() };
        self.field(&format!("{root}._index_prefix")).filter(|subfield| subfield.shingles.is_some())
    }

    pub fn prefix(&self, target: &Target<'a>, prefix: &str, rewrite: Rewrite) -> Translated<'a> {
        let (field, value, syntax) = (String::new(), prefix.to_owned(), PatternSyntax::Prefix);
        self.pattern(target, &PatternQuery { field, value, syntax, ignores_case: false, rewrite })
    }

    /// The first terms that start with a prefix.
    pub fn completions(&self, field: &FieldRef<'a>, prefix: &str, most: u32) -> Result<Vec<String>, ApiError> {
        let pattern = Pattern::new(prefix, PatternSyntax::Prefix, false)?;
        let (mut found, most) = (std::collections::BTreeSet::new(), (most as usize).min(MAX_CLAUSES + 1));
        // As in Elasticsearch, the first segments have the first pick.
        for segment in self.shard.snapshot.segments() {
            let Some(reader) = segment.field(&**field)? else { continue };
            let mut scan = pattern.scan(reader);
            while found.len() < most && scan.advance().is_some() {
                found.insert(String::from_utf8_lossy(scan.key()).into_owned());
            }
        }
        Ok(found.into_iter().collect())
    }

    pub fn fuzzy(
        &self,
        target: &Target<'a>,
        word: &str,
        fuzziness: Fuzziness,
        options: FuzzyOptions,
    ) -> Translated<'a> {
        let field = match target {
            Target::Field(field) if has_words(field) => searchable(field)?,
            Target::Field(field) => return Err(wrong_type(field, "fuzzy", "keyword and text")),
            Target::Unmapped => return Ok(Clause::Nothing),
            Target::Id | Target::Index => return Err(cannot_plan("[_id] and [_index] take no fuzzy queries")),
        };
        self.count(1)?;
        if self.shard.interrupt.should_stop() {
            return Ok(Clause::Nothing);
        }
        // As in Lucene, the empty word is like no other, however short.
        let edits = if word.is_empty() { 0 } else { fuzziness.edits(word) };
        let fuzzy = Fuzzy::new(&self.normalized(&field, word), edits, options)?;
        let rewrite = options.rewrite.unwrap_or(Rewrite::TopBlended(options.max_expansions));
        let terms = self.expand(
            &field,
            most_terms(rewrite),
            |reader| fuzzy.scan(reader),
            |term| fuzzy.matches(term),
            |term| fuzzy.likeness(term),
        )?;
        self.rewritten(&field, terms, rewrite)
    }

    /// The terms that fit best, with ties going to the first in order.
    fn expand<'s>(
        &self,
        field: &FieldRef<'a>,
        most: usize,
        scan: impl Fn(&'a FieldReader) -> Scan<'a, 's>,
        accepts: impl Fn(&str) -> bool,
        likeness: impl Fn(&str) -> f32,
    ) -> Result<Expansions, ApiError> {
        let mut best = BTreeMap::new();
        let mut offer = |term: String| {
            let likeness = likeness(&term);
            // Floats that are not negative are in the order of their bits.
            best.insert(((1.0 - likeness).to_bits(), term), likeness.max(0.0));
            if best.len() > most {
                best.pop_last();
            }
        };
        for segment in self.shard.snapshot.segments() {
            let Some(reader) = segment.field(&**field)? else { continue };
            let mut scan = scan(reader);
            while !self.shard.interrupt.should_stop() && scan.advance().is_some() {
                offer(String::from_utf8_lossy(scan.key()).into_owned());
            }
        }
        // A term that only other shards have may be the commonest spelling, or push one of this shard's out.
        let shared = self.shard.statistics.and_then(|statistics| statistics.0.get(&field.path));
        let elsewhere = shared.into_iter().flat_map(|totals| &totals.doc_freqs);
        elsewhere.filter(|&(term, &count)| count > 0 && accepts(term)).for_each(|(term, _)| offer(term.clone()));
        let mut terms: Expansions = best.into_iter().map(|((_, term), likeness)| (term, likeness)).collect();
        terms.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(terms)
    }

    fn rewritten(&self, field: &FieldRef<'a>, terms: Expansions, rewrite: Rewrite) -> Translated<'a> {
        if rewrite == Rewrite::Constant {
            let terms = terms.into_iter().map(|(term, _)| term.into_bytes()).collect();
            return Ok(Clause::Filter(Filter::Terms(field.clone(), terms)));
        }
        self.count(terms.len().saturating_sub(1))?;
        let terms = terms.into_iter().map(|(text, likeness)| (TermClause { field: field.clone(), text }, likeness));
        let scored = |(term, likeness)| match rewrite {
            Rewrite::TopByBoost(_) => Clause::Constant(Clause::Term(term).into()).boosted(likeness),
            _ => Clause::Term(term).boosted(likeness),
        };
        Ok(match rewrite {
            Rewrite::TopBlended(_) => Clause::Blended(terms.collect(), Blend::Spellings),
            // Enclosed, so that `minimum_should_match` does not count the terms.
            _ => Clause::DisMax(terms.map(scored).collect(), 1.0),
        })
    }
}

fn most_terms(rewrite: Rewrite) -> usize {
    match rewrite {
        Rewrite::Constant => usize::MAX,
        Rewrite::Scoring => MAX_CLAUSES + 2,
        Rewrite::Top(size) | Rewrite::TopByBoost(size) | Rewrite::TopBlended(size) => MAX_CLAUSES.min(size as usize),
    }
}
