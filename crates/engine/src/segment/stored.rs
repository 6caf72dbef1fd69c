//! Each document's routing and source, in tantivy's document store: blocks compressed with LZ4.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use skerry_storage::codec::{put_text, take_text};
use skerry_storage::{AtPath, Result};
use tantivy::directory::{AntiCallToken, FileSlice, OwnedBytes, TerminatingWrite, WritePtr};
use tantivy::store::{Compressor, StoreReader, StoreWriter};

use super::sections::{SectionWriter, Sections, Tag, WHOLE_FILE};
use super::{DocId, Segment};
use crate::files::{FileWriter, SealedFile};

const TAG: Tag = *b"stor";
/// Fetching a document unpacks its whole block. Larger blocks compress better.
const BLOCK_BYTES: usize = 4 << 10;
/// Below this size a merge packs a segment's documents anew, so that part-filled blocks do not pile up.
const MIN_COPIED_BYTES: usize = 8 * BLOCK_BYTES;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub routing: Option<String>,
    pub source: Bytes,
}

pub struct StoredReader<'a> {
    file: &'a SealedFile,
    store: StoreReader,
}

pub fn size_bytes(sections: &Sections) -> usize {
    sections.get(WHOLE_FILE, TAG).map_or(0, |bytes| bytes.len())
}

impl<'a> StoredReader<'a> {
    pub(super) fn open(sections: &'a Sections) -> Result<Self> {
        let (file, bytes) = (&*sections.file, FileSlice::new(Arc::new(sections.require(WHOLE_FILE, TAG)?)));
        Ok(Self { file, store: StoreReader::open(bytes, 1).map_err(|error| file.damaged(error))? })
    }

    pub fn get(&self, doc: DocId) -> Result<Stored> {
        let bytes = Bytes::from_owner(self.encoded(doc)?);
        let mut rest = &bytes[..];
        let routing = take_text(&mut rest).ok_or_else(|| self.file.damaged("a stored document makes no sense"))?;
        Ok(Stored { routing: routing.map(str::to_owned), source: bytes.slice_ref(rest) })
    }

    fn encoded(&self, doc: DocId) -> Result<OwnedBytes> {
        self.store.get_document_bytes(doc).map_err(|error| self.file.damaged(error))
    }
}

/// Writes a segment's first section.
pub struct StoredWriter {
    store: StoreWriter,
    file: Arc<Mutex<FileWriter>>,
    path: PathBuf,
    encoded: Vec<u8>,
}

impl StoredWriter {
    pub fn new(file: FileWriter) -> Result<Self> {
        let (path, file) = (file.path().to_owned(), Arc::new(Mutex::new(file)));
        let sink: WritePtr = BufWriter::with_capacity(0, Box::new(Shared(file.clone())));
        let store = StoreWriter::new(sink, Compressor::Lz4, BLOCK_BYTES, false).at(&path)?;
        Ok(Self { store, file, path, encoded: Vec::new() })
    }

    pub fn add(&mut self, routing: Option<&str>, source: &[u8]) -> Result<()> {
        self.encoded.clear();
        put_text(&mut self.encoded, routing);
        self.encoded.extend_from_slice(source);
        self.store.store_bytes(&self.encoded).at(&self.path)
    }

    /// Adds a segment's live documents, without unpacking them if it can.
    pub fn add_segment(&mut self, segment: &Segment, check_cancelled: impl Fn() -> Result<()>) -> Result<()> {
        let reader = segment.stored()?;
        if segment.deleted_docs() == 0 && size_bytes(&segment.contents.sections) >= MIN_COPIED_BYTES {
            return self.store.stack(reader.store).at(&self.path);
        }
        segment.kept().try_for_each(|doc| {
            check_cancelled()?;
            self.store.store_bytes(&reader.encoded(doc)?).at(&self.path)
        })
    }

    pub fn finish(self) -> Result<SectionWriter> {
        self.store.close().at(&self.path)?;
        let file = Arc::into_inner(self.file).ok_or_else(|| io::Error::other("it is still being written"));
        let mut out = SectionWriter::new(file.at(&self.path)?.into_inner());
        out.end_section(WHOLE_FILE, TAG);
        Ok(out)
    }
}

/// A sink for tantivy's writer, which keeps what it is given.
struct Shared(Arc<Mutex<FileWriter>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl TerminatingWrite for Shared {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        Ok(())
    }
}
