//! What travels on a connection.
//!
//! A frame is `length: u32, kind: u8, call: u64, name length: u8, name, body`. Numbers are big-endian, and the body
//! is MessagePack with named fields, so that a later release can add some.

use std::io;

use bytes::{Buf, BufMut, BytesMut};
use futures::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufWriter, ReadHalf, WriteHalf};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

/// Above the largest request body that a node accepts, with room for its envelope.
pub(crate) const MAX_FRAME_BYTES: usize = 256 << 20;
/// Until the handshake is done, the other end is given no room to make this one allocate.
const MAX_HANDSHAKE_BYTES: usize = 4 << 10;
/// A connection lets go of a read buffer that one frame has grown past this.
const MAX_KEPT_BUFFER_BYTES: usize = 4 << 20;
const WRITE_BUFFER_BYTES: usize = 32 << 10;
const LENGTH_BYTES: usize = size_of::<u32>();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Hello = 0,
    Message = 1,
    Call = 2,
    /// Nobody waits for this call's reply any more.
    Cancel = 3,
    Reply = 4,
    /// The call's handler was not run. The body says why.
    Declined = 5,
    /// The call's handler ran and left no reply. The body says why.
    Broken = 6,
    /// The node is closing, and has run none of the calls that are still unanswered.
    Goodbye = 7,
}

impl Kind {
    fn from_byte(byte: u8) -> Option<Self> {
        use Kind::*;
        [Hello, Message, Call, Cancel, Reply, Declined, Broken, Goodbye].into_iter().find(|&kind| kind as u8 == byte)
    }
}

/// A frame ready to be written.
pub(crate) struct Encoded(Vec<u8>);

impl Encoded {
    pub fn new(kind: Kind, call: u64, name: &str, body: &impl Serialize) -> Result<Self, String> {
        let mut frame = Self::head(kind, call, name);
        rmp_serde::encode::write_named(&mut frame, body).map_err(|error| format!("cannot encode [{name}]: {error}"))?;
        if frame.len() > MAX_FRAME_BYTES {
            return Err(format!("{} bytes are more than the {MAX_FRAME_BYTES} that nodes send at once", frame.len()));
        }
        Ok(Self::sealed(frame))
    }

    /// A frame whose body is plain text.
    pub fn notice(kind: Kind, call: u64, text: &str) -> Self {
        let mut frame = Self::head(kind, call, "");
        frame.put_slice(text.as_bytes());
        Self::sealed(frame)
    }

    pub fn size_bytes(&self) -> usize {
        self.0.len()
    }

    fn head(kind: Kind, call: u64, name: &str) -> Vec<u8> {
        let mut frame = Vec::with_capacity(256);
        frame.put_u32(0);
        frame.put_u8(kind as u8);
        frame.put_u64(call);
        frame.put_u8(name.len() as u8);
        frame.put_slice(name.as_bytes());
        frame
    }

    fn sealed(mut frame: Vec<u8>) -> Self {
        let length = (frame.len() - LENGTH_BYTES) as u32;
        frame[..LENGTH_BYTES].copy_from_slice(&length.to_be_bytes());
        Self(frame)
    }
}

/// A frame that was read.
pub(crate) struct Frame {
    pub kind: Kind,
    pub call: u64,
    pub name: BytesMut,
    body: BytesMut,
}

impl Frame {
    fn parse(mut bytes: BytesMut) -> Option<Self> {
        let kind = Kind::from_byte(bytes.try_get_u8().ok()?)?;
        let call = bytes.try_get_u64().ok()?;
        let name_length = usize::from(bytes.try_get_u8().ok()?);
        let name = (name_length <= bytes.len()).then(|| bytes.split_to(name_length))?;
        Some(Self { kind, call, name, body: bytes })
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, String> {
        rmp_serde::from_slice(&self.body).map_err(|error| format!("cannot decode a {:?} frame: {error}", self.kind))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn unexpected(&self) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, format!("unexpected {:?} frame", self.kind))
    }
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(crate) struct Connection {
    pub reader: Reader,
    pub writer: Writer,
}

impl Connection {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let (read, write) = tokio::io::split(stream);
        let reader = LengthDelimitedCodec::builder().max_frame_length(MAX_HANDSHAKE_BYTES).new_read(read);
        Self { reader: Reader(reader), writer: Writer(BufWriter::with_capacity(WRITE_BUFFER_BYTES, write)) }
    }
}

pub(crate) struct Reader(FramedRead<ReadHalf<Box<dyn Stream>>, LengthDelimitedCodec>);

impl Reader {
    pub fn allow_large_frames(&mut self) {
        self.0.decoder_mut().set_max_frame_length(MAX_FRAME_BYTES);
    }

    /// The next frame. The end of the stream is an error. Dropping the future loses nothing.
    pub async fn next(&mut self) -> io::Result<Frame> {
        let bytes = self.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        if bytes.len() > MAX_KEPT_BUFFER_BYTES {
            let buffer = self.0.read_buffer_mut();
            *buffer = BytesMut::from(&buffer[..]);
        }
        Frame::parse(bytes).ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "malformed frame"))
    }
}

pub(crate) struct Writer(BufWriter<WriteHalf<Box<dyn Stream>>>);

impl Writer {
    pub async fn write(&mut self, frame: &Encoded) -> io::Result<()> {
        self.0.write_all(&frame.0).await
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        self.0.flush().await
    }

    pub async fn send(&mut self, frame: &Encoded) -> io::Result<()> {
        self.write(frame).await?;
        self.flush().await
    }
}
