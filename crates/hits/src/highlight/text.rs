//! One value of a field, measured in characters, with its marks.

use std::cell::OnceCell;
use std::ops::Range;

use skerry_dsl::{Highlight, Highlighter};
use unicode_segmentation::UnicodeSegmentation;

use super::Fragment;
use super::marks::{Mark, Marker};

pub(super) struct Text<'t> {
    text: &'t str,
    /// The byte at which each character starts. It is empty for ASCII.
    starts: Vec<usize>,
    /// In order.
    pub marks: Vec<Mark>,
    /// Only the plain highlighter needs these.
    pub tokens: Vec<Range<usize>>,
    words: OnceCell<Boundaries>,
    sentences: OnceCell<Boundaries>,
}

/// Ascending places in a text, which include both its ends.
pub(super) struct Boundaries(Vec<usize>);

impl Boundaries {
    /// The last before a place, or else the start.
    pub fn preceding(&self, place: usize) -> usize {
        self.0[self.0.partition_point(|&boundary| boundary < place).saturating_sub(1)]
    }

    /// The first after a place, or else the end.
    pub fn following(&self, place: usize) -> usize {
        self.0[self.0.partition_point(|&boundary| boundary <= place).min(self.0.len() - 1)]
    }
}

impl<'t> Text<'t> {
    pub fn new(text: &'t str) -> Self {
        let starts = if text.is_ascii() { Vec::new() } else { text.char_indices().map(|(start, _)| start).collect() };
        Self { text, starts, marks: Vec::new(), tokens: Vec::new(), words: OnceCell::new(), sentences: OnceCell::new() }
    }

    pub fn len(&self) -> usize {
        self.char_at(self.text.len())
    }

    fn char_at(&self, byte: usize) -> usize {
        if self.starts.is_empty() { byte } else { self.starts.partition_point(|&start| start < byte) }
    }

    pub fn slice(&self, chars: Range<usize>) -> &'t str {
        let byte = |char: usize| match self.starts.is_empty() {
            true => char.min(self.text.len()),
            false => self.starts.get(char).copied().unwrap_or(self.text.len()),
        };
        &self.text[byte(chars.start.min(chars.end))..byte(chars.end)]
    }

    /// Finds the marks within the first `limit` characters.
    pub fn mark(&mut self, markers: &[Marker], limit: usize, highlighter: Highlighter) {
        let (mut marks, mut tokens) = (Vec::new(), Vec::new());
        // A word that straddles the limit is analysed whole.
        let analysed = if limit >= self.len() { self.text } else { self.slice(0..self.words().following(limit)) };
        let in_chars = |bytes: &Range<usize>| self.char_at(bytes.start)..self.char_at(bytes.end);
        for (number, marker) in markers.iter().enumerate() {
            let keeps_tokens = number == 0 && highlighter == Highlighter::Plain;
            marker.mark(analysed, &mut marks, |token| tokens.extend(keeps_tokens.then(|| in_chars(&token))));
        }
        if highlighter == Highlighter::FastVector {
            marks.dedup_by(|next, phrase| {
                phrase.span.end = if next.continues { next.span.end } else { phrase.span.end };
                next.continues
            });
        }
        marks.iter_mut().for_each(|mark| mark.span = in_chars(&mark.span));
        marks.retain(|mark| mark.span.start <= limit && !mark.span.is_empty());
        marks.sort_by_key(|mark| (mark.span.start, mark.span.end));
        marks.dedup_by_key(|mark| mark.span.clone());
        (self.marks, self.tokens) = (marks, tokens);
    }

    pub fn words(&self) -> &Boundaries {
        // As in Java, a hyphen between letters is part of a word.
        let is_letter = |at: usize| self.text.as_bytes().get(at).is_some_and(u8::is_ascii_alphabetic);
        let joins = |at: usize| {
            self.text.as_bytes().get(at) == Some(&b'-') && is_letter(at.wrapping_sub(1)) && is_letter(at + 1)
        };
        let starts = || self.text.split_word_bound_indices().map(|(start, _)| start);
        self.words.get_or_init(|| self.boundaries(starts().filter(|&at| !joins(at) && !joins(at.wrapping_sub(1)))))
    }

    pub fn sentences(&self) -> &Boundaries {
        self.sentences.get_or_init(|| {
            // As in Java, the end of a line does not end a sentence.
            let unwrapped = self.text.replace(['\n', '\r'], " ");
            self.boundaries(unwrapped.split_sentence_bound_indices().map(|(start, _)| start))
        })
    }

    fn boundaries(&self, bytes: impl Iterator<Item = usize>) -> Boundaries {
        Boundaries(bytes.chain([self.text.len()]).map(|byte| self.char_at(byte)).collect())
    }

    pub fn write(&self, fragment: &Fragment, options: &Highlight) -> String {
        let (mut out, mut written) = (String::new(), fragment.chars.start);
        let mut marks = self.marks[fragment.marks.clone()].iter().peekable();
        while let Some(mark) = marks.next() {
            let (start, mut end) = (mark.span.start.max(written), mark.span.end);
            while let Some(overlapping) = marks.next_if(|next| next.span.start < end) {
                end = end.max(overlapping.span.end);
            }
            let tag = if options.highlighter == Highlighter::FastVector { mark.sought } else { 0 };
            append(&mut out, self.slice(written..start), options);
            out.push_str(&options.pre_tags[tag % options.pre_tags.len()]);
            written = end.min(fragment.chars.end);
            append(&mut out, self.slice(start..written), options);
            out.push_str(&options.post_tags[tag % options.post_tags.len()]);
        }
        append(&mut out, self.slice(written..fragment.chars.end), options);
        if options.highlighter == Highlighter::Unified { out.trim_matches(|char| char <= ' ').to_owned() } else { out }
    }
}

fn append(out: &mut String, text: &str, options: &Highlight) {
    if !options.escapes_html {
        return out.push_str(text);
    }
    for char in text.chars() {
        match char {
            '"' => out.push_str("&quot;"),
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '\'' => out.push_str("&#x27;"),
            '/' => out.push_str("&#x2F;"),
            _ => out.push(char),
        }
    }
}
