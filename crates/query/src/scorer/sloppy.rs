//! How often a phrase occurs within a slop, counted as Lucene counts it, since the count goes into the score.

/// One word of the phrase, walking its positions in a document.
#[derive(Clone, Copy)]
struct Walker {
    /// Which distinct term it is. Walkers of one term never rest on the same position.
    term: usize,
    /// Where the word is in the phrase.
    offset: i64,
    /// How many earlier words are the same term.
    repeat: usize,
    is_repeated: bool,
    index: usize,
    /// Where the phrase would start, were this word in its place.
    start: i64,
}

pub(super) struct SloppyMatcher {
    walkers: Vec<Walker>,
    slop: i64,
    /// Whether one term may stand for words that differ.
    pub share_terms: bool,
    /// The greatest `start`.
    end: i64,
}

impl SloppyMatcher {
    /// Takes at least two words in order, each as its distinct term and its offset in the phrase.
    pub fn new(words: &[(usize, u32)], slop: u32) -> Self {
        let count = |words: &[(usize, u32)], term| words.iter().filter(|word| word.0 == term).count();
        let walkers = words.iter().enumerate().map(|(place, &(term, offset))| {
            let (repeat, is_repeated) = (count(&words[..place], term), count(words, term) > 1);
            Walker { term, offset: offset.into(), repeat, is_repeated, index: 0, start: 0 }
        });
        Self { walkers: walkers.collect(), slop: slop.into(), share_terms: false, end: 0 }
    }

    pub fn word_count(&self) -> usize {
        self.walkers.len()
    }

    /// Each occurrence counts for 1 / (1 + the moves it takes). `positions` is by distinct term.
    pub fn frequency(&mut self, positions: &[Vec<u32>]) -> f32 {
        self.end = i64::MIN;
        if !(0..self.walkers.len()).all(|word| self.place(word, self.walkers[word].repeat, positions)) {
            return 0.0;
        }
        if self.share_terms && !(0..self.walkers.len()).all(|word| self.separate(word, positions)) {
            return 0.0;
        }
        let mut frequency = 0.0;
        loop {
            let (moves, has_more) = self.tighten(positions);
            if moves <= self.slop {
                frequency += 1.0 / (1.0 + moves as f32);
            }
            if !has_more {
                return frequency;
            }
        }
    }

    /// Advances the hindmost word until it passes another. Returns the tightest span seen, and whether to go on.
    fn tighten(&mut self, positions: &[Vec<u32>]) -> (i64, bool) {
        let words = 0..self.walkers.len();
        let hindmost = words.clone().min_by_key(|&word| self.walkers[word].start).unwrap_or(0);
        let next = words.filter(|&word| word != hindmost).map(|word| self.walkers[word].start).min();
        let mut moves = self.end - self.walkers[hindmost].start;
        while self.advance(hindmost, positions) && self.separate(hindmost, positions) {
            if Some(self.walkers[hindmost].start) > next {
                return (moves, true);
            }
            moves = moves.min(self.end - self.walkers[hindmost].start);
        }
        (moves, false)
    }

    /// While two repeats of a word share a position, moves on the one that comes later in the phrase.
    fn separate(&mut self, mut word: usize, positions: &[Vec<u32>]) -> bool {
        while self.walkers[word].is_repeated || self.share_terms {
            let Walker { term, start, offset, .. } = self.walkers[word];
            let collides = |&other: &usize| {
                let walker = &self.walkers[other];
                other != word
                    && (self.share_terms || walker.term == term)
                    && walker.start + walker.offset == start + offset
            };
            let Some(other) = (0..self.walkers.len()).find(collides) else { break };
            word = word.max(other);
            if !self.advance(word, positions) {
                return false;
            }
        }
        true
    }

    fn advance(&mut self, word: usize, positions: &[Vec<u32>]) -> bool {
        self.place(word, self.walkers[word].index + 1, positions)
    }

    fn place(&mut self, word: usize, index: usize, positions: &[Vec<u32>]) -> bool {
        let walker = &mut self.walkers[word];
        let Some(&position) = positions[walker.term].get(index) else { return false };
        walker.index = index;
        walker.start = i64::from(position) - walker.offset;
        self.end = self.end.max(walker.start);
        true
    }
}
