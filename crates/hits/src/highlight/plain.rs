//! The `plain` highlighter: the text is cut after a token at each multiple of the fragment size.

use std::ops::Range;

use foldhash::HashSet;
use skerry_dsl::Highlight;

use super::Fragment;
use super::text::Text;

/// The characters and the marks of each fragment that has some.
pub(super) fn cut(text: &Text, options: &Highlight) -> Vec<(Range<usize>, Range<usize>)> {
    let size = options.fragment_size as usize;
    let first_mark = |place: usize| text.marks.partition_point(|mark| mark.span.start < place);
    let (mut cuts, mut last_end) = (vec![0], 0);
    for token in &text.tokens {
        let is_in_phrase = || text.marks.get(first_mark(token.start)).is_some_and(|mark| mark.continues);
        let is_due = last_end > 0 && token.start >= last_end && token.end >= size * cuts.len();
        if is_due && !(options.keeps_spans && (text.len() - token.end < size / 2 || is_in_phrase())) {
            cuts.push(last_end);
        }
        last_end = last_end.max(token.end);
    }
    cuts.push(text.len());
    let parts = cuts.windows(2).map(|ends| (ends[0]..ends[1], first_mark(ends[0])..first_mark(ends[1])));
    parts.filter(|(_, marks)| !marks.is_empty()).collect()
}

/// Each of the query's words counts once.
pub(super) fn score(fragments: &mut [Fragment], texts: &[Text]) {
    for fragment in fragments {
        let (marks, mut seen) = (&texts[fragment.value].marks[fragment.marks.clone()], HashSet::default());
        fragment.score =
            marks.iter().filter(|mark| seen.insert((mark.sought, mark.place))).map(|mark| mark.boost).sum();
    }
}
