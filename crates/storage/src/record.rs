//! Small files that hold one value as JSON, after a line with a checksum and a format version.

use std::io;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::fs::replace_file;
use crate::{AtPath, Error, FileSystem, Result};

const FORMAT: u32 = 1;

/// Replaces the file atomically and durably. Its directory must exist, and only one caller may write it at a time.
pub fn write_record<T: Serialize + ?Sized>(fs: &dyn FileSystem, path: &Path, value: &T) -> Result<()> {
    replace_file(fs, path, encode_record(path, value)?.as_bytes()).map(drop)
}

/// Gives `None` if there is no such file.
pub fn read_record<T: DeserializeOwned>(fs: &dyn FileSystem, path: &Path) -> Result<Option<T>> {
    match fs.read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        contents => decode_record(path, &contents.at(path)?).map(Some),
    }
}

/// The contents of a record that is kept elsewhere. The path only names it in errors.
pub fn encode_record<T: Serialize + ?Sized>(path: &Path, value: &T) -> Result<String> {
    let json = serde_json::to_string(value).map_err(io::Error::from).at(path)?;
    Ok(with_checksum(&format!("{FORMAT}\n{json}\n")))
}

pub fn decode_record<T: DeserializeOwned>(path: &Path, contents: &[u8]) -> Result<T> {
    let (format, json) = verified(contents).ok_or_else(|| Error::damaged(path, "its checksum is wrong"))?;
    Error::check_format(path, format, FORMAT)?;
    serde_json::from_str(json).map_err(|error| Error::damaged(path, error))
}

fn with_checksum(body: &str) -> String {
    format!("skerry {:08x} {body}", crc32fast::hash(body.as_bytes()))
}

fn verified(contents: &[u8]) -> Option<(u32, &str)> {
    let text = str::from_utf8(contents).ok()?;
    let body = text.splitn(3, ' ').nth(2).filter(|body| with_checksum(body) == text)?;
    let (format, json) = body.split_once('\n')?;
    Some((format.parse().ok()?, json))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CrashingFileSystem;

    fn disk(seed: u64) -> (CrashingFileSystem, &'static Path) {
        let fs = CrashingFileSystem::new(seed);
        fs.create_dir_all(Path::new("/data")).unwrap();
        (fs, Path::new("/data/record"))
    }

    #[test]
    fn a_crash_leaves_the_old_value_or_the_new_one() {
        for seed in 0..200 {
            let (fs, path) = disk(seed);
            assert_eq!(read_record::<String>(&fs, path).unwrap(), None);
            let (old, new) = ("old".repeat(500), "new".repeat(400));
            write_record(&fs, path, &old).unwrap();
            fs.stop_after(seed % 7);
            let written = write_record(&fs, path, &new).is_ok();
            fs.crash();
            let found: String = read_record(&fs, path).unwrap().unwrap();
            assert!(found == new || found == old && !written, "seed {seed}");
        }
    }

    #[test]
    fn any_flipped_byte_is_damage() {
        let (fs, path) = disk(0);
        write_record(&fs, path, &[1, 2, 3]).unwrap();
        for offset in 0..fs.read(path).unwrap().len() {
            fs.flip_byte(path, offset).unwrap();
            assert!(read_record::<Vec<u8>>(&fs, path).unwrap_err().is_damage(), "offset {offset}");
            fs.flip_byte(path, offset).unwrap();
        }
    }

    #[test]
    fn a_newer_format_is_not_mistaken_for_damage() {
        let (fs, path) = disk(0);
        replace_file(&fs, path, with_checksum("2\nanything").as_bytes()).unwrap();
        assert!(matches!(read_record::<u8>(&fs, path), Err(Error::NewerFormat { found: 2, .. })));
    }
}
