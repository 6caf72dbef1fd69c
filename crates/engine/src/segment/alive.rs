//! The file that says which of a segment's documents are live: one bit for each.

use std::sync::Arc;

use skerry_storage::Result;

use super::DocId;
use super::sections::{SectionWriter, Sections, Tag, WHOLE_FILE};
use crate::files::{FileWriter, SealedFile};

pub const EXTENSION: &str = "del";
const TAG: Tag = *b"live";

pub struct Alive {
    pub file: Arc<SealedFile>,
    pub words: Vec<u64>,
    pub count: u32,
}

impl Alive {
    pub fn write(words: Vec<u64>, file: FileWriter) -> Result<Self> {
        let mut out = SectionWriter::new(file);
        let bytes: Vec<[u8; 8]> = words.iter().map(|word| word.to_le_bytes()).collect();
        out.put_section(WHOLE_FILE, TAG, bytes.as_flattened())?;
        Ok(Self::new(out.finish()?, words))
    }

    pub fn open(file: Arc<SealedFile>, max_doc: DocId) -> Result<Self> {
        let bytes = Sections::open(file.clone())?.require(WHOLE_FILE, TAG)?;
        if bytes.len() != max_doc.div_ceil(64) as usize * 8 {
            return Err(file.damaged("it does not fit its segment"));
        }
        Ok(Self::new(file, bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()))
    }

    fn new(file: Arc<SealedFile>, words: Vec<u64>) -> Self {
        Self { file, count: words.iter().map(|word| word.count_ones()).sum(), words }
    }
}

/// The words of a segment without deletes.
pub fn all(max_doc: DocId) -> Vec<u64> {
    let mut words = vec![u64::MAX; max_doc as usize / 64];
    words.extend((!max_doc.is_multiple_of(64)).then(|| (1 << (max_doc % 64)) - 1));
    words
}
