//! Keys from the values of one field: the values themselves, or the intervals or cells that they lie in.

use serde_json::Value;
use skerry_dsl::{Grouping, KeySource};
use skerry_model::mapping::{decode_f64, decode_i64, encode_f64, encode_i64};

use super::Keyer;
use crate::Result;
use crate::cells::Cells;
use crate::collect::Context;
use crate::collect::block::{Block, Entries};
use crate::collect::source::{Source, Wants};
use crate::key::Key;
use crate::partial::Encoding;
use crate::rounding::{Rounder, Rounding};

/// Doubles hold every integer up to here, and divide such integers without rounding up to the next one.
const EXACT_IN_DOUBLE: f64 = (1_u64 << 52) as f64;

/// Keys sort as what they mean, and count from the least on the shard.
pub struct ValueKeyer<'a> {
    pub source: Source<'a>,
    groups: Groups,
    least: u64,
    last_key: u64,
    numbers: Vec<f64>,
}

enum Groups {
    Values,
    /// If `is_integral`, the place of every interval fits a long.
    Intervals {
        width: f64,
        offset: f64,
        is_integral: bool,
    },
    /// Spans of time that are all alike.
    Steps {
        origin: i64,
        length: i64,
    },
    Dates(Rounder),
    Cells(Cells),
}

impl<'a> ValueKeyer<'a> {
    pub fn new(request: &KeySource, context: Context<'a>) -> Result<Self> {
        let wants = match request.grouping {
            Grouping::Value => Wants::Keys,
            Grouping::Interval { .. } => Wants::Numbers,
            Grouping::Date { .. } => Wants::Dates,
            Grouping::Cell { .. } => Wants::Points,
        };
        let source = Source::new(&request.values, wants, context)?;
        let (mut ends, mut numbers) = (<[u64; 2]>::from(source.bounds().into_inner()), Vec::new());
        source.numbers(&ends, &mut numbers);
        let groups = match request.grouping {
            Grouping::Value => Groups::Values,
            Grouping::Interval { width, offset } => {
                let is_integral = numbers.iter().all(|end| ((end - offset) / width).abs() < EXACT_IN_DOUBLE);
                Groups::Intervals { width, offset, is_integral }
            }
            Grouping::Date { interval, offset_ms } => {
                let rounding = Rounding { interval, zone: request.values.time_zone.clone(), offset_ms };
                let is_exact = numbers.iter().all(|end| end.abs() < EXACT_IN_DOUBLE / 4.0);
                match rounding.constant_length().filter(|_| is_exact) {
                    Some(length) => Groups::Steps { origin: rounding.start(numbers[0] as i64), length },
                    None => Groups::Dates(Rounder::new(rounding)),
                }
            }
            Grouping::Cell { grid, precision, bounds } => Groups::Cells(Cells { grid, precision, bounds }),
        };
        let mut keyer = Self { source, groups, least: 0, last_key: 0, numbers };
        match &keyer.groups {
            Groups::Cells(cells) => ends = [0, cells.count() - 1],
            _ => keyer.group(&mut ends),
        }
        (keyer.least, keyer.last_key) = (ends[0], ends[1] - ends[0]);
        Ok(keyer)
    }

    /// Replaces values with their keys.
    fn group(&mut self, values: &mut [u64]) {
        match self.groups {
            Groups::Values => {}
            Groups::Intervals { width, offset, is_integral } => {
                self.source.numbers(values, &mut self.numbers);
                let places = values.iter_mut().zip(self.numbers.iter().map(|number| (number - offset) / width));
                if is_integral {
                    // Without SSE4.1, `floor` is a call.
                    places.for_each(|(key, place)| {
                        *key = encode_i64(place as i64 - i64::from(place as i64 as f64 > place))
                    });
                } else {
                    places.for_each(|(key, place)| *key = encode_f64(place.floor() + 0.0));
                }
            }
            Groups::Steps { origin, length } => {
                self.source.make_instants(values);
                // Doubles divide several times faster than longs.
                let step = |millis: i64| ((millis - origin) as f64 / length as f64) as i64 as u64;
                values.iter_mut().for_each(|value| *value = step(decode_i64(*value)));
            }
            Groups::Dates(ref mut rounder) => {
                self.source.make_instants(values);
                values.iter_mut().for_each(|value| *value = encode_i64(rounder.start(decode_i64(*value))));
            }
            Groups::Cells(ref cells) => values.iter_mut().for_each(|value| *value = cells.of(*value)),
        }
        if self.least != 0 {
            values.iter_mut().for_each(|key| *key -= self.least);
        }
    }

    /// Twice the key that a request's literal stands for, or else the odd number between those of its neighbours.
    pub fn locate(&self, literal: &Value) -> Result<i128> {
        let (mut low, mut high) = (0, if self.source.has_values() { i128::from(self.last_key) + 1 } else { 0 });
        let wanted = match &self.groups {
            Groups::Cells(cells) => cells.parse(literal.as_str().unwrap_or_default())?,
            _ => self.source.key_of(literal)?,
        };
        while low < high {
            let middle = (low + high) / 2;
            match self.decode(&[middle as u64])?[0].cmp(&wanted) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Ok(2 * middle),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        Ok(2 * low - 1)
    }
}

impl Keyer for ValueKeyer<'_> {
    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        if !matches!(self.groups, Groups::Cells(_))
            && let Some(mut ends) = self.source.block_bounds(block)
        {
            self.group(&mut ends);
            if ends[0] == ends[1] {
                out.share(ends[0]);
                return Ok(());
            }
        }
        self.source.read(block, out)?;
        if let Groups::Cells(cells @ Cells { bounds: Some(_), .. }) = &self.groups {
            out.list(block.docs.len());
            out.retain(|_, point| cells.is_within_bounds(point));
        }
        self.group(&mut out.values);
        if self.source.encoding() != Encoding::Term {
            out.make_distinct();
        }
        Ok(())
    }

    fn count_whole(&self, segment: usize) -> Option<Vec<(u64, u64)>> {
        self.source.term_counts(segment)
    }

    fn key_count(&self) -> u64 {
        self.last_key.saturating_add(1)
    }

    fn decode(&self, keys: &[u64]) -> Result<Vec<Key>> {
        let groups = keys.iter().map(|key| key + self.least);
        Ok(match self.groups {
            Groups::Values => self.source.keys(&Vec::from_iter(groups))?,
            Groups::Intervals { width, offset, is_integral } => {
                let place = |group| if is_integral { decode_i64(group) as f64 } else { decode_f64(group) };
                groups.map(|group| Key::Double(place(group) * width + offset)).collect()
            }
            Groups::Steps { origin, length } => groups.map(|step| Key::Long(origin + step as i64 * length)).collect(),
            Groups::Dates(_) => groups.map(|start| Key::Long(decode_i64(start))).collect(),
            Groups::Cells(_) => groups.map(Key::Unsigned).collect(),
        })
    }

    fn all_keys(&self) -> Result<Vec<u64>> {
        Ok(self.source.all_values()?.into_iter().map(|value| value - self.least).collect())
    }
}
