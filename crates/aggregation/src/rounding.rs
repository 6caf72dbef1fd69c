//! Rounds instants to the buckets of date histograms, as Elasticsearch does around changes of the clocks.

use std::ops::Range;

use jiff::civil::{Date, date};
use jiff::{SignedDuration, Span};
use skerry_dsl::{CalendarUnit, DateInterval};
use skerry_model::dates::Zone;

const DAY_MS: i64 = 86_400_000;
const EPOCH: Date = date(1970, 1, 1);
/// The calendar repeats after 400 years, so any date can be worked out near the epoch.
const ERA_DAYS: i64 = 146_097;
/// Instants are clamped to this, which leaves room for any interval and offset to be added.
const LIMIT_MS: i64 = 1 << 62;
const MAX_REMEMBERED_BUCKETS: usize = 8192;

#[derive(Clone, Debug)]
pub struct Rounding {
    pub interval: DateInterval,
    pub zone: Zone,
    pub offset_ms: i64,
}

impl Rounding {
    /// The start of the bucket that holds an instant.
    pub fn start(&self, millis: i64) -> i64 {
        self.start_unshifted(self.unshift(millis)) + self.offset_ms
    }

    /// The start of the bucket after that.
    pub fn end(&self, millis: i64) -> i64 {
        let mut instant = self.unshift(millis);
        let start = self.start_unshifted(instant);
        loop {
            let period = self.zone.period_at(instant);
            instant = period.end.min(self.on_wall_clock(instant + period.offset_ms).end - period.offset_ms);
            if self.start_unshifted(instant) > start {
                return instant + self.offset_ms;
            }
        }
    }

    /// The length of every bucket, if they are all alike.
    pub fn constant_length(&self) -> Option<i64> {
        let period = self.zone.period_at(0);
        let is_by_months = matches!(self.interval, DateInterval::Calendar(unit) if unit >= CalendarUnit::Month);
        (!is_by_months && period.start == i64::MIN && period.end == i64::MAX).then(|| self.interval.millis())
    }

    fn unshift(&self, millis: i64) -> i64 {
        millis.clamp(-LIMIT_MS, LIMIT_MS) - self.offset_ms
    }

    fn start_unshifted(&self, mut instant: i64) -> i64 {
        let unit = if let DateInterval::Calendar(unit) = self.interval { Some(unit) } else { None };
        let starts_at_midnight = unit >= Some(CalendarUnit::Day);
        loop {
            let period = self.zone.period_at(instant);
            let local = self.on_wall_clock(instant + period.offset_ms).start;
            if period.start == i64::MIN {
                return local - period.offset_ms;
            }
            let earlier_offset = self.zone.period_at(period.start - 1).offset_ms;
            let came_before_change = local - earlier_offset < period.start;
            match (came_before_change, local - period.offset_ms >= period.start) {
                // A day whose midnight came twice starts at the first, but an hour that came twice is two buckets.
                (true, true) if starts_at_midnight => return local - earlier_offset,
                (_, true) => return local - period.offset_ms,
                // The clocks skipped the start.
                (false, false) if starts_at_midnight || unit.is_none() => return period.start,
                (_, false) => instant = period.start - 1,
            }
        }
    }

    /// The interval around a time, both as a wall clock shows them.
    fn on_wall_clock(&self, local: i64) -> Range<i64> {
        let months = match self.interval {
            DateInterval::Calendar(CalendarUnit::Month) => 1,
            DateInterval::Calendar(CalendarUnit::Quarter) => 3,
            DateInterval::Calendar(CalendarUnit::Year) => 12,
            interval => {
                // Weeks start on Monday, and the epoch was a Thursday.
                let lead = if interval == DateInterval::Calendar(CalendarUnit::Week) { 3 * DAY_MS } else { 0 };
                let start = local - (local + lead).rem_euclid(interval.millis());
                return start..start + interval.millis();
            }
        };
        let days = local.div_euclid(DAY_MS);
        let day_of_era = days.rem_euclid(ERA_DAYS);
        let today = EPOCH.saturating_add(SignedDuration::from_hours(day_of_era * 24));
        let first = date(today.year(), (today.month() - 1) / months * months + 1, 1);
        let millis = |date: Date| (days - day_of_era + date.duration_since(EPOCH).as_hours() / 24) * DAY_MS;
        millis(first)..millis(first.saturating_add(Span::new().months(months)))
    }
}

/// Rounds many instants, remembering the buckets that it has worked out.
pub struct Rounder {
    pub rounding: Rounding,
    last: Range<i64>,
    /// Ascending.
    known: Vec<Range<i64>>,
}

impl Rounder {
    pub fn new(rounding: Rounding) -> Self {
        Self { rounding, last: 0..0, known: Vec::new() }
    }

    #[inline]
    pub fn start(&mut self, millis: i64) -> i64 {
        if !self.last.contains(&millis) {
            self.last = self.find(millis.clamp(-LIMIT_MS, LIMIT_MS));
        }
        self.last.start
    }

