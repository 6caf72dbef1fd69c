//! Opens a file, as often as needed, as UTF-8 text whose lines end in `\n`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

pub const NOT_UTF8: &str = "is not UTF-8; name the file's encoding, as in --encoding windows-1252";
const HEAD_BYTES: u64 = 1 << 20;

pub type Text = Box<dyn BufRead + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A header, then one row for each document
    Csv,
    /// An array of objects, or objects one after another
    Json,
    /// One object on each line
    Jsonl,
}

pub struct Input {
    file: File,
    /// In lower case, without `.gz`.
    name: String,
    gzipped: bool,
    encoding: Option<&'static Encoding>,
    progress: ProgressBar,
}

impl Input {
    pub fn new(path: &Path, encoding: Option<&str>, progress: ProgressBar) -> Result<Self> {
        let encoding = encoding
            .map(|label| Encoding::for_label(label.as_bytes()).with_context(|| format!("unknown encoding [{label}]")))
            .transpose()?;
        let file = open_seekable(path)?;
        progress.set_length(file.metadata()?.len());
        let name = path.to_string_lossy().to_lowercase();
        let gzipped = name.ends_with(".gz");
        Ok(Self { file, name: name.trim_end_matches(".gz").to_owned(), gzipped, encoding, progress })
    }

    /// Reads from the start. Readers share the file's position, so only the latest may be used.
    pub fn text(&self) -> Result<Text> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        self.progress.reset();
        let file = self.progress.wrap_read(file);
        let bytes: Box<dyn Read + Send> =
            if self.gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(self.encoding).bom_override(true).strip_bom(true).utf8_passthru(true);
        Ok(Box::new(BufReader::with_capacity(1 << 16, Newlines { inner: decoder.build(bytes), after_return: false })))
    }

    /// The start of the text, from which its layout is judged.
    pub fn head(&self) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        self.text()?.take(HEAD_BYTES).read_to_end(&mut head)?;
        if head.trim_ascii().is_empty() {
            bail!("the file is empty");
        }
        if let Some(at) = memchr::memchr(0, &head) {
            let line = memchr::memchr_iter(b'\n', &head[..at]).count() + 1;
            bail!(
                "line {line} holds a NUL byte, which text does not: remove it, save a spreadsheet as CSV, unpack an \
                 archive, or pass --encoding"
            );
        }
        Ok(head)
    }

    pub fn format(&self) -> Result<Format> {
        let head = self.head()?;
        let first_line = head.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
        let extension = self.name.rsplit('.').next().unwrap_or_default();
        Ok(match (extension, first_line) {
            ("csv" | "tsv", _) => Format::Csv,
            (_, [b'[', ..] | b"{") => Format::Json,
            ("jsonl" | "ndjson", _) | (_, [b'{', .., b'}']) => Format::Jsonl,
            ("json", _) | (_, [b'{', ..]) => Format::Json,
            _ => Format::Csv,
        })
    }
}

/// A pipe is copied to a temporary file, since a file is read more than once.
fn open_seekable(path: &Path) -> io::Result<File> {
    let mut pipe: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ if path.is_file() => return File::open(path),
        _ => Box::new(File::open(path)?),
    };
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut copy)?;
    Ok(copy)
}

/// Turns `\r\n` and `\r` into `\n`.
struct Newlines<R> {
    inner: R,
    after_return: bool,
}

impl<R: Read> Read for Newlines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.inner.read(buffer)?;
            if !self.after_return && memchr::memchr(b'\r', &buffer[..read]).is_none() {
                return Ok(read);
            }
            let mut kept = 0;
            for at in 0..read {
                let byte = buffer[at];
                if !(byte == b'\n' && self.after_return) {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.after_return = byte == b'\r';
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
