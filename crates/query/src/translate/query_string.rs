//! `query_string`, with the precedence of Lucene's classic parser, and the leaves that it shares with the simple one.

use std::ops::Bound;

use serde_json::Value;
use skerry_dsl::{
    Fuzziness, MAX_CLAUSES, MAX_QUERY_DEPTH, MultiMatchKind, Operator, PatternQuery, PatternSyntax, QueryStringQuery,
    RangeQuery, TextOptions,
};
use skerry_model::dates::Zone;
use skerry_model::{ApiError, ErrorKind};

use super::fields::{Across, Targets, default_tie_breaker};
use super::tokens::{Token, tokenize, unescape};
use super::{Analysed, Target, Translated, Translator, graph, simple_query_string};
use crate::clause::{Clause, Occur};

/// Leaves room for a field, a colon and some operators with each clause.
const MAX_TOKENS: usize = 8 * MAX_CLAUSES;

/// Makes clauses of the words in a query string. Where a `field` is absent, the default fields are meant.
pub struct Leaves<'t, 'a> {
    pub translator: &'t Translator<'a>,
    pub query: &'t QueryStringQuery,
    names: Vec<(String, f32)>,
    kind: MultiMatchKind,
    /// For plain words, to which fuzziness and the minimum do not apply.
    options: TextOptions,
    is_lenient: bool,
}

impl<'a> Translator<'a> {
    pub fn query_string(&self, query: &QueryStringQuery) -> Translated<'a> {
        let names = self.names_or_default(&query.fields.boosts)?;
        let is_lenient = query.options.lenient.unwrap_or_else(|| {
            names.iter().any(|(name, _)| name == "*") || self.shard.schema.settings.flag("index.query_string.lenient")
        });
        for name in [&query.options.analyzer, &query.quote_analyzer] {
            self.analyzer(&Target::Unmapped, name.as_deref(), false)?;
        }
        query.time_zone.as_deref().map(Zone::parse).transpose()?;
        let kind = if query.simple_flags.is_some() { MultiMatchKind::MostFields } else { query.fields.kind };
        let options = TextOptions { fuzziness: None, minimum_should_match: None, ..query.options.clone() };
        let leaves = Leaves { translator: self, query, names, kind, options, is_lenient };
        let clause = match query.simple_flags {
            _ if query.query.trim().is_empty() => None,
            Some(flags) => simple_query_string::parse(&leaves, flags)?,
            None if query.escape => leaves.words(None, &query.query)?,
            None => {
                let tokens = tokenize(&query.query, MAX_TOKENS).map_err(|fault| leaves.unparsable(&fault))?;
                Parser { leaves: &leaves, tokens: &tokens }.group(None, 0)?
            }
        };
        Ok(clause.unwrap_or(Clause::Nothing).at_least(query.options.minimum_should_match.as_ref()))
    }
}

