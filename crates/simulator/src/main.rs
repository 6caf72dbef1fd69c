//! Runs a range of seeds, and says which of them broke a promise.

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use skerry_simulator::{Coverage, Options, Sabotage};

#[derive(Parser)]
#[command(about)]
struct Flags {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 1000)]
    seeds: u64,
    /// Print what happens in each
    #[arg(long)]
    trace: bool,
    /// Break one rule on purpose, to see the checks catch it
    #[arg(long)]
    sabotage: Option<Sabotage>,
}

fn main() -> ExitCode {
    let Flags { from, seeds, trace, sabotage } = Flags::parse();
    if !trace {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let (started, mut coverage, mut failures) = (Instant::now(), Coverage::default(), 0);
    for seed in from..from.saturating_add(seeds) {
        match skerry_simulator::run(seed, Options { trace, sabotage }) {
            Ok(reached) => coverage += &reached,
            Err(broken) => {
                println!("seed {seed}: {broken}");
                failures += 1;
            }
        }
    }
    println!("{coverage}{seeds} seeds in {:.1?}: {failures} failed", started.elapsed());
    if failures == 0 {
        return ExitCode::SUCCESS;
    }
    println!("replay one with --from SEED --seeds 1 --trace");
    ExitCode::FAILURE
}
