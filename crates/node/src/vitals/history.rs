//! The last hour of a node's figures, so that charts are full when they are opened.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skerry_model::IndexUuid;

pub const SAMPLE_INTERVAL: Duration = Duration::from_secs(10);
const MAX_SAMPLES: usize = 360;
/// Shared by all indices, which makes 3 MiB. An index needs a point only for a sample in which it changed.
const MAX_POINTS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub taken_ms: u64,
    pub writes: Requests,
    pub searches: Requests,
    pub cpu_percent: Option<u64>,
    pub resident_bytes: Option<u64>,
    pub disk: Option<super::DiskUsage>,
    /// The sum over the indices that were asked for, unless one has changed too often to be remembered so long.
    pub indices: Option<IndexSample>,
}

/// The clients' requests that the node has coordinated since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Requests {
    pub count: u64,
    pub micros: u64,
}

/// Of one node's copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexSample {
    pub index_total: u64,
    pub query_total: u64,
    pub query_micros: u64,
    /// In primaries only, so that the nodes' figures add up.
    pub docs: u64,
    pub store_bytes: u64,
}

impl IndexSample {
    pub(crate) fn add(&mut self, other: Self) {
        self.index_total += other.index_total;
        self.query_total += other.query_total;
        self.query_micros += other.query_micros;
        self.docs += other.docs;
        self.store_bytes += other.store_bytes;
    }

    /// Copies take their counts with them when they leave, but totals must not fall.
    fn advanced(self, before: Self, now: Self) -> Self {
        Self {
            index_total: self.index_total + now.index_total.saturating_sub(before.index_total),
            query_total: self.query_total + now.query_total.saturating_sub(before.query_total),
            query_micros: self.query_micros + now.query_micros.saturating_sub(before.query_micros),
            ..now
        }
    }
}

#[derive(Default)]
pub(crate) struct History {
    samples: VecDeque<Sample>,
    /// How many samples were ever taken, which is the number of the next.
    taken: u64,
    indices: HashMap<IndexUuid, Series>,
}

#[derive(Default)]
struct Series {
    last_measured: IndexSample,
    /// Each holds from the sample of that number on.
    points: VecDeque<(u64, IndexSample)>,
    /// Whether it is unknown, and not zero, before its first point.
    is_cut: bool,
}

impl Series {
    fn at(&self, number: u64) -> Option<IndexSample> {
        match self.points.partition_point(|(from, _)| *from <= number).checked_sub(1) {
            Some(point) => Some(self.points[point].1),
            None => (!self.is_cut).then(IndexSample::default),
        }
    }

    fn record(&mut self, number: u64, measured: IndexSample) {
        let newest = self.at(number).unwrap_or_default();
        let next = newest.advanced(std::mem::replace(&mut self.last_measured, measured), measured);
        if next != newest {
            self.points.push_back((number, next));
        }
    }

    fn trim(&mut self, oldest: u64, max_points: usize) {
        while self.points.len() > max_points || self.points.get(1).is_some_and(|(from, _)| *from <= oldest) {
            self.points.pop_front();
            self.is_cut = true;
        }
        self.points.shrink_to(max_points + 1);
    }
}

impl History {
    pub fn record(&mut self, sample: Sample, measured: &HashMap<IndexUuid, IndexSample>) {
        let number = self.taken;
        self.taken += 1;
        if self.samples.len() == MAX_SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
        for &index in measured.keys() {
            self.indices.entry(index).or_default();
        }
        let (oldest, max_points) = (self.oldest(), (MAX_POINTS / self.indices.len().max(1)).max(2));
        self.indices.retain(|index, series| {
            series.record(number, measured.get(index).copied().unwrap_or_default());
            series.trim(oldest, max_points);
            measured.contains_key(index) || series.points.back().is_some_and(|(from, _)| *from > oldest)
        });
    }

    fn oldest(&self) -> u64 {
        self.taken - self.samples.len() as u64
    }

    /// Oldest first.
    pub fn samples(&self, is_wanted: impl Fn(&IndexUuid) -> bool) -> Vec<Sample> {
        let wanted: Vec<_> = self.indices.iter().filter(|(index, _)| is_wanted(index)).map(|(_, it)| it).collect();
        let sum = |number| {
            let mut sum = IndexSample::default();
            wanted.iter().try_for_each(|series| series.at(number).map(|point| sum.add(point))).map(|()| sum)
        };
        self.samples.iter().zip(self.oldest()..).map(|(it, number)| Sample { indices: sum(number), ..*it }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(history: &mut History, written: impl IntoIterator<Item = (u128, u64)>) {
        let sample = |docs| IndexSample { index_total: docs, docs, ..IndexSample::default() };
        history
            .record(Sample::default(), &written.into_iter().map(|(id, docs)| (IndexUuid(id), sample(docs))).collect());
    }

    fn totals_and_docs(history: &History, is_wanted: impl Fn(&IndexUuid) -> bool) -> Vec<Option<(u64, u64)>> {
        history.samples(is_wanted).iter().map(|sample| sample.indices.map(|it| (it.index_total, it.docs))).collect()
    }

    #[test]
    fn totals_do_not_fall_when_an_index_leaves_and_it_is_forgotten_in_time() {
        let mut history = History::default();
        for written in [&[(1, 5)][..], &[(1, 7), (2, 1)], &[(2, 1)], &[(1, 2), (2, 1)]] {
            record(&mut history, written.iter().copied());
        }
        assert_eq!(totals_and_docs(&history, |_| true), [(5, 5), (8, 8), (8, 1), (10, 3)].map(Some));
        assert_eq!(totals_and_docs(&history, |id| *id == IndexUuid(2)), [(0, 0), (1, 1), (1, 1), (1, 1)].map(Some));
        (0..=MAX_SAMPLES).for_each(|_| record(&mut history, [(2, 1)]));
        assert_eq!(totals_and_docs(&history, |_| true), [Some((1, 1)); MAX_SAMPLES]);
        assert_eq!(history.indices.values().map(|series| series.points.len()).collect::<Vec<_>>(), [1]);
    }

    #[test]
    fn many_busy_indices_are_remembered_for_less_long() {
        let mut history = History::default();
        (1..=70).for_each(|round| record(&mut history, (0..1024).map(|id| (id, round))));
        let found = totals_and_docs(&history, |id| *id == IndexUuid(0));
        assert_eq!((found[5], found[6], found[69]), (None, Some((7, 7)), Some((70, 70))));
    }
}
