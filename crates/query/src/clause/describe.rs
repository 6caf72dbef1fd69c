//! Writes a clause in Lucene's notation, for explanations and `_validate/query`.

use std::fmt::{Display, Formatter, Result};
use std::ops::Bound;

use super::{Blend, Clause, Filter, Occur, PhraseClause, TermClause};

fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Puts a `bool` in parentheses.
fn enclosed(clause: &Clause) -> String {
    if matches!(clause, Clause::Bool(..)) { format!("({clause})") } else { clause.to_string() }
}

fn dis_max(f: &mut Formatter, clauses: impl Iterator<Item = String>, tie_breaker: f32) -> Result {
    write!(f, "({})", joined(clauses, " | "))?;
    if tie_breaker == 0.0 { Ok(()) } else { write!(f, "~{tie_breaker:?}") }
}

impl Display for Clause<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Nothing => write!(f, "MatchNoDocsQuery(\"\")"),
            Self::Filter(filter) => filter.fmt(f),
            Self::Term(term) => term.fmt(f),
            Self::Synonyms(field, texts) => {
                write!(f, "Synonym({})", joined(texts.iter().map(|text| format!("{}:{text}", field.path)), " "))
            }
            Self::Phrase(phrase) => phrase.fmt(f),
            Self::Blended(terms, blend) => {
                let terms = terms.iter().map(|(term, boost)| Self::Term(term.clone()).boosted(*boost).to_string());
                match blend {
                    Blend::Spellings => joined(terms, " ").fmt(f),
                    Blend::Fields { tie_breaker } => dis_max(f, terms, *tie_breaker),
                }
            }
            Self::Bool(clauses, minimum) => {
                let sign = |occur| match occur {
                    Occur::Must => "+",
                    Occur::Filter => "#",
                    Occur::Should => "",
                    Occur::MustNot => "-",
                };
                let all =
                    joined(clauses.iter().map(|(occur, clause)| format!("{}{}", sign(*occur), enclosed(clause))), " ");
                if *minimum > 0 { write!(f, "({all})~{minimum}") } else { all.fmt(f) }
            }
            Self::DisMax(clauses, tie_breaker) => dis_max(f, clauses.iter().map(enclosed), *tie_breaker),
            Self::Boost(inner, boost) => write!(f, "({inner})^{boost:?}"),
            Self::Constant(inner) => write!(f, "ConstantScore({inner})"),
            Self::Covering(clauses, field) => {
                write!(f, "CoveringQuery(queries=[{}], minimumNumberMatch={})", joined(clauses, ", "), field.path)
            }
            Self::Nested(inner, _) => write!(f, "ToParentBlockJoinQuery ({inner})"),
            Self::Function(inner, _, scoring) => {
                write!(f, "function score ({inner}, functions: [{}])", joined(&scoring.functions, ", "))
            }
            Self::Feature(feature) => feature.fmt(f),
        }
    }
}

impl Display for TermClause<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}:{}", self.field.path, self.text)
    }
}

impl Display for PhraseClause<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let (mut words, mut next) = (Vec::new(), 0);
        for (offset, texts) in &self.places {
            words.extend((next..*offset).map(|_| "?".to_owned()));
            words.push(if let [only] = &texts[..] { only.clone() } else { format!("({})", texts.join(" ")) });
            next = offset + 1;
        }
        write!(f, "{}:\"{}\"", self.field.path, words.join(" "))?;
        if self.slop == 0 { Ok(()) } else { write!(f, "~{}", self.slop) }
    }
}

impl Display for Filter<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::All => write!(f, "*:*"),
            Self::Level(path) => write!(f, "_nested_path:{path}"),
            Self::Exists(fields) => {
                write!(f, "FieldExistsQuery [field={}]", joined(fields.iter().map(|field| &field.path), ", "))
            }
            Self::Ids(ids) => write!(f, "_id:({})", ids.join(" ")),
            Self::Numbers(field, set) => {
                let end = |value: u64| match value {
                    u64::MIN | u64::MAX => "*".to_owned(),
                    _ => field.kind.plain_value(value).to_string(),
                };
                let ranges =
                    set.ranges().iter().map(|range| format!("[{} TO {}]", end(*range.start()), end(*range.end())));
                write!(f, "{}:{}", field.path, joined(ranges, " "))
            }
            Self::Terms(field, terms) => {
                write!(f, "{}:({})", field.path, joined(terms.iter().map(|term| field.kind.term_text(term)), " "))
            }
            Self::TermRange(field, lower, upper) => {
                let end = |bound: &Bound<Vec<u8>>, [closed, open]: [char; 2]| match bound {
                    Bound::Included(term) => (closed, field.kind.term_text(term).into_owned()),
                    Bound::Excluded(term) => (open, field.kind.term_text(term).into_owned()),
                    Bound::Unbounded => (closed, "*".to_owned()),
                };
                let ((opening, lower), (closing, upper)) = (end(lower, ['[', '{']), end(upper, [']', '}']));
                write!(f, "{}:{opening}{lower} TO {upper}{closing}", field.path)
            }
            Self::Pattern(field, pattern) => write!(f, "{}:{pattern}", field.path),
            Self::Ranges(field, _, relation) => write!(f, "{}:<ranges: {relation:?}>", field.path),
            Self::Geo(field, area) => write!(f, "{}:{:?}", field.path, area.shape),
        }
    }
}