    fn find(&mut self, millis: i64) -> Range<i64> {
        let place = self.known.partition_point(|bucket| bucket.end <= millis);
        if let Some(bucket) = self.known.get(place).filter(|bucket| bucket.start <= millis) {
            return bucket.clone();
        }
        let bucket = self.rounding.start(millis)..self.rounding.end(millis);
        if self.known.len() < MAX_REMEMBERED_BUCKETS {
            self.known.insert(place, bucket.clone());
        }
        bucket
    }
}

/// A unit that `auto_date_histogram` can choose, and how many of it can make a bucket.
pub struct AutoUnit {
    pub unit: CalendarUnit,
    pub symbol: &'static str,
    pub multiples: &'static [usize],
}

pub const AUTO_UNITS: [AutoUnit; 6] = [
    AutoUnit { unit: CalendarUnit::Second, symbol: "s", multiples: &[1, 5, 10, 30] },
    AutoUnit { unit: CalendarUnit::Minute, symbol: "m", multiples: &[1, 5, 10, 30] },
    AutoUnit { unit: CalendarUnit::Hour, symbol: "h", multiples: &[1, 3, 12] },
    AutoUnit { unit: CalendarUnit::Day, symbol: "d", multiples: &[1, 7] },
    AutoUnit { unit: CalendarUnit::Month, symbol: "M", multiples: &[1, 3] },
    AutoUnit { unit: CalendarUnit::Year, symbol: "y", multiples: &[1, 5, 10, 20, 50, 100] },
];

impl AutoUnit {
    /// The place in [`AUTO_UNITS`] of the shortest unit that may cover a span of time in so many buckets.
    pub fn for_span(span_ms: i64, buckets: u32, minimum: CalendarUnit) -> usize {
        let covers = |auto: &Self| auto.unit >= minimum && span_ms / auto.unit.millis() <= auto.reach(buckets) as i64;
        AUTO_UNITS.iter().position(covers).unwrap_or(AUTO_UNITS.len() - 1)
    }

    /// How many of the unit so many buckets can hold.
    pub fn reach(&self, buckets: u32) -> usize {
        buckets as usize * self.multiples[self.multiples.len() - 1]
    }

    pub fn rounding(&self, zone: &Zone) -> Rounding {
        Rounding { interval: DateInterval::Calendar(self.unit), zone: zone.clone(), offset_ms: 0 }
    }
}

#[cfg(test)]
mod tests {
    use skerry_model::dates::DateFormat;

    use super::CalendarUnit::*;
    use super::DateInterval::*;
    use super::*;

    fn rounding(interval: DateInterval, zone: &str) -> Rounding {
        Rounding { interval, zone: Zone::parse(zone).unwrap(), offset_ms: 0 }
    }

    #[test]
    fn buckets_follow_the_wall_clock_through_its_changes() {
        let millis = |text| DateFormat::default().millis(text).unwrap();
        for (interval, zone, [instant, start, end]) in [
            (Calendar(Day), "CET", ["2016-03-27T12:00+02:00", "2016-03-27T00:00+01:00", "2016-03-28T00:00+02:00"]),
            (Calendar(Hour), "CET", ["2016-10-30T02:30+02:00", "2016-10-30T02:00+02:00", "2016-10-30T02:00+01:00"]),
            (Calendar(Day), "Brazil/East", ["2016-10-16T09:00Z", "2016-10-16T01:00-02:00", "2016-10-17T00:00-02:00"]),
            (Calendar(Day), "Cuba", ["2016-11-06T00:30-05:00", "2016-11-06T00:00-04:00", "2016-11-07T00:00-05:00"]),
            (FixedMillis(DAY_MS / 2), "CET", ["2016-03-27T05:00Z", "2016-03-26T23:00Z", "2016-03-27T10:00Z"]),
            (Calendar(Week), "UTC", ["1969-12-28", "1969-12-22", "1969-12-29"]),
            (Calendar(Quarter), "+05:30", ["1500-06-30T19:00Z", "1500-06-30T18:30Z", "1500-09-30T18:30Z"]),
        ] {
            let (rounding, instant) = (rounding(interval, zone), millis(instant));
            assert_eq!([rounding.start(instant), rounding.end(instant)], [start, end].map(millis), "{rounding:?}");
        }
    }

    #[test]
    fn buckets_leave_no_gaps() {
        let mut rng = fastrand::Rng::with_seed(1);
        let zones = ["America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "America/St_Johns", "-03:30"];
        let intervals =
            [Calendar(Hour), Calendar(Day), Calendar(Month), FixedMillis(5_400_000), FixedMillis(2 * DAY_MS)];
        for _ in 0..3000 {
            let rounding = rounding(rng.choice(intervals).unwrap(), rng.choice(zones).unwrap());
            let change = rounding.zone.period_at(rng.i64(0..1 << 41)).end.min(1 << 41);
            let instant = change + rng.i64(-2 * 3_600_000..2 * 3_600_000);
            let (start, end) = (rounding.start(instant), rounding.end(instant));
            assert!((start..end).contains(&instant), "{rounding:?} {instant}");
            let starts = [start, end - 1, end].map(|instant| rounding.start(instant));
            assert_eq!(starts, [start, start, end], "{rounding:?} {instant}");
        }
    }
}