impl<'a> Leaves<'_, 'a> {
    pub fn unparsable(&self, fault: &str) -> ApiError {
        ErrorKind::QueryShard.because(format!("Failed to parse query [{:.200}]: {fault}", self.query.query))
    }

    fn targets(&self, field: Option<&str>, suffix: Option<&str>) -> Targets<'a> {
        match field {
            Some(field) => self.translator.targets(&[(field.to_owned(), 1.0)], suffix),
            None => self.translator.targets(&self.names, suffix),
        }
    }

    fn across<'o>(&self, kind: MultiMatchKind, options: &'o TextOptions) -> Across<'o> {
        // In `query_string`, the type decides how fields combine in phrases too.
        let by_type = self.query.simple_flags.is_none().then(|| default_tie_breaker(self.kind));
        let tie_breaker = self.query.fields.tie_breaker.or(by_type);
        Across { kind, tie_breaker, options, is_lenient: self.is_lenient, ignores_holes: self.query.ignores_holes }
    }

    pub fn words(&self, field: Option<&str>, text: &str) -> Analysed<'a> {
        if field == Some("_exists_") {
            return self.translator.exists(text).map(Some);
        }
        if let Some((lower, upper)) = field.and_then(|_| comparison(text)) {
            return self.range(field, &lower, &upper);
        }
        self.translator.across(&self.targets(field, None), &text.into(), self.across(self.kind, &self.options))
    }

    pub fn phrase(&self, field: Option<&str>, text: &str, slop: u32) -> Analysed<'a> {
        if field == Some("_exists_") {
            return self.words(field, text);
        }
        let analyzer = self.query.quote_analyzer.clone().or_else(|| self.options.analyzer.clone());
        let options = TextOptions { slop, analyzer, ..self.options.clone() };
        let targets = self.targets(field, self.query.quote_field_suffix.as_deref());
        self.translator.across(&targets, &text.into(), self.across(MultiMatchKind::Phrase, &options))
    }

    fn each_field(&self, field: Option<&str>, find: impl Fn(&Target<'a>) -> Translated<'a>) -> Analysed<'a> {
        let mut clauses = Vec::new();
        for (target, boost) in self.targets(field, None) {
            clauses.push(self.translator.forgive(self.is_lenient, find(&target))?.boosted(boost));
        }
        let tie_breaker = self.query.fields.tie_breaker.unwrap_or(default_tie_breaker(self.kind));
        Ok(Clause::best_of(clauses, tie_breaker).or(Some(Clause::Nothing)))
    }

    /// Text that is not split into words still has its case folded, and the like.
    fn normalized(&self, target: &Target, text: &str) -> Result<String, ApiError> {
        let analyzer = self.translator.analyzer(target, self.options.analyzer.as_deref(), false)?;
        Ok(analyzer.map_or(text.into(), |analyzer| analyzer.normalize(text)).into_owned())
    }

    pub fn fuzzy(&self, field: Option<&str>, word: &str, fuzziness: Fuzziness) -> Analysed<'a> {
        self.each_field(field, |target| {
            self.translator.fuzzy(target, &self.normalized(target, word)?, fuzziness, self.options.fuzzy)
        })
    }

    pub fn prefix(&self, field: Option<&str>, text: &str) -> Analysed<'a> {
        self.each_field(field, |target| {
            let prefix = |text: &str| self.translator.prefix(target, text, self.query.rewrite);
            let analyzer = self.translator.analyzer(target, self.options.analyzer.as_deref(), false)?;
            let Some(analyzer) = analyzer.filter(|_| self.query.analyze_wildcard) else {
                return prefix(&self.normalized(target, text)?);
            };
            let (places, mut clauses) = (graph::places(&analyzer.tokens(text)), Vec::new());
            for (index, (_, texts)) in places.iter().enumerate() {
                let is_last = index + 1 == places.len();
                let each = |text: &String| {
                    if is_last { prefix(text) } else { self.translator.term(target, &text.as_str().into()) }
                };
                clauses.extend(Clause::best_of(texts.iter().map(each).collect::<Result<_, _>>()?, 1.0));
            }
            Ok(if clauses.len() == 1 { clauses.remove(0) } else { Clause::group(self.options.operator, clauses) })
        })
    }

    fn pattern(&self, field: Option<&str>, text: &str, syntax: PatternSyntax) -> Analysed<'a> {
        self.each_field(field, |target| {
            let (value, rewrite) = (self.normalized(target, text)?, self.query.rewrite);
            self.translator
                .pattern(target, &PatternQuery { field: String::new(), value, syntax, ignores_case: false, rewrite })
        })
    }

    fn wildcard(&self, field: Option<&str>, text: &str) -> Analysed<'a> {
        let only_default = if let [(name, _)] = &self.names[..] { Some(name.as_str()) } else { None };
        match (text, field.or(only_default)) {
            ("*", Some("*")) => Ok(Some(Clause::ALL)),
            ("*", Some(field)) => self.translator.exists(field).map(Some),
            ("*", None) => self.each_field(None, |target| match target {
                Target::Field(field) => self.translator.exists(&field.path),
                _ => Ok(Clause::ALL),
            }),
            _ if self.query.refuses_leading_wildcard && text.starts_with(['*', '?']) => {
                Err(self.unparsable("[allow_leading_wildcard] is off"))
            }
            _ => self.pattern(field, text, PatternSyntax::Wildcard),
        }
    }

    fn range(&self, field: Option<&str>, lower: &Bound<String>, upper: &Bound<String>) -> Analysed<'a> {
        self.each_field(field, |target| {
            let end = |bound: &Bound<String>| {
                let normalized = |text| self.normalized(target, text).map(Value::from);
                match bound {
                    Bound::Included(text) => normalized(text).map(Bound::Included),
                    Bound::Excluded(text) => normalized(text).map(Bound::Excluded),
                    Bound::Unbounded => Ok(Bound::Unbounded),
                }
            };
            let range = RangeQuery::new(field.unwrap_or_default().to_owned(), end(lower)?, end(upper)?);
            self.translator.range(target, &RangeQuery { time_zone: self.query.time_zone.clone(), ..range })
        })
    }

    /// A date that stands alone is read in the query's time zone, as the ends of a range are.
    fn zoned_date(&self, field: Option<&str>, text: &str) -> Option<Analysed<'a>> {
        self.query.time_zone.as_ref()?;
        self.translator.field(field?)?.kind.date_format()?;
        let day = Bound::Included(text.to_owned());
        comparison(text).is_none().then(|| self.range(field, &day, &day))
    }
}

