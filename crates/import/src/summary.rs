//! What an import did, for the person who ran it.

use std::collections::BTreeMap;
use std::fmt;

use indicatif::HumanCount;

use crate::bulk::Outcome;

#[derive(Debug)]
pub struct Summary {
    index: String,
    notes: Vec<String>,
    imported: u64,
    replaced: u64,
    rejected: u64,
    /// The reasons for the earliest `max_listed` rejections, by line and then by order of arrival.
    listed: BTreeMap<(u64, u64), String>,
    max_listed: usize,
    pub(crate) stopped_by: Option<anyhow::Error>,
}

impl Summary {
    pub(crate) fn new(index: &str, notes: Vec<String>, max_listed: usize) -> Self {
        let (index, listed) = (index.to_owned(), BTreeMap::new());
        Self { index, notes, imported: 0, replaced: 0, rejected: 0, listed, max_listed, stopped_by: None }
    }

    pub(crate) fn add(&mut self, outcome: Outcome<u64>) {
        self.imported += outcome.imported;
        self.replaced += outcome.replaced;
        for (line, reason) in outcome.rejected {
            self.rejected += 1;
            self.listed.insert((line, self.rejected), reason);
            if self.listed.len() > self.max_listed {
                self.listed.pop_last();
            }
        }
    }

    /// Whether every row of the file is in the index.
    pub fn is_complete(&self) -> bool {
        self.rejected == 0 && self.stopped_by.is_none()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for note in &self.notes {
            writeln!(f, "{}", printable(note))?;
        }
        write!(f, "Imported {} into [{}].", count(self.imported, "document"), self.index)?;
        if self.replaced > 0 {
            write!(f, " {} replaced one with the same id.", HumanCount(self.replaced))?;
        }
        if self.rejected > 0 {
            write!(f, "\nRejected {}:", count(self.rejected, "row"))?;
        }
        for ((line, _), reason) in &self.listed {
            write!(f, "\n  line {line}: {}", printable(reason))?;
        }
        let unlisted = self.rejected - self.listed.len() as u64;
        if unlisted > 0 {
            write!(f, "\n  and {} more, which --show-rejected {} lists", HumanCount(unlisted), self.rejected)?;
        }
        self.stopped_by.iter().try_for_each(|error| write!(f, "\nThe import stopped early: {error:#}"))
    }
}

pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// A name must not be able to steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}
