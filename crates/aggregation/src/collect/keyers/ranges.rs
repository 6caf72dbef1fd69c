//! Buckets for ranges of numbers, dates, addresses or distances. The key of a range is its place in the request.

use serde_json::Value;
use skerry_dsl::{BucketRange, RangesAggregation, RangesOf};
use skerry_model::geo::{EARTH_MEAN_RADIUS_METERS, GeoPoint};
use skerry_model::mapping::{FieldKind, NumberKind, ip_block};

use super::Keyer;
use crate::Result;
use crate::collect::Context;
use crate::collect::block::{Block, Entries, Layout};
use crate::collect::source::{Source, Wants};
use crate::key::Key;
use crate::partial::Shape;

/// Up to this many cuts, comparing a number with each is quicker than a binary search.
const MAX_COUNTED_CUTS: usize = 16;

/// The ends of all ranges cut the line into slices, each of which lies wholly inside some ranges.
pub struct Ranges<'a> {
    context: Context<'a>,
    source: Source<'a>,
    of: RangesOf,
    count: u64,
    cuts: Vec<f64>,
    /// The ranges around the slice before each cut, and around the one after the last.
    slices: Vec<Vec<u32>>,
    values: Entries,
    numbers: Vec<f64>,
}

impl<'a> Ranges<'a> {
    pub fn new(request: &RangesAggregation, context: Context<'a>) -> Result<(Self, Shape)> {
        let wants = match request.of {
            RangesOf::Numbers => Wants::Numbers,
            RangesOf::Dates => Wants::Dates,
            RangesOf::Addresses => Wants::Addresses,
            RangesOf::Distances { .. } => Wants::Points,
        };
        let source = Source::new(&request.values, wants, context)?;
        let bounds =
            request.ranges.iter().map(|range| bounds_of(range, request.of, &source)).collect::<Result<Vec<_>>>()?;
        let place = |bound: &Key, open: f64| match (bound, &source.kind) {
            (Key::Null, _) => open,
            (Key::Term(term), _) => source.first_ordinal_from(term) as f64,
            // The field's values were rounded like this, so that one that was given as a bound lies on it.
            (_, kind @ FieldKind::Number(NumberKind::Float | NumberKind::HalfFloat)) => {
                let encoded = kind.term_range(&bound.as_f64().into(), &context.shard.dates()).ok().flatten();
                encoded.map_or(bound.as_f64(), |encoded| kind.as_f64(*encoded.start()))
            }
            _ => bound.as_f64(),
        };
        let ends = bounds.iter().map(|[from, to]| [place(from, f64::NEG_INFINITY), place(to, f64::INFINITY)]);
        let ends = Vec::from_iter(ends);
        let mut cuts = ends.concat();
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
        let mut slices = vec![Vec::new(); cuts.len() + 1];
        for (range, ends) in ends.iter().enumerate() {
            let [first, end] = ends.map(|end| slice_of(&cuts, end));
            context.spend(end.saturating_sub(first) * 2 * size_of::<u32>())?;
            slices[first..end.max(first)].iter_mut().for_each(|slice| slice.push(range as u32));
        }
        let shape = Shape { bounds, ..Shape::of(source.shape.clone()) };
        let (count, values, numbers) = (ends.len() as u64, Entries::default(), Vec::new());
        Ok((Self { context, source, of: request.of, count, cuts, slices, values, numbers }, shape))
    }
}

#[inline]
fn slice_of(cuts: &[f64], number: f64) -> usize {
    cuts.partition_point(|&cut| cut <= number)
}

fn bounds_of(range: &BucketRange, of: RangesOf, source: &Source) -> Result<[Key; 2]> {
    if let Some(mask) = &range.mask {
        let [first, last] = <[_; 2]>::from(ip_block(mask)?.into_inner()).map(u128::from_be_bytes);
        let address =
            |address: Option<u128>| address.map_or(Key::Null, |address| Key::Term(address.to_be_bytes().into()));
        return Ok([address(Some(first).filter(|&first| first > 0)), address(last.checked_add(1))]);
    }
    let read = |bound: &Option<Value>| match (bound, of) {
        (None, _) => Ok(Key::Null),
        (Some(bound), RangesOf::Dates) => source.date_of(bound),
        (Some(bound), RangesOf::Numbers) if !source.shape.is_mapped => source.key_of(bound).or(Ok(Key::Null)),
        (Some(bound), _) => source.key_of(bound),
    };
    Ok([read(&range.from)?, read(&range.to)?])
}

