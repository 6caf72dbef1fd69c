//! The `fvh` highlighter: fragments of one size, centred on their marks and widened to boundaries.

use std::ops::Range;

use skerry_dsl::{BoundaryScanner, Highlight};

use super::Fragment;
use super::text::Text;

const DEFAULT_MARGIN: u32 = 6;

/// The characters and the marks of each fragment.
pub(super) fn cut(text: &Text, options: &Highlight) -> Vec<(Range<usize>, Range<usize>)> {
    let (size, margin) = (options.fragment_size as usize, options.fragment_offset.unwrap_or(DEFAULT_MARGIN) as usize);
    let (mut parts, mut taken) = (Vec::new(), 0);
    for (first, mark) in text.marks.iter().enumerate() {
        if mark.span.start < taken {
            continue;
        }
        let reach = mark.span.end.max(mark.span.start.saturating_sub(margin).max(taken) + size);
        let marks = first..first + text.marks[first..].iter().take_while(|next| next.span.end <= reach).count();
        let marked = text.marks[marks.end - 1].span.end - mark.span.start;
        let start = mark.span.start.saturating_sub(size.saturating_sub(marked) / 2).max(taken);
        taken = start + size.max(marked);
        parts.push((widen(text, start..taken, options), marks));
    }
    parts
}

pub(super) fn widen(text: &Text, Range { start, end }: Range<usize>, options: &Highlight) -> Range<usize> {
    let boundaries = match options.boundary_scanner {
        Some(BoundaryScanner::Word) => text.words(),
        Some(BoundaryScanner::Sentence) => text.sentences(),
        None | Some(BoundaryScanner::Chars) => {
            let is_boundary = |at: usize| at >= text.len() || options.boundary_chars.contains(text.slice(at..at + 1));
            let scan = options.boundary_max_scan as usize;
            let before = (0..=start).rev().take(scan).find(|&at| at == 0 || is_boundary(at - 1));
            return before.unwrap_or(start)
                ..(end..).take(scan).find(|&at| is_boundary(at)).unwrap_or(end).min(text.len());
        }
    };
    boundaries.preceding(start)..boundaries.following(end)
}

pub(super) fn score(fragments: &mut [Fragment], texts: &[Text]) {
    for fragment in fragments {
        fragment.score = texts[fragment.value].marks[fragment.marks.clone()].iter().map(|mark| mark.boost).sum();
    }
}
