//! The `unified` highlighter: whole sentences up to the fragment size, ranked as small documents by BM25.

use std::ops::Range;

use foldhash::HashMap;
use skerry_dsl::{BoundaryScanner, Highlight};

use super::Fragment;
use super::text::Text;

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// The length of an average sentence.
const PIVOT: f32 = 87.0;

/// The characters and the marks of each fragment.
pub(super) fn cut(text: &Text, options: &Highlight) -> Vec<(Range<usize>, Range<usize>)> {
    let (mut parts, mut window) = (Vec::<(Range<usize>, Range<usize>)>::new(), 0..0);
    for (number, mark) in text.marks.iter().enumerate() {
        let (place, last_end) = (mark.span.start, parts.last().map_or(0, |(chars, _)| chars.end));
        let chars = match (parts.last_mut(), options.boundary_scanner, options.fragment_size as usize) {
            (Some((_, marks)), ..) if place < last_end => {
                marks.end = number + 1;
                continue;
            }
            (_, Some(BoundaryScanner::Word), _) => text.words().preceding(place + 1)..text.words().following(place),
            (.., 0) => text.sentences().preceding(place + 1)..text.sentences().following(place),
            (.., size) if window.start <= place && place + 1 < window.end => {
                narrow(text, last_end..window.end, place + 1, size)
            }
            (.., size) => {
                window = sentences_from(text, place, size);
                narrow(text, window.clone(), place + 1, size)
            }
        };
        parts.push((chars, number..number + 1));
    }
    parts
}

/// The sentence around a place, and as many of the next as fit.
fn sentences_from(text: &Text, place: usize, size: usize) -> Range<usize> {
    let sentences = text.sentences();
    let (start, mut end) = (sentences.preceding(place + 1), sentences.following(place));
    while end < text.len() && sentences.following(end) - start <= size {
        end = sentences.following(end);
    }
    start..end
}

/// Cuts what is too long between words, and keeps the words before the place rather than those after it.
fn narrow(text: &Text, Range { mut start, mut end }: Range<usize>, place: usize, size: usize) -> Range<usize> {
    if end - start > size {
        if place > start + size {
            start = start.max(text.words().preceding(place - size));
        }
        let reach = place.max(start + size);
        if reach < end {
            end = end.min(text.words().following(reach));
        }
    }
    start..end
}

pub(super) fn score(fragments: &mut [Fragment], texts: &[Text]) {
    let count = |marks: &mut dyn Iterator<Item = &super::marks::Mark>| {
        let mut counts = HashMap::<_, f32>::default();
        marks.for_each(|mark| *counts.entry((mark.sought, mark.place)).or_default() += 1.0);
        counts
    };
    let in_field = count(&mut texts.iter().flat_map(|text| &text.marks));
    // The values count as one text, with a character between each two.
    let starts: Vec<_> =
        texts.iter().scan(0, |next, text| Some(std::mem::replace(next, *next + text.len() + 1))).collect();
    let sentences = 1.0 + (texts.iter().map(|text| text.len() + 1).sum::<usize>() - 1) as f32 / PIVOT;
    for fragment in fragments {
        let norm = K1 * (1.0 - B + B * fragment.chars.len() as f32 / PIVOT);
        let weight = |word: (usize, usize)| (K1 + 1.0) * (1.0 + (sentences + 0.5) / (in_field[&word] + 0.5)).ln();
        let counts = count(&mut texts[fragment.value].marks[fragment.marks.clone()].iter());
        let sum: f64 = counts.into_iter().map(|(word, freq)| f64::from(freq / (freq + norm) * weight(word))).sum();
        fragment.score =
            sum as f32 * (1.0 + 1.0 / (PIVOT + (starts[fragment.value] + fragment.chars.start) as f32).ln());
    }
}
