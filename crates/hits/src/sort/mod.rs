//! The order of hits. Within a segment each key of a document is a *cell*: a `u64` of which the least sorts first.
//! Beyond a segment it is a [`SortValue`], which means the same everywhere.

mod dictionary;
mod key;
mod nested;
mod reader;

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use skerry_dsl::{Missing, Sort, SortKey, SortValue};
use skerry_query::DocAddress;

pub(crate) use self::key::Key;
pub(crate) use self::reader::KeyReader;

/// A hit that is yet to be fetched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranked {
    pub address: DocAddress,
    pub score: Option<f32>,
    /// One for each of [`keys_of`] the sort.
    pub sort: Vec<SortValue>,
    /// Its value in the field that hits are collapsed on.
    pub group: Option<SortValue>,
}

/// No sort at all is one by relevance.
pub(crate) fn keys_of(sorts: &[Sort]) -> &[Sort] {
    static RELEVANCE: [Sort; 1] = [Sort::RELEVANCE];
    if sorts.is_empty() { &RELEVANCE } else { sorts }
}

impl Ranked {
    /// Compares sort values alone.
    pub(crate) fn compare(&self, other: &Self, sorts: &[Sort]) -> Ordering {
        let by_key = keys_of(sorts).iter().zip(self.sort.iter().zip(&other.sort)).map(|(sort, (a, b))| {
            let (lacks_a, lacks_b) = (matches!(a, SortValue::Null), matches!(b, SortValue::Null));
            match &sort.key {
                _ if !lacks_a && !lacks_b => sort.order.apply(compare_values(a, b)),
                SortKey::Field(field) if field.missing == Missing::First => lacks_b.cmp(&lacks_a),
                _ => lacks_a.cmp(&lacks_b),
            }
        });
        by_key.into_iter().find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

/// Values that compare by what they mean.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Family {
    Number,
    Text,
    Ip,
}

impl Family {
    pub fn of(value: &SortValue) -> Option<Self> {
        match value {
            SortValue::Null => None,
            SortValue::Text(_) => Some(Self::Text),
            SortValue::Ip(_) => Some(Self::Ip),
            _ => Some(Self::Number),
        }
    }
}

/// A total order, in which numbers of different types compare by size.
fn compare_values(a: &SortValue, b: &SortValue) -> Ordering {
    match (a, b) {
        (SortValue::Float(a), SortValue::Float(b)) => a.total_cmp(b),
        (SortValue::Long(a), SortValue::Long(b)) => a.cmp(b),
        (SortValue::Text(a), SortValue::Text(b)) => a.cmp(b),
        (SortValue::Ip(a), SortValue::Ip(b)) => a.cmp(b),
        _ => match (as_number(a), as_number(b)) {
            (Some((a, a_lost)), Some((b, b_lost))) => a.total_cmp(&b).then(a_lost.cmp(&b_lost)),
            _ => Family::of(a).cmp(&Family::of(b)),
        },
    }
}

/// The nearest double, and what rounding to it lost, which tells large integers apart.
fn as_number(value: &SortValue) -> Option<(f64, i128)> {
    let integer = |integer: i128| Some((integer as f64, integer - integer as f64 as i128));
    match *value {
        SortValue::Long(number) | SortValue::Formatted(number, _) => integer(number.into()),
        SortValue::Unsigned(number) => integer(number.into()),
        SortValue::Float(number) => Some((number.into(), 0)),
        SortValue::Double(number) => Some((number, 0)),
        SortValue::Null | SortValue::Text(_) | SortValue::Ip(_) => None,
    }
}

/// Keeps the first of each group, among hits that are in order.
pub(crate) fn keep_best_of_groups<T>(hits: &mut Vec<T>, ranked: impl Fn(&T) -> &Ranked) {
    let group = |at: usize| ranked(&hits[at]).group.as_ref().unwrap_or(&SortValue::Null);
    let mut places: Vec<usize> = (0..hits.len()).collect();
    places.sort_by(|&a, &b| compare_values(group(a), group(b)));
    places.dedup_by(|a, b| compare_values(group(*a), group(*b)).is_eq());
    places.sort_unstable();
    let (mut kept, mut every) = (places.into_iter().peekable(), 0..);
    hits.retain(|_| kept.next_if_eq(&every.next().unwrap_or(usize::MAX)).is_some());
}
