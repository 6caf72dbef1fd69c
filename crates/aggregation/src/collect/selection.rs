//! Chooses which of its buckets a shard sends.

use std::cmp::Ordering;
use std::ops::Range;

use foldhash::HashSet;
use skerry_dsl::{Aggregation, BucketOrder, Order, TermsAggregation};

use super::Context;
use super::buckets::Child;
use super::keyers::Keyer;
use super::table::Table;
use crate::Result;
use crate::key::Key;
use crate::partial::{OrderPath, UNBOUNDED, compare_values};

/// Keys are decoded so many at a time for a filter to look at.
const FILTERED_KEYS: usize = 4096;

pub type KeyFilter<'a> = Box<dyn Fn(&Key) -> bool + 'a>;

pub struct Selection<'a> {
    pub rule: Rule<'a>,
    pub filter: Option<KeyFilter<'a>>,
}

pub enum Rule<'a> {
    /// A bucket for every key, with documents or without.
    Every,
    Filled,
    /// All are sent, since a term may be rare on one shard only, but frequent ones without their sub-aggregations.
    Rare {
        max_doc_count: u64,
    },
    /// The first in an order, with each of its criteria that is a path.
    Top(&'a TermsAggregation, Vec<OrderPath<'a>>),
}

#[derive(Clone, Copy)]
pub struct Chosen {
    /// Its number in the table, unless it goes without sub-aggregations.
    pub number: Option<u32>,
    pub key: u64,
    pub count: u64,
}

/// The outcome for one owner.
pub struct Tally {
    /// Where its buckets are among all that were chosen.
    pub places: Range<usize>,
    pub other_count: u64,
    pub error: i64,
}

impl<'a> From<Rule<'a>> for Selection<'a> {
    fn from(rule: Rule<'a>) -> Self {
        Self { rule, filter: None }
    }
}

impl<'a> Rule<'a> {
    pub fn top(terms: &'a TermsAggregation, children: &'a [Aggregation]) -> Self {
        let path = |(by, _): &'a (BucketOrder, Order)| match by {
            BucketOrder::Path(path) => Some(OrderPath::new(&path.steps, children)),
            _ => None,
        };
        Self::Top(terms, terms.order.iter().filter_map(path).collect())
    }
}

impl Selection<'_> {
    /// How many of an owner's buckets get sub-aggregations, if that is not all of them.
    pub fn limit(&self) -> Option<u64> {
        match self.rule {
            Rule::Top(terms, _) => Some(terms.shard_size.into()),
            Rule::Rare { .. } => Some(0),
            Rule::Every | Rule::Filled => None,
        }
    }

    /// Whether the choice depends on a sub-aggregation.
    pub fn reads(&self, child: usize) -> bool {
        matches!(&self.rule, Rule::Top(_, paths) if paths.iter().any(|path| path.first() == Some(child)))
    }

    pub fn choose(
        &self,
        owners: &[u32],
        table: &mut Table,
        keyer: &dyn Keyer,
        children: &mut [Child],
        context: Context,
    ) -> Result<(Vec<Chosen>, Vec<Tally>)> {
        let wants_empty =
            matches!(self.rule, Rule::Top(terms, _) if terms.min_doc_count + terms.shard_min_doc_count == 0);
        let mut possible = if wants_empty { keyer.all_keys()? } else { Vec::new() };
        let accepted = self.filter.as_ref().map(|filter| {
            let mut keys = possible.clone();
            keys.extend(owners.iter().flat_map(|&owner| table.filled(owner)).map(|(slot, _)| slot.key));
            accepted_keys(keys, filter, keyer)
        });
        let accepted = accepted.transpose()?;
        let accepts = |key: u64| accepted.as_ref().is_none_or(|accepted| accepted.contains(&key));
        possible.retain(|&key| accepts(key));

        let (mut chosen, mut tallies) = (Vec::new(), Vec::with_capacity(owners.len()));
        for &owner in owners {
            let (start, mut other_count, mut error) = (chosen.len(), 0, 0);
            let filled = table.filled(owner).filter(|(slot, _)| accepts(slot.key));
            let filled = filled.map(|(slot, count)| Chosen { number: Some(slot.number), key: slot.key, count });
            match &self.rule {
                Rule::Every => {
                    drop(filled);
                    for key in 0..keyer.key_count() {
                        let number = table.number(owner, key)?;
                        chosen.push(Chosen { number: Some(number), key, count: table.counts[number as usize] });
                    }
                }
                Rule::Filled => chosen.extend(filled),
                Rule::Rare { max_doc_count } => chosen.extend(filled.map(|bucket| Chosen {
                    number: bucket.number.filter(|_| bucket.count <= *max_doc_count),
                    ..bucket
                })),
                Rule::Top(terms, paths) => {
                    let ranking = Ranking { terms, paths, keyer };
                    let empty =
                        ranking.first_empty(&possible, || table.filled(owner).map(|(slot, _)| slot.key).collect());
                    let (top, total) = ranking.top(filled.chain(empty), children)?;
                    other_count = total - top.iter().map(|bucket| bucket.count).sum::<u64>();
                    error = ranking.error_bound(&top);
                    chosen.extend(top);
                }
            }
            context.spend((chosen.len() - start) * size_of::<(Chosen, Key)>() + size_of::<Tally>())?;
            tallies.push(Tally { places: start..chosen.len(), other_count, error });
        }
        Ok((chosen, tallies))
    }
}

