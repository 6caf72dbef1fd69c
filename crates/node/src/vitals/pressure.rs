//! Keeps requests within the memory that the process really has left, since what they draw is only an estimate.

use std::time::Duration;
use std::{io, thread};

use skerry_model::memory::REQUEST_MEMORY;

use super::host::anonymous_bytes;

const CALM_PAUSE: Duration = Duration::from_millis(250);
const TENSE_PAUSE: Duration = Duration::from_millis(50);
/// Giving memory back stops the threads that allocate for a moment.
const LOOKS_BETWEEN_TRIMS: u32 = 4;

/// It has a thread of its own, which no overload can keep waiting, for as long as the process lasts.
pub fn watch_memory(total_bytes: u64) -> io::Result<()> {
    // Mapped segments, the program's code and the kernel's buffers need the rest.
    let usable_bytes = total_bytes / 5 * 4;
    let watch = move || {
        let mut looks = (0..LOOKS_BETWEEN_TRIMS).cycle();
        loop {
            let used_bytes = anonymous_bytes().unwrap_or(0);
            REQUEST_MEMORY.set_room(usize::try_from(usable_bytes.saturating_sub(used_bytes)).unwrap_or(usize::MAX));
            let is_tense = used_bytes > usable_bytes / 2;
            if is_tense && looks.next() == Some(0) {
                return_freed_memory();
            }
            thread::sleep(if is_tense { TENSE_PAUSE } else { CALM_PAUSE });
        }
    };
    thread::Builder::new().name("skerry-memory".to_owned()).spawn(watch).map(drop)
}

/// glibc keeps what a thread has freed for that thread's arena, where it still counts against the container.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "malloc_trim has no preconditions")]
fn return_freed_memory() {
    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

#[cfg(not(target_env = "gnu"))]
fn return_freed_memory() {}
