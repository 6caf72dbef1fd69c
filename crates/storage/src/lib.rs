//! The file layer and the write-ahead log.
