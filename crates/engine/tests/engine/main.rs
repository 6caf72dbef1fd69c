#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as it does")]

mod checks;
mod crashes;
mod files;
mod history;
mod readers;
mod types;
mod writing;
