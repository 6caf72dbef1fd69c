//! Reads a token stream as a graph, in which synonyms of several words run beside what they stand for.

use skerry_analysis::OwnedToken;

/// Each place's offset from the first, and the words that share it.
pub type Places = Vec<(u32, Vec<String>)>;

pub fn is_graph(tokens: &[OwnedToken]) -> bool {
    tokens.iter().any(|token| token.position_length > 1)
}

pub fn places(tokens: &[OwnedToken]) -> Places {
    let place = |same: &[OwnedToken]| {
        (same[0].position - tokens[0].position, same.iter().map(|token| token.text.clone()).collect())
    };
    tokens.chunk_by(|a, b| a.position == b.position).map(place).collect()
}

fn end(token: &OwnedToken) -> u32 {
    token.position + token.position_length.max(1)
}

/// Cuts the graph wherever all its paths meet.
pub fn stretches(tokens: &[OwnedToken]) -> impl Iterator<Item = &[OwnedToken]> {
    let mut reach = 0;
    tokens.chunk_by(move |token, next| {
        reach = end(token).max(reach);
        next.position < reach
    })
}

/// Every way through the graph. `None` if they have more than `most_words` between them.
pub fn paths(tokens: &[OwnedToken], most_words: usize) -> Option<Vec<Places>> {
    // The tokens that leave a node, or the next one if a stop word has left a hole.
    let leaving = |node: u32| {
        let rest = &tokens[tokens.partition_point(|token| token.position < node)..];
        rest.iter().take_while(move |token| token.position == rest[0].position)
    };
    let (mut paths, mut words) = (Vec::new(), 0);
    let mut pending: Vec<(Places, u32)> = vec![(Vec::new(), 0)];
    while let Some((mut path, node)) = pending.pop() {
        let next: Vec<_> = leaving(node).collect();
        if next.is_empty() {
            paths.push(path);
            continue;
        }
        words += 1 + (next.len() - 1) * (path.len() + 1);
        if words > most_words {
            return None;
        }
        for (index, token) in next.into_iter().enumerate().rev() {
            let mut path = if index == 0 { std::mem::take(&mut path) } else { path.clone() };
            let offset = path.last().map_or(0, |(last, _)| last + 1 + token.position - node);
            path.push((offset, vec![token.text.clone()]));
            pending.push((path, end(token)));
        }
    }
    Some(paths)
}
