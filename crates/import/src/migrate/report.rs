//! What a migration tells the person who runs it.

use std::cell::Cell;
use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::summary::{count, printable};

/// Without a terminal there is no bar, and a line this often takes its place.
const LINE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Report {
    bar: ProgressBar,
    problems: Cell<u64>,
    last_line: Cell<Instant>,
}

impl Report {
    pub fn new() -> Result<Self> {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} documents, {eta} left")?;
        Ok(Self { bar: ProgressBar::hidden().with_style(style), problems: 0.into(), last_line: Instant::now().into() })
    }

    /// A reader that has gone away is no reason to stop copying.
    pub fn say(&self, line: impl Display) {
        self.bar.suspend(|| writeln!(std::io::stdout(), "{}", printable(&line.to_string())).ok());
        self.last_line.set(Instant::now());
    }

    /// Something in which the target falls short of the source.
    pub fn problem(&self, subject: impl Display, what: impl Display) {
        self.problems.set(self.problems.get() + 1);
        self.say(format_args!("Problem: {subject}: {what}"));
    }

    /// A failure is a problem, after which the rest goes on.
    pub fn unless_failed<T>(&self, subject: impl Display, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problem(subject, format_args!("not copied: {error:#}"))).ok()
    }

    pub fn expect(&self, documents: u64) {
        self.bar.set_length(documents);
        self.bar.set_draw_target(indicatif::ProgressDrawTarget::stderr());
        self.bar.reset();
    }

    pub fn advance(&self, documents: u64) {
        self.bar.inc(documents);
        if self.bar.is_hidden() && self.last_line.get().elapsed() >= LINE_INTERVAL {
            let (done, all) = (self.bar.position(), self.bar.length().unwrap_or_default());
            self.say(format_args!("{} of {} so far.", HumanCount(done), count(all, "document")));
        }
    }

    /// Returns whether there was no problem.
    pub fn conclude(&self, outcome: &str) -> bool {
        self.bar.finish_and_clear();
        match self.problems.get() {
            0 => self.say(format_args!("{outcome}. No problems.")),
            problems => self.say(format_args!("{outcome}. See the {} above.", count(problems, "problem"))),
        }
        self.problems.get() == 0
    }
}