impl Keyer for Ranges<'_> {
    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        if let Some(ends) = self.source.block_bounds(block).filter(|_| !matches!(self.of, RangesOf::Distances { .. })) {
            self.source.numbers(&ends, &mut self.numbers);
            let [first, last] = [0, 1].map(|end| slice_of(&self.cuts, self.numbers[end]));
            match self.slices[first][..] {
                [] if first == last => out.clear(),
                [only] if first == last => out.share(only.into()),
                _ => return self.place_each(block, out),
            }
            return Ok(());
        }
        self.place_each(block, out)
    }

    fn count_whole(&self, segment: usize) -> Option<Vec<(u64, u64)>> {
        let is_by_value = !matches!(self.of, RangesOf::Distances { .. });
        let below = is_by_value.then(|| self.source.counts_below(segment, &self.cuts))??;
        let mut counts = vec![0; self.count as usize];
        for ((ranges, end), start) in self.slices.iter().zip(&below).zip([&0].into_iter().chain(&below)) {
            ranges.iter().for_each(|&range| counts[range as usize] += end - start);
        }
        Some((0..).zip(counts).collect())
    }

    fn key_count(&self) -> u64 {
        self.count
    }
}

impl Ranges<'_> {
    fn place_each(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        self.source.read(block, &mut self.values)?;
        if let RangesOf::Distances { lat, lon, unit_meters, is_plane } = self.of {
            let (origin, points) =
                (GeoPoint { lat, lon }, self.values.values.iter().map(|&point| GeoPoint::decode(point)));
            let meters = |point| if is_plane { plane_meters(origin, point) } else { origin.distance_meters(point) };
            self.numbers.clear();
            self.numbers.extend(points.map(|point| meters(point) / unit_meters));
        } else {
            self.source.numbers(&self.values.values, &mut self.numbers);
        }
        let is_listed = self.values.layout == Layout::Listed;
        out.clear();
        if !is_listed && self.cuts.len() <= MAX_COUNTED_CUTS && self.slices.iter().all(|ranges| ranges.len() <= 1) {
            self.place_apart(out);
            return Ok(());
        }
        for (index, &number) in self.numbers.iter().enumerate() {
            let place = if is_listed { self.values.places[index] as usize } else { index };
            let ranges = &self.slices[slice_of(&self.cuts, number)];
            ranges.iter().for_each(|&range| out.push(place, range.into()));
            if ranges.len() > 1 {
                self.context.afford_entries(out.values.len())?;
            }
        }
        if is_listed {
            out.make_distinct();
        }
        Ok(())
    }

    /// For one number for each document, and a few ranges that do not overlap: no branch depends on a number.
    fn place_apart(&self, out: &mut Entries) {
        out.values.resize(self.numbers.len(), 0);
        for &cut in &self.cuts {
            out.values.iter_mut().zip(&self.numbers).for_each(|(slice, &number)| *slice += u64::from(cut <= number));
        }
        let keys = Vec::from_iter(self.slices.iter().map(|ranges| ranges.first().map_or(self.count, |&it| it.into())));
        out.values.iter_mut().for_each(|slice| *slice = keys[*slice as usize]);
        out.layout = Layout::OneEach;
        out.drop_all(self.count);
    }
}

/// As if the earth were flat between the points.
fn plane_meters(a: GeoPoint, b: GeoPoint) -> f64 {
    let across = (b.lon - a.lon).to_radians() * f64::midpoint(a.lat, b.lat).to_radians().cos();
    across.hypot((b.lat - a.lat).to_radians()) * EARTH_MEAN_RADIUS_METERS
}
