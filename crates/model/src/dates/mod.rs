//! Date formats, time zones and date math.
use crate::ApiError;
use serde::{Deserialize, Serialize};

/// One or more formats joined by `||`. The default is `strict_date_optional_time||epoch_millis`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DateFormat(String);
impl DateFormat {
    pub fn parse(_text: &str) -> Result<Self, ApiError> {
        todo!()
    }
    /// Writes an instant in the first of the formats.
    pub fn format(&self, _millis: i64, _zone: &Zone) -> String {
        todo!()
    }
}
/// An offset such as `+01:00` or a name such as `Europe/Oslo`. The default is UTC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Zone(String);
impl Zone {
    pub fn parse(_text: &str) -> Result<Self, ApiError> {
        todo!()
    }
}
/// How a query wants its dates read.
#[derive(Clone, Copy, Debug, Default)]
pub struct DateContext<'a> {
    pub now_ms: i64,
    /// Used in place of the field's format.
    pub format: Option<&'a DateFormat>,
    /// The zone of dates that name none, and of rounding.
    pub time_zone: Option<&'a Zone>,
}
