//! The file layer and the write-ahead log. Everything here blocks.

pub mod codec;
mod error;
mod fs;
mod log;
mod record;

pub use error::{AtPath, Error, Result};
pub use fs::{CrashingFileSystem, DirectoryLock, File, FileSystem, OsFileSystem, lock_directory};
pub use log::{Log, LogSyncer};
pub use record::{decode_record, encode_record, read_record, write_record};
