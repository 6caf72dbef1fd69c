//! Lays the paths of a token graph over one another, since an index keeps no position lengths.

use std::collections::BTreeMap;

use crate::stream::{Attributes, Stream};

pub(super) fn flatten(tokens: &Stream, out: &mut Stream) {
    // A node's new position is the length of the longest path to it.
    let mut depths: BTreeMap<u32, u32> = BTreeMap::new();
    let mut previous = (0, 0);
    let mut edges = Vec::with_capacity(tokens.len());
    for (index, (from, _, token)) in tokens.positioned().enumerate() {
        // Nothing leads to the node after a hole.
        let depth = *depths.entry(from).or_insert(previous.1 + (from - previous.0));
        previous = (from, depth);
        let to = from.saturating_add(token.length);
        let reached = depths.entry(to).or_default();
        *reached = (*reached).max(depth + 1);
        edges.push((depth, to, index));
    }
    edges.sort_by_key(|(depth, ..)| *depth);

    // All the tokens that leave a position start together, and all that reach one end together.
    let (mut starts, mut ends) = (BTreeMap::new(), BTreeMap::new());
    for &(depth, to, index) in &edges {
        let Attributes { start, end, .. } = tokens.get(index).1;
        starts.entry(depth).and_modify(|latest: &mut usize| *latest = start.max(*latest)).or_insert(start);
        ends.entry(depths[&to]).and_modify(|earliest: &mut usize| *earliest = end.min(*earliest)).or_insert(end);
    }
    let (mut taken, mut start) = (0, 0);
    for (depth, to, index) in edges {
        let (text, token) = tokens.get(index);
        start = starts[&depth].max(start);
        let (length, end) = (depths[&to] - depth, ends[&depths[&to]].max(start));
        out.push(text, Attributes { increment: depth + 1 - taken, length, start, end, ..token });
        taken = depth + 1;
    }
}
