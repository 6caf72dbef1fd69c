//! The words that a query looks for, which a highlighter marks.

use std::rc::Rc;

use skerry_dsl::Query;
use skerry_model::ApiError;
use skerry_model::mapping::FieldId;

use crate::ShardContext;

/// A phrase, or a single word if it has one place.
#[derive(Clone)]
pub struct Sought {
    pub field: FieldId,
    /// Each place's offset in the phrase, and the words of which any may stand there. Offsets ascend from 0.
    pub places: Vec<(u32, Vec<Word>)>,
    pub slop: u32,
    pub boost: f32,
}

#[derive(Clone)]
pub enum Word {
    Term(String),
    /// A prefix, a wildcard or a regular expression.
    Pattern(Rc<dyn Fn(&str) -> bool>),
}

impl Word {
    pub fn matches(&self, token: &str) -> bool {
        match self {
            Self::Term(term) => term == token,
            Self::Pattern(accepts) => accepts(token),
        }
    }
}

/// All that the query looks for, in any field, apart from what it excludes.
pub fn sought_words(_query: &Query, _shard: &ShardContext) -> Result<Vec<Sought>, ApiError> {
    todo!()
}
