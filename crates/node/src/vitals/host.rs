//! The process and its machine, as Linux shows them. What the system does not tell is `None`.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};

use super::{DiskUsage, cgroup};

/// `/proc` counts CPU time in hundredths of a second.
const MILLIS_PER_TICK: u64 = 10;
/// Over a shorter time, a share of whole ticks says little.
const SHORTEST_WINDOW: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    pub os: String,
    pub arch: String,
    pub processors: u64,
    pub load_average: Option<[f64; 3]>,
    /// The container's, if it has a limit.
    pub memory: Option<Memory>,
    pub disk: Option<DiskUsage>,
    pub pid: u32,
    pub uptime_ms: u64,
    pub cpu_ms: Option<u64>,
    /// The process's share of its processors since it was last measured.
    pub cpu_percent: Option<u64>,
    pub resident_bytes: Option<u64>,
    pub virtual_bytes: Option<u64>,
    pub open_files: Option<u64>,
    pub max_open_files: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub total_bytes: u64,
    pub used_bytes: u64,
}

impl Memory {
    pub fn used_percent(self) -> u64 {
        self.used_bytes * 100 / self.total_bytes.max(1)
    }
}

pub(crate) struct HostMeter {
    started: Instant,
    window: Mutex<Window>,
}

struct Window {
    since: Instant,
    cpu_ms: u64,
    /// That of the window before.
    percent: Option<u64>,
}

impl HostMeter {
    pub fn start() -> Self {
        let started = Instant::now();
        let window = Window { since: started, cpu_ms: cpu_ms(&read("/proc/self/stat")).unwrap_or(0), percent: None };
        Self { started, window: Mutex::new(window) }
    }

    /// It waits for the disk.
    pub fn measure(&self, data_dir: &Path) -> Host {
        let processors = std::thread::available_parallelism().map_or(1, NonZeroUsize::get) as u64;
        let (status, cpu_ms) = (read("/proc/self/status"), cpu_ms(&read("/proc/self/stat")));
        let loads: Vec<f64> = read("/proc/loadavg").split(' ').take(3).filter_map(|it| it.parse().ok()).collect();
        Host {
            os: std::env::consts::OS.to_owned(),
            arch: std::env::consts::ARCH.to_owned(),
            processors,
            load_average: loads.try_into().ok(),
            memory: memory(),
            disk: disk_usage(data_dir),
            pid: std::process::id(),
            uptime_ms: self.started.elapsed().as_millis() as u64,
            cpu_ms,
            cpu_percent: cpu_ms.and_then(|cpu_ms| self.cpu_percent(cpu_ms, processors)),
            resident_bytes: kibibytes(&status, "VmRSS:"),
            virtual_bytes: kibibytes(&status, "VmSize:"),
            open_files: fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as u64),
            max_open_files: getrlimit(Resource::Nofile).current,
        }
    }

    fn cpu_percent(&self, cpu_ms: u64, processors: u64) -> Option<u64> {
        let mut window = self.window.lock();
        let elapsed = window.since.elapsed();
        if elapsed >= SHORTEST_WINDOW {
            let percent = cpu_ms.saturating_sub(window.cpu_ms) * 100 / (elapsed.as_millis() as u64 * processors);
            *window = Window { since: Instant::now(), cpu_ms, percent: Some(percent.min(100)) };
        }
        window.percent
    }
}

pub(crate) fn disk_usage(dir: &Path) -> Option<DiskUsage> {
    let disk = rustix::fs::statvfs(dir).ok()?;
    Some(DiskUsage {
        // As `df` counts: blocks that are reserved for others are neither used nor free.
        total_bytes: (disk.f_blocks.saturating_sub(disk.f_bfree) + disk.f_bavail) * disk.f_frsize,
        available_bytes: disk.f_bavail * disk.f_frsize,
    })
}

/// The container's if it has a limit below the machine's, and otherwise the machine's.
pub fn memory() -> Option<Memory> {
    [machine_memory(), cgroup::memory(|path| read(path))].into_iter().flatten().min_by_key(|it| it.total_bytes)
}

/// The process's memory that the system cannot take back.
pub(super) fn anonymous_bytes() -> Option<u64> {
    kibibytes(&read("/proc/self/status"), "RssAnon:")
}

fn machine_memory() -> Option<Memory> {
    let text = read("/proc/meminfo");
    let total_bytes = kibibytes(&text, "MemTotal:")?;
    Some(Memory { total_bytes, used_bytes: total_bytes.saturating_sub(kibibytes(&text, "MemAvailable:")?) })
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

pub(super) fn labelled(text: &str, label: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

fn kibibytes(text: &str, label: &str) -> Option<u64> {
    Some(labelled(text, label)? * 1024)
}

/// User and system time are the 12th and 13th fields after the program's name, which can hold anything.
fn cpu_ms(stat: &str) -> Option<u64> {
    let mut ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).map(|field| field.parse::<u64>().ok());
    Some((ticks.next()?? + ticks.next()??) * MILLIS_PER_TICK)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_read_from_the_systems_text_or_not_at_all() {
        assert_eq!(cpu_ms("7 (a) b) S 1 7 7 0 -1 4194304 90 0 0 0 12 30 5 5 20 0"), Some(420));
        assert_eq!(cpu_ms(""), None);
        assert_eq!(kibibytes("VmPeak:\t 9 kB\nVmRSS:\t    2 kB\n", "VmRSS:"), Some(2048));
        assert_eq!(kibibytes("VmPeak:\t 9 kB\n", "VmRSS:"), None);
    }
}