/// Reads `>5`, `<=5` and the like.
fn comparison(text: &str) -> Option<(Bound<String>, Bound<String>)> {
    let rest = text.strip_prefix(['<', '>']).filter(|rest| !rest.is_empty())?;
    let end = match rest.strip_prefix('=').filter(|end| !end.is_empty()) {
        Some(end) => Bound::Included(end.to_owned()),
        None => Bound::Excluded(rest.to_owned()),
    };
    Some(if text.starts_with('>') { (end, Bound::Unbounded) } else { (Bound::Unbounded, end) })
}

struct Parser<'t, 'a> {
    leaves: &'t Leaves<'t, 'a>,
    tokens: &'t [Token],
}

impl<'t, 'a> Parser<'t, 'a> {
    fn take_if(&mut self, wanted: impl Fn(&Token) -> bool) -> Option<&'t Token> {
        let (first, rest) = self.tokens.split_first().filter(|(first, _)| wanted(first))?;
        self.tokens = rest;
        Some(first)
    }

    /// Reads clauses to the end of the text or, inside parentheses, past the closing one.
    fn group(&mut self, field: Option<&str>, depth: usize) -> Analysed<'a> {
        if depth > MAX_QUERY_DEPTH {
            return Err(self.leaves.unparsable(&format!("its parentheses nest deeper than [{MAX_QUERY_DEPTH}]")));
        }
        let operator = self.leaves.options.operator;
        let (mut clauses, mut plain_first, mut is_first) = (Vec::<(Occur, Clause)>::new(), None, true);
        while is_first || !matches!(self.tokens.first(), None | Some(Token::Close)) {
            if let Some(text) = self.run_of_words() {
                let found = self.leaves.words(field, &text)?;
                match &found {
                    Some(Clause::Bool(inner, _)) => {
                        clauses.extend(inner.iter().map(|(_, clause)| (operator.into(), clause.clone())))
                    }
                    other => clauses.extend(other.clone().map(|clause| (operator.into(), clause))),
                }
                plain_first = if std::mem::take(&mut is_first) { found } else { plain_first };
                continue;
            }
            let conjunction = self.take_if(|token| !is_first && matches!(token, Token::And | Token::Or));
            let modifier = self.take_if(|token| matches!(token, Token::Plus | Token::Not));
            let found = self.clause(field, depth)?;
            if let Some((before, _)) = clauses.last_mut().filter(|(occur, _)| *occur != Occur::MustNot) {
                match (conjunction, operator) {
                    (Some(Token::And), _) => *before = Occur::Must,
                    (Some(Token::Or), Operator::And) => *before = Occur::Should,
                    _ => {}
                }
            }
            let occur = match (modifier, conjunction, operator) {
                (Some(Token::Not), ..) => Occur::MustNot,
                (_, Some(Token::Or), Operator::And) | (None, None | Some(Token::Or), Operator::Or) => Occur::Should,
                _ => Occur::Must,
            };
            if std::mem::take(&mut is_first) && modifier.is_none() {
                plain_first.clone_from(&found);
            }
            clauses.extend(found.map(|clause| (occur, clause)));
        }
        if self.take_if(|token| *token == Token::Close).is_some() != (depth > 0) {
            return Err(self.leaves.unparsable("its parentheses do not pair up"));
        }
        Ok(match (clauses.len(), plain_first) {
            (0, _) => None,
            (1, Some(only)) => Some(only),
            _ => Some(Clause::bool(clauses)),
        })
    }

    /// Words without operators are analysed together, so that synonyms and shingles can span them.
    fn run_of_words(&mut self) -> Option<String> {
        use Token::*;
        let words =
            self.tokens.iter().enumerate().map_while(|(index, token)| match (token, self.tokens.get(index + 1)) {
                (_, Some(Colon | Tilde(_) | Boost(_) | And | Or)) => None,
                (Word(word), _) => Some(word.as_str()),
                _ => None,
            });
        let words = Some(words.collect::<Vec<_>>()).filter(|words| words.len() > 1)?;
        self.tokens = &self.tokens[words.len()..];
        Some(words.join(" "))
    }

    fn clause(&mut self, outer_field: Option<&str>, depth: usize) -> Analysed<'a> {
        let leaves = self.leaves;
        let named = match self.tokens {
            [Token::Word(name), Token::Colon, ..] => Some(name.clone()),
            [Token::Prefix(name), Token::Colon, ..] => Some(format!("{name}*")),
            [Token::Wildcard(name), Token::Colon, ..] => {
                Some(unescape(name).map_err(|fault| leaves.unparsable(&fault))?)
            }
            _ => None,
        };
        self.tokens = &self.tokens[if named.is_some() { 2 } else { 0 }..];
        let field = named.as_deref().or(outer_field);
        let token = self.take_if(|_| true).ok_or_else(|| leaves.unparsable("it ends where a word should follow"))?;
        let group = if *token == Token::Open { Some(self.group(field, depth + 1)?) } else { None };
        let (mut boost, mut tilde) = (None, None);
        loop {
            match self.tokens.first() {
                Some(Token::Boost(found)) if boost.is_none() => boost = Some(*found),
                Some(Token::Tilde(found)) if tilde.is_none() && group.is_none() => tilde = Some(found.as_str()),
                _ => break,
            }
            self.tokens = &self.tokens[1..];
        }
        let found = group.map_or_else(|| self.leaf(field, token, tilde), Ok)?;
        Ok(found.map(|clause| clause.boosted(boost.unwrap_or(1.0))))
    }

    fn leaf(&self, field: Option<&str>, token: &Token, tilde: Option<&str>) -> Analysed<'a> {
        let (leaves, query) = (self.leaves, self.leaves.query);
        match (token, tilde) {
            (Token::Word(word), Some("")) => leaves.fuzzy(field, word, query.options.fuzziness.unwrap_or_default()),
            (Token::Word(word), Some(edits)) => leaves.fuzzy(field, word, edits.parse()?),
            (Token::Word(word), None) => leaves.zoned_date(field, word).unwrap_or_else(|| leaves.words(field, word)),
            (Token::Quoted(text), _) => leaves.zoned_date(field, text).unwrap_or_else(|| {
                let slop = tilde.and_then(|slop| slop.parse::<f32>().ok());
                leaves.phrase(field, text, slop.map_or(query.options.slop, |slop| slop as u32))
            }),
            (Token::Prefix(prefix), _) => leaves.prefix(field, prefix),
            (Token::Wildcard(pattern), _) => leaves.wildcard(field, pattern),
            (Token::Regexp(pattern), _) => {
                // Leniency forgives a field's type, not this.
                leaves.translator.check_regex_length(pattern)?;
                leaves.pattern(field, pattern, PatternSyntax::Regexp(query.regexp))
            }
            (Token::Range(lower, upper), None) => leaves.range(field, lower, upper),
            _ => Err(leaves.unparsable("an operator stands where a word should")),
        }
    }
}
