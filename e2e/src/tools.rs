//! Running programs, reading settings and waiting.

use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, thread};

/// Far above what any step takes, so that a busy machine fails no test.
const PATIENCE: Duration = Duration::from_secs(240);
const POLL_INTERVAL: Duration = Duration::from_millis(700);

pub fn setting(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("this test needs {name}: see e2e/README.md"))
}

/// Whether to run the variants that take minutes.
pub fn is_long_run() -> bool {
    env::var_os("SKERRY_E2E_LONG").is_some()
}

/// Addresses on loopback that nothing listens on. Their ports are below those that the kernel gives to connections, so
/// a process that is restarted finds its own still free.
pub fn free_addresses<const N: usize>() -> [SocketAddr; N] {
    static NEXT_PORT: AtomicU16 = AtomicU16::new(21_000);
    let bind = || TcpListener::bind(("127.0.0.1", NEXT_PORT.fetch_add(1, Relaxed)))?.local_addr();
    [(); N].map(|()| std::iter::repeat_with(bind).take(1000).find_map(Result::ok).expect("a port is free"))
}

/// A command of these space-separated words, to be run in the repository's root.
pub fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().expect("an empty command"));
    command.args(words).current_dir("..");
    command
}

/// Returns the command's output, or if it fails, its error output.
pub fn try_run(command: &mut Command, input: &str) -> Result<String, String> {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let written = child.stdin.take().expect("stdin is piped").write_all(input.as_bytes());
    let output = child.wait_with_output().expect("the child can be waited for");
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() && written.is_ok() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

#[track_caller]
pub fn run(line: &str) -> String {
    try_run(&mut command(line), "").unwrap_or_else(|error| panic!("`{line}` failed: {error}"))
}

/// Tries until `attempt` succeeds. Its error says what it saw instead.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(seen) => assert!(Instant::now() < deadline, "gave up waiting for {what}: {seen}"),
        }
        thread::sleep(POLL_INTERVAL);
    }
}
