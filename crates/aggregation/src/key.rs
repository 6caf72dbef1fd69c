//! The key of a bucket, in a form that means the same on every shard.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Key {
    /// The lack of a value, which sorts first.
    Null,
    Long(i64),
    Unsigned(u64),
    Double(f64),
    Term(Vec<u8>),
    List(Vec<Key>),
}

impl Key {
    pub fn as_f64(&self) -> f64 {
        match *self {
            Self::Long(number) => number as f64,
            Self::Unsigned(number) => number as f64,
            Self::Double(number) => number,
            _ => f64::NAN,
        }
    }

    /// The number, with any fraction dropped, or 0 if this is no number.
    pub fn as_integer(&self) -> i128 {
        match *self {
            Self::Long(number) => number.into(),
            Self::Unsigned(number) => number.into(),
            Self::Double(number) => number as i128,
            _ => 0,
        }
    }

    /// A key of several fields has a part for each, and any other is its own only part.
    pub fn parts(&self) -> &[Self] {
        if let Self::List(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    pub fn heap_bytes(&self) -> usize {
        if let Self::Term(term) = self { term.len() } else { 0 }
    }

    fn class(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Long(_) | Self::Unsigned(_) | Self::Double(_) => 1,
            Self::Term(_) => 2,
            Self::List(_) => 3,
        }
    }
}

/// Numbers compare by value, since a field may be a long in one index and a double in another.
impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Long(a), Self::Long(b)) => a.cmp(b),
            (Self::Term(a), Self::Term(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) => a.cmp(b),
            _ => (self.class().cmp(&other.class()))
                .then_with(|| self.as_f64().total_cmp(&other.as_f64()))
                .then_with(|| self.as_integer().cmp(&other.as_integer())),
        }
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}
