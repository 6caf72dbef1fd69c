//! What can go wrong with stored data.

use std::io;
use std::path::{Path, PathBuf};

use skerry_model::{ApiError, ErrorKind, Position};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("{} has format {found}, and this release of Skerry reads up to {supported}", path.display())]
    NewerFormat { path: PathBuf, found: u32, supported: u32 },
    #[error("{} is in use by another process", path.display())]
    Locked { path: PathBuf },
    /// After a failed fsync the kernel may have dropped the data, and a second fsync would not say so.
    #[error("an earlier write to {} failed, so it must be opened again", path.display())]
    Poisoned { path: PathBuf },
    #[error("position {0} is out of the log's range")]
    OutOfRange(Position),
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub fn damaged(path: impl Into<PathBuf>, reason: impl ToString) -> Self {
        Self::Damaged { path: path.into(), reason: reason.to_string() }
    }

    /// Whether stored data is wrong or gone, so that only another copy can mend it.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged { .. })
    }

    pub fn check_format(path: &Path, found: u32, supported: u32) -> Result<()> {
        if found > supported { Err(Self::NewerFormat { path: path.into(), found, supported }) } else { Ok(()) }
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        ErrorKind::Internal.because(error.to_string())
    }
}

/// Names the file in an I/O error.
pub trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;

    /// For a file that must exist: its absence is damage.
    fn required_at(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.into(), source })
    }

    fn required_at(self, path: &Path) -> Result<T> {
        match self {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::damaged(path, "it is missing")),
            other => other.at(path),
        }
    }
}
