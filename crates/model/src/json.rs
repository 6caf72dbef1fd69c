//! Writes JSON straight into a buffer, for answers that are too frequent to build as a tree first.

use serde::Serialize;

pub fn write_array<T>(out: &mut Vec<u8>, elements: &[T], mut write: impl FnMut(&T, &mut Vec<u8>)) {
    out.push(b'[');
    for (index, element) in elements.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(element, out);
    }
    out.push(b']');
}

pub fn write_value(value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("plain values serialise, and a vector takes every write");
}

/// A JSON object that is being written.
pub struct Object<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl Object<'_> {
    pub fn write(out: &mut Vec<u8>, members: impl FnOnce(&mut Object)) {
        out.push(b'{');
        members(&mut Object { out, is_empty: true });
        out.push(b'}');
    }

    fn next_member(&mut self) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        self.out
    }

    /// Starts a member whose name needs no escaping. The caller writes its value.
    pub fn key(&mut self, name: &'static str) -> &mut Vec<u8> {
        self.next_member().push(b'"');
        self.out.extend_from_slice(name.as_bytes());
        self.out.extend_from_slice(b"\":");
        self.out
    }

    pub fn escaped_key(&mut self, name: &str) -> &mut Vec<u8> {
        write_value(name, self.next_member());
        self.out.push(b':');
        self.out
    }

    pub fn put(&mut self, name: &'static str, value: &(impl Serialize + ?Sized)) {
        write_value(value, self.key(name));
    }

    pub fn put_some(&mut self, name: &'static str, value: &Option<impl Serialize>) {
        if let Some(value) = value {
            self.put(name, value);
        }
    }
}