fn accepted_keys(mut keys: Vec<u64>, filter: &KeyFilter, keyer: &dyn Keyer) -> Result<HashSet<u64>> {
    keys.sort_unstable();
    keys.dedup();
    let mut accepted = HashSet::default();
    for keys in keys.chunks(FILTERED_KEYS) {
        accepted.extend(keys.iter().zip(keyer.decode(keys)?).filter(|(_, key)| filter(key)).map(|(&key, _)| key));
    }
    Ok(accepted)
}

struct Ranking<'a> {
    terms: &'a TermsAggregation,
    paths: &'a [OrderPath<'a>],
    keyer: &'a dyn Keyer,
}

impl Ranking<'_> {
    /// The buckets without documents that can be among the first. They tie on everything but their keys.
    fn first_empty(&self, possible: &[u64], filled: impl FnOnce() -> HashSet<u64>) -> Vec<Chosen> {
        if possible.is_empty() {
            return Vec::new();
        }
        let (filled, size) = (filled(), self.terms.shard_size as usize);
        let empty =
            possible.iter().filter(|key| !filled.contains(key)).map(|&key| Chosen { number: None, key, count: 0 });
        let descends = self.terms.order.contains(&(BucketOrder::Key, Order::Descending));
        if descends { empty.rev().take(size).collect() } else { empty.take(size).collect() }
    }

    /// The first buckets in order, and the documents of all of them.
    fn top(&self, buckets: impl Iterator<Item = Chosen>, children: &mut [Child]) -> Result<(Vec<Chosen>, u64)> {
        let (size, least, mut total) = (self.terms.shard_size as usize, u64::from(self.terms.shard_min_doc_count), 0);
        let buckets = buckets.inspect(|bucket| total += bucket.count).filter(|bucket| bucket.count >= least);
        let top = if self.paths.is_empty() {
            first_by(buckets, size, |a, b| self.compare((a, &[]), (b, &[])))
        } else {
            let (buckets, mut values) = (Vec::from_iter(buckets), Vec::new());
            for bucket in &buckets {
                for path in self.paths {
                    values.push(value_of(bucket, path, children)?);
                }
            }
            let valued = buckets.iter().zip(values.chunks(self.paths.len()));
            first_by(valued, size, |a, b| self.compare(*a, *b)).into_iter().map(|(bucket, _)| *bucket).collect()
        };
        Ok((top, total))
    }

    /// Each bucket comes with the value of each path.
    #[inline]
    fn compare(&self, (a, a_values): (&Chosen, &[f64]), (b, b_values): (&Chosen, &[f64])) -> Ordering {
        let mut values = a_values.iter().zip(b_values);
        for (by, order) in &self.terms.order {
            let ordering = match by {
                BucketOrder::Count => order.apply(a.count.cmp(&b.count)),
                BucketOrder::Key => order.apply(self.keyer.compare(a.key, b.key)),
                BucketOrder::Path(_) => values.next().map_or(Ordering::Equal, |(&a, &b)| compare_values(a, b, *order)),
            };
            if ordering.is_ne() {
                return ordering;
            }
        }
        Ordering::Equal
    }

    /// The most documents that the shard can have for a key that it does not send.
    fn error_bound(&self, top: &[Chosen]) -> i64 {
        match (&self.terms.order[0], top.last()) {
            _ if top.len() < self.terms.shard_size as usize => 0,
            ((BucketOrder::Key, _), _) => 0,
            ((BucketOrder::Count, Order::Descending), Some(last)) => last.count as i64,
            _ => UNBOUNDED,
        }
    }
}

fn value_of(bucket: &Chosen, path: &OrderPath, children: &mut [Child]) -> Result<f64> {
    let Some(first) = path.first() else { return Ok(bucket.count as f64) };
    let Some(number) = bucket.number else { return Ok(path.of_nothing()) };
    let value = children[first].collector.value(number, path.buckets.get(1..).unwrap_or_default(), path.metric)?;
    Ok(value.unwrap_or(f64::NAN))
}

/// The first `size` items in an order. Once there are enough, most others take one comparison to rule out.
fn first_by<T: Copy>(items: impl Iterator<Item = T>, size: usize, compare: impl Fn(&T, &T) -> Ordering) -> Vec<T> {
    let (mut first, mut worst) = (Vec::new(), None);
    items.for_each(|item| {
        if worst.is_none_or(|worst| compare(&item, &worst).is_lt()) {
            first.push(item);
            if first.len() == 2 * size {
                worst = Some(*first.select_nth_unstable_by(size - 1, &compare).1);
                first.truncate(size);
            }
        }
    });
    first.sort_unstable_by(&compare);
    first.truncate(size);
    first
}
