//! The commands that this node has submitted and still waits on.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::Instant;

use parking_lot::Mutex;
use skerry_cluster::command::Command;

use crate::vitals::PendingChange;

#[derive(Default)]
pub(super) struct Pending(Mutex<BTreeMap<u64, (String, Instant)>>);

/// Keeps a command on the list until it is dropped.
pub(super) struct Listed<'a>(&'a Pending, u64);

impl Pending {
    pub fn add(&self, number: u64, command: &Command) -> Listed<'_> {
        let mut kind = FirstWord(String::new());
        write!(kind, "{command:?}").ok();
        self.0.lock().insert(number, (kind.0, Instant::now()));
        Listed(self, number)
    }

    pub fn list(&self) -> Vec<PendingChange> {
        let change = |(&number, (kind, since)): (&u64, &(String, Instant))| PendingChange {
            number,
            kind: kind.clone(),
            waited_ms: since.elapsed().as_millis() as u64,
        };
        self.0.lock().iter().map(change).collect()
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}

/// Stops the formatting after a variant's name, since what follows can be large or secret.
struct FirstWord(String);

impl Write for FirstWord {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend(text.chars().take_while(char::is_ascii_alphabetic));
        Err(fmt::Error)
    }
}
