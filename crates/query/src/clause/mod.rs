//! A query in the terms of one shard: fields resolved, text analysed, and fuzzy words expanded.
//!
//! The tree has the shape that Lucene's would, since that decides how scores add up and where they are rounded.

mod describe;

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::ops::{Bound, Deref, RangeInclusive};
use std::rc::Rc;

use skerry_dsl::{MinimumShouldMatch, NestedScoreMode, Operator, Relation};
use skerry_model::mapping::Field;

use crate::automaton::Pattern;
use crate::functions::{Feature, FunctionScore};
use crate::geo::Area;
use crate::scorer::ValueSet;

#[derive(Clone)]
pub enum Clause<'a> {
    Nothing,
    /// Scores 1.
    Filter(Filter<'a>),
    Term(TermClause<'a>),
    /// Terms that score as if they were one.
    Synonyms(FieldRef<'a>, Vec<String>),
    Phrase(PhraseClause<'a>),
    /// Terms that score as if they were about equally common, each with its boost.
    Blended(Vec<(TermClause<'a>, f32)>, Blend),
    Bool(Vec<(Occur, Clause<'a>)>, usize),
    DisMax(Vec<Clause<'a>>, f32),
    Boost(Box<Clause<'a>>, f32),
    /// Scores 1.
    Constant(Box<Clause<'a>>),
    /// Needs as many of the clauses as the document has in the field.
    Covering(Vec<Clause<'a>>, FieldRef<'a>),
    Nested(Box<Clause<'a>>, Join),
    /// The query, and the filter of each function.
    Function(Box<Clause<'a>>, Vec<Option<Clause<'a>>>, Rc<FunctionScore<'a>>),
    Feature(Rc<Feature<'a>>),
}

/// Needs no segment's postings to be described, and means the same wherever it is used, so that it can be cached.
#[derive(Clone, Hash)]
pub enum Filter<'a> {
    All,
    /// The documents of one nested object.
    Level(String),
    Exists(Vec<FieldRef<'a>>),
    Ids(Vec<String>),
    Numbers(FieldRef<'a>, Rc<ValueSet>),
    Terms(FieldRef<'a>, Vec<Vec<u8>>),
    TermRange(FieldRef<'a>, Bound<Vec<u8>>, Bound<Vec<u8>>),
    Pattern(FieldRef<'a>, Rc<Pattern>),
    Ranges(FieldRef<'a>, RangeInclusive<u128>, Relation),
    Geo(FieldRef<'a>, Rc<Area>),
}

#[derive(Clone)]
pub struct TermClause<'a> {
    pub field: FieldRef<'a>,
    pub text: String,
}

#[derive(Clone)]
pub struct PhraseClause<'a> {
    pub field: FieldRef<'a>,
    /// At least two places, each as its offset and the terms of which any may stand there.
    pub places: Vec<(u32, Vec<String>)>,
    pub slop: u32,
}

#[derive(Clone, Copy)]
pub enum Blend {
    /// The spellings of one word, whose scores add up.
    Spellings,
    /// One word in several fields, of which the best counts.
    Fields { tie_breaker: f32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occur {
    Must,
    Filter,
    Should,
    MustNot,
}

impl From<Operator> for Occur {
    fn from(operator: Operator) -> Self {
        if operator == Operator::And { Self::Must } else { Self::Should }
    }
}

/// How nested documents pass their scores up.
#[derive(Clone)]
pub struct Join {
    pub path: String,
    /// `None` for top-level documents.
    pub parent: Option<String>,
    pub mode: NestedScoreMode,
}

/// A field of the mapping, or one key of such a field.
#[derive(Clone)]
pub enum FieldRef<'a> {
    Mapped(&'a Field),
    Key(Rc<Field>),
}

impl<'a> From<Cow<'a, Field>> for FieldRef<'a> {
    fn from(field: Cow<'a, Field>) -> Self {
        match field {
            Cow::Borrowed(field) => Self::Mapped(field),
            Cow::Owned(field) => Self::Key(Rc::new(field)),
        }
    }
}

impl Deref for FieldRef<'_> {
    type Target = Field;

    fn deref(&self) -> &Field {
        match self {
            Self::Mapped(field) => field,
            Self::Key(field) => field,
        }
    }
}

impl PartialEq for FieldRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.id, &self.key) == (other.id, &other.key)
    }
}

impl Eq for FieldRef<'_> {}

impl Hash for FieldRef<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.id, &self.key).hash(state);
    }
}

impl<'a> Clause<'a> {
    pub const ALL: Self = Self::Filter(Filter::All);

    pub fn group(occur: impl Into<Occur>, clauses: impl IntoIterator<Item = Self>) -> Self {
        let occur = occur.into();
        Self::Bool(clauses.into_iter().map(|clause| (occur, clause)).collect(), 0)
    }

    /// A `bool` query. One that only excludes matches all the rest, and scores 0.
    pub fn bool(mut clauses: Vec<(Occur, Self)>) -> Self {
        if clauses.iter().all(|(occur, _)| *occur == Occur::MustNot) {
            clauses.push((Occur::Filter, Self::ALL));
        }
        Self::Bool(clauses, 0)
    }

    /// The best of some clauses. `None` if there are none.
    pub fn best_of(mut clauses: Vec<Self>, tie_breaker: f32) -> Option<Self> {
        if clauses.len() > 1 { Some(Self::DisMax(clauses, tie_breaker)) } else { clauses.pop() }
    }

    #[must_use]
    pub fn boosted(self, boost: f32) -> Self {
        match self {
            Self::Nothing => self,
            _ if boost == 1.0 => self,
            Self::Boost(inner, own) => Self::Boost(inner, boost * own),
            _ => Self::Boost(self.into(), boost),
        }
    }

    /// Applies `minimum_should_match`, which only concerns a `bool`.
    #[must_use]
    pub fn at_least(mut self, wanted: Option<&MinimumShouldMatch>) -> Self {
        if let (Self::Bool(clauses, minimum), Some(wanted)) = (&mut self, wanted) {
            *minimum = wanted.of(clauses.iter().filter(|(occur, _)| *occur == Occur::Should).count());
        }
        self
    }
}
