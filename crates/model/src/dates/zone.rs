//! Time zones, and the conversions between instants and the time on a wall clock.

use jiff::civil::{DateTime, date};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{ApiError, ErrorKind};

/// Instants are counted from here, and not with [`Timestamp`], which ends before the popular 9999-12-31 does.
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const MAX_OFFSET_SECONDS: i32 = 18 * 3600;

/// An offset such as `+01:00` or a name such as `Europe/Oslo`. The default is UTC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Zone(Rules);

#[derive(Clone, Debug, PartialEq)]
enum Rules {
    Fixed(Offset),
    Named(TimeZone),
}

/// A span of time in which a zone keeps one offset. An open end is the least or greatest number.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub start: i64,
    pub end: i64,
    pub offset_ms: i64,
}

impl Zone {
    pub const UTC: Self = Self(Rules::Fixed(Offset::UTC));

    pub fn parse(text: &str) -> Result<Self, ApiError> {
        Self::find(text).ok_or_else(|| ErrorKind::IllegalArgument.because(format!("Unknown time-zone ID: {text:.100}")))
    }

    pub(super) fn find(text: &str) -> Option<Self> {
        let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| text.strip_prefix(prefix));
        if text == "Z" || offset == Some("") {
            return Some(Self::UTC);
        }
        // The bundled database, so that every node gives the same answer whatever its system has.
        let named = || TimeZoneDatabase::bundled().get(text).ok().map(Rules::Named);
        parse_offset(offset.unwrap_or(text)).map(Rules::Fixed).or_else(named).map(Self)
    }

    pub(super) fn name(&self) -> Option<&str> {
        match &self.0 {
            Rules::Fixed(_) => None,
            Rules::Named(zone) => zone.iana_name(),
        }
    }

    pub fn offset_at(&self, millis: i64) -> Offset {
        match &self.0 {
            Rules::Fixed(offset) => *offset,
            Rules::Named(zone) => {
                let nearest = if millis < 0 { Timestamp::MIN } else { Timestamp::MAX };
                zone.to_offset(Timestamp::from_millisecond(millis).unwrap_or(nearest))
            }
        }
    }

    /// The span between two changes of the clocks that holds an instant.
    pub fn period_at(&self, millis: i64) -> Period {
        let offset_ms = i64::from(self.offset_at(millis).seconds()) * 1000;
        let Rules::Named(zone) = &self.0 else { return Period { start: i64::MIN, end: i64::MAX, offset_ms } };
        // Clocks change on whole seconds.
        let second = |second: i64| {
            Timestamp::from_second(second.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second())).ok()
        };
        let now = millis.div_euclid(1000);
        let start = second(now + 1).and_then(|next| Some(zone.preceding(next).next()?.timestamp().as_millisecond()));
        let end = second(now).and_then(|now| Some(zone.following(now).next()?.timestamp().as_millisecond()));
        Period { start: start.unwrap_or(i64::MIN), end: end.unwrap_or(i64::MAX), offset_ms }
    }

    pub(super) fn wall_clock(&self, millis: i64) -> Option<DateTime> {
        let local = millis.checked_add(i64::from(self.offset_at(millis).seconds()) * 1000)?;
        EPOCH.checked_add(SignedDuration::from_millis(local)).ok()
    }

    /// The instant at which clocks show this time. As in Java, a time that was skipped moves forward by the gap, and
    /// one that came twice is the earlier unless the later has the `preferred` offset.
    pub(super) fn instant(&self, wall_clock: DateTime, preferred: Option<Offset>) -> i64 {
        let offset = match &self.0 {
            Rules::Fixed(offset) => *offset,
            Rules::Named(zone) => match zone.to_ambiguous_timestamp(wall_clock).offset() {
                AmbiguousOffset::Unambiguous { offset } => offset,
                AmbiguousOffset::Fold { after, .. } if preferred == Some(after) => after,
                AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
            },
        };
        let local = wall_clock.duration_since(EPOCH);
        (local.as_secs() - i64::from(offset.seconds())) * 1000 + i64::from(local.subsec_millis())
    }
}

/// Reads `+1`, `+01`, `+0130` or `+01:30`.
fn parse_offset(text: &str) -> Option<Offset> {
    let digits = text.strip_prefix(['+', '-'])?;
    let (hours, minutes) = match digits.len() {
        1 | 2 => (digits, "0"),
        4 => digits.split_at_checked(2)?,
        _ => digits.split_once(':').filter(|(hours, minutes)| hours.len() == 2 && minutes.len() == 2)?,
    };
    let number = |digits: &str| digits.parse::<u8>().ok().filter(|n| *n < 60 && !digits.starts_with('+'));
    let seconds = i32::from(number(hours)?) * 3600 + i32::from(number(minutes)?) * 60;
    let signed = if text.starts_with('-') { -seconds } else { seconds };
    Offset::from_seconds(signed).ok().filter(|_| seconds <= MAX_OFFSET_SECONDS)
}

/// Writes `+01:30`, with this separator in the middle.
pub(super) fn format_offset(offset: Offset, separator: &str) -> String {
    let minutes = offset.seconds().abs() / 60;
    let sign = if offset.seconds() < 0 { '-' } else { '+' };
    format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
}

impl Default for Zone {
    fn default() -> Self {
        Self::UTC
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name().map_or_else(|| format_offset(zone.offset_at(0), ":"), str::to_owned)
    }
}

impl TryFrom<String> for Zone {
    type Error = ApiError;

    fn try_from(text: String) -> Result<Self, ApiError> {
        Self::parse(&text)
    }
}
