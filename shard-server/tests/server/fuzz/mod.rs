//! Seeded mutations of valid input. Whatever comes of them must be an answer or a refusal, and never a panic.
//!
//! Each target tries a few hundred cases. With `SKERRY_FUZZ_SECONDS` it goes on for that long, from `SKERRY_FUZZ_SEED`.

mod files;
mod mutate;
mod requests;

use std::env;
use std::time::{Duration, Instant};

use fastrand::Rng;

const QUICK_CASES: u64 = 250;

/// A generator for each case. Its first seed is the case's number.
fn cases() -> impl Iterator<Item = (u64, Rng)> {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = number("SKERRY_FUZZ_SEED").unwrap_or(0);
    let deadline = number("SKERRY_FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let goes_on = move |seed: &u64| match deadline {
        Some(deadline) if Instant::now() >= deadline => {
            println!("{} cases", seed - first);
            false
        }
        Some(_) => true,
        None => *seed < first + QUICK_CASES,
    };
    (first..).take_while(goes_on).map(|seed| (seed, Rng::with_seed(seed)))
}
