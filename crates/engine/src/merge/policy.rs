//! Decides which segments to merge. Only neighbours are merged, so documents stay in the order they were written.

use std::cmp::Reverse;
use std::ops::Range;

/// A merge must make a segment this many times the size of its largest input. So a document is rewritten once for
/// each such growth, and about this many segments wait at each size.
const GROWTH: u64 = 6;
/// Smaller segments count as this size: rewriting one is cheap, and each slows every search.
const FLOOR_BYTES: u64 = 16 << 10;
const MAX_INPUTS: usize = 24;

/// These bound a merge's time, memory and spare disk.
const MAX_MERGED_BYTES: u64 = 2 << 30;
const MAX_MERGED_DOCS: u64 = 5_000_000;

/// Uneven sizes can keep every merge below [`GROWTH`]. With more segments than this that could still grow,
/// the smallest few neighbours are merged regardless.
const MAX_GROWING_SEGMENTS: usize = 30;
const FORCED_INPUTS: usize = 4;

/// A segment is rewritten on its own once one document in this many is deleted.
const MAX_DELETED_ONE_IN: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub bytes: u64,
    pub live_docs: u32,
    pub deleted_docs: u32,
    pub is_merging: bool,
}

impl Candidate {
    fn deleted_bytes(&self) -> u64 {
        self.bytes * u64::from(self.deleted_docs) / u64::from(self.live_docs + self.deleted_docs)
    }

    fn weight(&self) -> u64 {
        (self.bytes - self.deleted_bytes()).max(FLOOR_BYTES)
    }

    fn can_grow(&self) -> bool {
        self.weight() * GROWTH <= MAX_MERGED_BYTES && u64::from(self.live_docs) * GROWTH <= MAX_MERGED_DOCS
    }
}

/// Neighbours that may be merged.
struct Run {
    segments: Range<usize>,
    weight: u64,
    heaviest: u64,
}

pub fn choose(segments: &[Candidate]) -> Option<Range<usize>> {
    most_even(segments).or_else(|| cheapest_if_crowded(segments)).or_else(|| most_deleted(segments))
}

/// The next merge towards at most so many segments, none with deleted documents. The bounds on a merge still hold.
pub fn force(segments: &[Candidate], max_segments: usize) -> Option<Range<usize>> {
    let most_inputs = segments.len().saturating_sub(max_segments.max(1)) + 1;
    let useful = runs(segments).filter(|run| (2..=most_inputs).contains(&run.segments.len()));
    useful.max_by_key(|run| (run.segments.len(), Reverse(run.weight))).map(|run| run.segments).or_else(|| {
        let wasteful = segments.iter().position(|segment| !segment.is_merging && segment.deleted_docs > 0)?;
        Some(wasteful..wasteful + 1)
    })
}

fn most_even(segments: &[Candidate]) -> Option<Range<usize>> {
    let worthwhile = runs(segments).filter(|run| run.weight >= run.heaviest * GROWTH);
    worthwhile.max_by_key(|run| (run.weight * 1000 / run.heaviest, Reverse(run.weight))).map(|run| run.segments)
}

fn cheapest_if_crowded(segments: &[Candidate]) -> Option<Range<usize>> {
    let growing = segments.iter().filter(|segment| segment.can_grow() && !segment.is_merging).count();
    let forced = runs(segments).filter(|run| growing > MAX_GROWING_SEGMENTS && run.segments.len() == FORCED_INPUTS);
    forced.min_by_key(|run| run.weight).map(|run| run.segments)
}

fn most_deleted(segments: &[Candidate]) -> Option<Range<usize>> {
    let wasteful = segments.iter().enumerate().filter(|(_, segment)| {
        !segment.is_merging && segment.deleted_bytes() >= FLOOR_BYTES.max(segment.bytes / MAX_DELETED_ONE_IN)
    });
    wasteful.max_by_key(|(_, segment)| segment.deleted_bytes()).map(|(index, _)| index..index + 1)
}

fn runs(segments: &[Candidate]) -> impl Iterator<Item = Run> {
    (0..segments.len()).flat_map(move |start| {
        let (mut weight, mut heaviest, mut docs) = (0, 0, 0);
        (start + 1..).zip(&segments[start..]).take(MAX_INPUTS).map_while(move |(end, segment)| {
            weight += segment.weight();
            heaviest = segment.weight().max(heaviest);
            docs += u64::from(segment.live_docs);
            let is_allowed = !segment.is_merging && weight <= MAX_MERGED_BYTES && docs <= MAX_MERGED_DOCS;
            is_allowed.then_some(Run { segments: start..end, weight, heaviest })
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn segment(bytes: u64) -> Candidate {
        Candidate { bytes, live_docs: bytes.div_ceil(1000) as u32, deleted_docs: 0, is_merging: false }
    }

    /// The most segments that could still grow after any refresh, and how many times the average byte was rewritten.
    fn simulate(refreshes: impl Iterator<Item = u64>) -> (usize, u64) {
        let (mut segments, mut most, mut added, mut rewritten) = (Vec::new(), 0, 0, 0);
        for bytes in refreshes {
            segments.push(segment(bytes));
            added += bytes;
            while let Some(chosen) = choose(&segments) {
                let bytes = segments[chosen.clone()].iter().map(|segment| segment.bytes).sum();
                segments.splice(chosen, [segment(bytes)]);
                rewritten += bytes;
            }
            most = most.max(segments.iter().filter(|segment| segment.can_grow()).count());
        }
        (most, rewritten / added)
    }

    #[test]
    fn segments_stay_few_and_are_seldom_rewritten_whatever_their_sizes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (case, sizes, max_rewrites) in [
            ("single documents", vec![1000; 3000], 8),
            ("steady bulks", vec![1 << 20; 1500], 4),
            ("random", (0..1500).map(|_| 1 << rng.u32(8..24)).collect(), 5),
            ("each large one apart", (1..1024u32).map(|n| 500 << (2 * n.trailing_zeros())).collect(), 5),
            ("ever smaller", (1..1000).map(|n| (200 << 20) / n).collect(), 5),
        ] {
            let (most, rewrites) = simulate(sizes.into_iter());
            assert!(most <= MAX_GROWING_SEGMENTS && rewrites <= max_rewrites, "{case}: {most}, {rewrites}");
        }
    }

    #[test]
    fn a_merge_is_chosen_only_when_it_pays() {
        let (small, large) = (segment(1 << 20), segment(100 << 20));
        let deleted = |share: u32| Candidate { live_docs: 100 - share, deleted_docs: share, ..large };
        let busy = Candidate { is_merging: true, ..small };
        for (case, segments, expected) in [
            ("too few", vec![small; 5], None),
            ("a large neighbour is left out", [vec![large], vec![small; 6]].concat(), Some(1..7)),
            ("a running merge divides them", [vec![small; 5], vec![busy], vec![small; 5]].concat(), None),
            ("the result would be too large", vec![segment(500 << 20); 40], None),
            ("a few deletes", vec![large, deleted(20)], None),
            ("many deletes", vec![large, deleted(30)], Some(1..2)),
        ] {
            assert_eq!(choose(&segments), expected, "{case}");
        }
    }
}
