//! How often the rare paths were taken. A simulation that never reaches one proves nothing about it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

macro_rules! paths {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Path {
            $($(#[$doc])* $name,)*
        }

        impl Path {
            pub const ALL: &[Path] = &[$(Self::$name,)*];
        }
    };
}

paths! {
    WriteAcknowledged,
    WriteUnknown,
    /// A write that its client never saw acknowledged was committed by a later primary.
    WriteInherited,
    /// A conflict, a missing document or a no-op.
    AnswerWithoutEntry,
    RefreshAcknowledged,
    ReadByFollower,
    /// A primary with no master confirmed a read with its followers.
    ReadWhileDetached,
    StaleRead,
    TailFull,
    TermStarted,
    /// A primary heard of a newer term, with requests still waiting.
    RequestAbandoned,
    /// Two copies of a shard each took themselves for its primary.
    TwoPrimaries,
    TermRenewalAsked,
    HandOverAsked,
    AddAsked,
    AddAbandoned,
    RemovalAsked,
    LogRolledBack,
    JumpToManifest,
    FetchFailed,
    UnsyncedWritesLost,
    DiskFailed,
    CopyLost,
    CopyDeleted,
    MasterElected,
    TwoMasters,
    ApiReplyLost,
    RecordsLost,
    /// The run was cut short: the API went back in time, and a master wrote that had no way to know.
    LossUnnoticed,
    DataLossAccepted,
    TargetSeeded,
    SourceLogTrimmed,
    LayoutSwitched,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<Path, u64>);

impl Coverage {
    pub fn hit(&mut self, path: Path) {
        *self.0.entry(path).or_default() += 1;
    }

    pub fn count(&self, path: Path) -> u64 {
        self.0.get(&path).copied().unwrap_or(0)
    }
}

impl AddAssign<&Coverage> for Coverage {
    fn add_assign(&mut self, other: &Coverage) {
        for (&path, count) in &other.0 {
            *self.0.entry(path).or_default() += count;
        }
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Path::ALL.iter().try_for_each(|&path| writeln!(f, "{:>12}  {path:?}", self.count(path)))
    }
}
