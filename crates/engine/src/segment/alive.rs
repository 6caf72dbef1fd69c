//! The file that says which of a segment's documents are not deleted: one bit for each, nested ones included.

use std::sync::Arc;

use skerry_storage::Result;

use super::DocId;
use super::bits::Bits;
use super::sections::{SectionWriter, Sections, Tag, WHOLE_FILE};
use crate::files::{FileWriter, SealedFile};

pub const EXTENSION: &str = "del";
const TAG: Tag = *b"live";

pub struct Alive {
    pub file: Arc<SealedFile>,
    pub bits: Arc<Bits>,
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
        Self { file, bits: Arc::new(Bits::new(words)) }
    }
}
