//! Identifiers and counters. Numbers that must never be swapped each have a type.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

macro_rules! counter {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl $name {
            #[must_use]
            pub fn next(self) -> Self {
                Self(self.0 + 1)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

/// Random identifiers are written as hexadecimal, which suits file names and Kubernetes names alike.
macro_rules! random_id {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:01$x}", self.0, 2 * size_of::<$inner>())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({:x})", stringify!($name), self.0)
            }
        }

        impl FromStr for $name {
            type Err = std::num::ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                <$inner>::from_str_radix(text, 16).map(Self)
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = std::num::ParseIntError;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }
    };
}

random_id! {
    /// A node's identity. It lives on the volume, so a pod that returns with an empty disk is a new node.
    NodeId(u64)
}
random_id! {
    /// One run of a process, or of a shard copy within it. A restart draws a new one.
    RunId(u64)
}
random_id! {
    /// An index's identity. A name can be reused; this cannot.
    IndexUuid(u128)
}
random_id! {
    /// One snapshot in a repository. A name can be reused; this cannot.
    SnapshotId(u128)
}
random_id! {
    /// One incarnation of a shard copy. A copy that is rebuilt from nothing gets a new one.
    CopyId(u64)
}

counter! {
    /// Rises with every start of a primary. A copy refuses messages from an older term. The first is 1.
    Term(u64)
}
counter! {
    /// A place in one shard's log. The first entry is at 1; 0 is the empty log. It is not a `_seq_no`.
    Position(u64)
}
counter! {
    /// The `_seq_no` that clients see. The first is 0.
    SeqNo(u64)
}
counter! {
    /// Rises with every change to an index's mapping or analysis settings.
    MappingVersion(u64)
}
counter! {
    /// Names one division of an index into shards. Resharding makes a new one.
    LayoutId(u32)
}

/// One shard of one layout of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ShardId {
    pub index: IndexUuid,
    pub layout: LayoutId,
    pub number: u32,
}

impl fmt::Display for ShardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.index, self.layout, self.number)
    }
}
