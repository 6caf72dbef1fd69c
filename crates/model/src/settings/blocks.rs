//! The `index.blocks.*` settings, each of which forbids some uses of an index.

use crate::{ApiError, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    ReadMetadata,
    WriteMetadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// What follows `index.blocks.`.
    pub name: &'static str,
    pub id: u8,
    pub description: &'static str,
    pub forbids: &'static [Use],
}

const DISK_IS_FULL: u8 = 12;

pub const BLOCKS: [Block; 5] = [
    Block {
        name: "read_only",
        id: 5,
        description: "index read-only (api)",
        forbids: &[Use::Write, Use::WriteMetadata],
    },
    Block { name: "read", id: 7, description: "index read (api)", forbids: &[Use::Read] },
    Block { name: "write", id: 8, description: "index write (api)", forbids: &[Use::Write] },
    Block {
        name: "metadata",
        id: 9,
        description: "index metadata (api)",
        forbids: &[Use::ReadMetadata, Use::WriteMetadata],
    },
    Block {
        name: "read_only_allow_delete",
        id: DISK_IS_FULL,
        description: "index has read-only-allow-delete block",
        forbids: &[Use::Write],
    },
];

impl Block {
    pub(super) fn refusal(&self, index: &str) -> ApiError {
        let (kind, status) = match self.id {
            DISK_IS_FULL => (ErrorKind::BlockedForNow, "TOO_MANY_REQUESTS"),
            _ => (ErrorKind::Blocked, "FORBIDDEN"),
        };
        kind.because(format!("index [{index}] blocked by: [{status}/{}/{}];", self.id, self.description))
    }
}
