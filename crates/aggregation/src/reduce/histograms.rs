//! Histograms, with the empty buckets that lie between and around the filled ones.

use skerry_dsl::{Bucket, CalendarUnit, Grouping, Histogram};
use skerry_model::dates::Zone;

use super::terms::in_order;
use super::{Answer, Node, Reducer, member};
use crate::Result;
use crate::key::Key;
use crate::partial::{PartialBucket, PartialBuckets};
use crate::rounding::{AUTO_UNITS, AutoUnit, Rounding};

/// Leads from the key of one bucket to that of the next.
pub enum Step {
    Number { width: f64, offset: f64 },
    Date(Rounding),
}

impl Step {
    pub fn of(histogram: &Histogram) -> Self {
        match histogram.source.grouping {
            Grouping::Date { interval, offset_ms } => {
                Self::Date(Rounding { interval, zone: histogram.source.values.time_zone.clone(), offset_ms })
            }
            Grouping::Interval { width, offset } => Self::Number { width, offset },
            Grouping::Value | Grouping::Cell { .. } => Self::Number { width: 1.0, offset: 0.0 },
        }
    }

    pub fn after(&self, key: &Key) -> Key {
        match *self {
            Self::Number { width, offset } => {
                // Among huge numbers, the next double may be further off than the next interval.
                let next = (((key.as_f64() - offset) / width).round() + 1.0) * width + offset;
                Key::Double(next.max(key.as_f64().next_up()))
            }
            Self::Date(ref rounding) => Key::Long(rounding.end(key.as_integer() as i64)),
        }
    }

    /// Adds the missing buckets from the least key or bound to the greatest. `None` if there would be too many.
    fn fill(&self, filled: Vec<PartialBucket>, [min, max]: &[Key; 2], most: usize) -> Option<Vec<PartialBucket>> {
        let mut all = Vec::with_capacity(filled.len());
        let mut next = Some(min.clone()).filter(|min| *min != Key::Null);
        let mut filled = filled.into_iter().peekable();
        while all.len() <= most {
            let is_due = |key: &Key| filled.peek().map_or(key <= max, |bucket| *key < bucket.key);
            let Some(bucket) = next.filter(is_due).map(PartialBucket::empty).or_else(|| filled.next()) else {
                return Some(all);
            };
            next = Some(self.after(&bucket.key));
            all.push(bucket);
        }
        None
    }
}

impl Reducer {
    pub(super) fn histogram(
        &mut self,
        histogram: &Histogram,
        node: Node,
        mut buckets: Vec<PartialBucket>,
    ) -> Result<Answer> {
        let step = Step::of(histogram);
        buckets.retain(|bucket| bucket.count >= histogram.min_doc_count.into());
        if histogram.min_doc_count == 0 {
            buckets = self.fill(&step, buckets, &node.shape.bounds[0])?;
        }
        let buckets = in_order(buckets, &histogram.order, node).into_iter();
        let buckets = buckets.map(|bucket| self.interval(node, bucket, histogram.is_keyed)).collect::<Result<_>>()?;
        let type_name = if matches!(step, Step::Date(_)) { "date_histogram" } else { "histogram" };
        Ok(Answer::of_buckets(type_name, buckets, histogram.is_keyed))
    }

    fn fill(&self, step: &Step, buckets: Vec<PartialBucket>, bounds: &[Key; 2]) -> Result<Vec<PartialBucket>> {
        let room = self.max_buckets - self.buckets;
        step.fill(buckets, bounds, room).map_or_else(|| self.make_room(room + 1).map(|()| Vec::new()), Ok)
    }

    pub(super) fn interval(&mut self, node: Node, bucket: PartialBucket, is_keyed: bool) -> Result<Bucket> {
        let format = node.shape.format();
        let mut members = Vec::with_capacity(2);
        members.extend(format.key_as_string(&bucket.key).map(|text| member("key_as_string", text)));
        members.push(member("key", format.plain(&bucket.key)));
        let label = is_keyed.then(|| format.text(&bucket.key));
        self.bucket(node, bucket, label, members)
    }

    pub(super) fn auto_date_histogram(
        &mut self,
        zone: &Zone,
        target: u32,
        minimum: CalendarUnit,
        node: Node,
        partial: PartialBuckets,
    ) -> Result<Answer> {
        let mut filled = partial.buckets;
        let mut unit = partial.auto_unit.max(AutoUnit::for_span(0, target, minimum));
        let open = [Key::Null, Key::Null];
        let step = loop {
            let rounding = AUTO_UNITS[unit].rounding(zone);
            filled.iter_mut().for_each(|bucket| bucket.key = Key::Long(rounding.start(bucket.key.as_integer() as i64)));
            PartialBucket::combine(&mut filled);
            let ends = filled.first().into_iter().chain(filled.last().filter(|_| filled.len() > 1));
            let ends = ends.map(|end| PartialBucket::empty(end.key.clone())).collect();
            let step = Step::Date(rounding);
            if unit + 1 == AUTO_UNITS.len() || step.fill(ends, &open, AUTO_UNITS[unit].reach(target)).is_some() {
                break step;
            }
            unit += 1;
        };
        let mut buckets = self.fill(&step, filled, &open)?;
        let AutoUnit { multiples, symbol, .. } = AUTO_UNITS[unit];
        let fits = |multiple: &usize| buckets.len().div_ceil(*multiple) <= target as usize;
        let multiple = multiples.iter().copied().find(fits).unwrap_or_else(|| buckets.len().div_ceil(target as usize));
        for group in buckets.chunks_mut(multiple) {
            let key = group[0].key.clone();
            group.iter_mut().for_each(|bucket| bucket.key = key.clone());
        }
        PartialBucket::combine(&mut buckets);
        let buckets = buckets.into_iter().map(|bucket| self.interval(node, bucket, false)).collect::<Result<_>>()?;
        let members = vec![member("interval", format!("{multiple}{symbol}"))];
        Ok(Answer { members, ..Answer::of_buckets("auto_date_histogram", buckets, false) })
    }
}
