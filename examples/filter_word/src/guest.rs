//! Skerry's guest interface. A plugin copies this file, and gives it a function `crate::transform`.
//!
//! An instance sees one document and is then thrown away, so nothing is ever freed.

use serde_json::{Value, json};

/// Reserves room for the input.
#[unsafe(no_mangle)]
pub extern "C" fn allocate(length: usize) -> *mut u8 {
    vec![0; length].leak().as_mut_ptr()
}

/// Returns the answer's address in the high half, and its length in the low half.
///
/// # Safety
/// `address` must have come from `allocate(length)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn process(address: *const u8, length: usize) -> u64 {
    // SAFETY: the caller promises that these bytes are what `allocate` reserved.
    let input = unsafe { std::slice::from_raw_parts(address, length) };
    let answer = answer(input).unwrap_or_else(|reason| json!({ "error": reason })).to_string().leak();
    (answer.as_ptr() as u64) << 32 | answer.len() as u64
}

fn answer(input: &[u8]) -> Result<Value, String> {
    let mut input: Value = serde_json::from_slice(input).map_err(|error| error.to_string())?;
    let source = input["source"].take();
    Ok(match crate::transform(&input["options"], source)? {
        Some(source) => json!({ "source": source }),
        None => json!({ "drop": true }),
    })
}
