//! The contexts that a completion must have one of.

use serde_json::Value;
use skerry_dsl::ContextQuery;
use skerry_model::ApiError;
use skerry_model::geo::{GeoPoint, MAX_GEOHASH_LENGTH, distance_meters, geohash_length_within};
use skerry_model::mapping::CompletionOptions;
use skerry_query::scalar::literal_text;

use crate::illegal;

pub(super) struct Context<'q> {
    name: &'q str,
    value: String,
    is_prefix: bool,
    pub boost: f32,
}

impl<'q> Context<'q> {
    pub fn all(queries: &'q [ContextQuery], mapped: &CompletionOptions) -> Result<Vec<Self>, ApiError> {
        if queries.is_empty() && !mapped.contexts.is_empty() {
            return Err(illegal("Missing mandatory contexts in context query"));
        }
        let mut all = Vec::new();
        for query @ ContextQuery { name, boost, .. } in queries {
            let context = mapped.contexts.iter().find(|context| context.name == *name);
            let (values, is_prefix) =
                match context.ok_or_else(|| illegal(format!("Unknown context name [{name}]")))?.geohash_length {
                    Some(length) => (cells(query, length)?, true),
                    None => (vec![literal_text(&query.value).into_owned()], query.is_prefix),
                };
            all.extend(values.into_iter().map(|value| Self { name, value, is_prefix, boost: *boost }));
        }
        Ok(all)
    }

    pub fn matches(&self, (name, value): (&str, &str)) -> bool {
        name == self.name && if self.is_prefix { value.starts_with(&self.value) } else { value == self.value }
    }
}

/// The cell around a place, and those beside it: at the lengths that the query lists, or else at the mapping's own.
fn cells(query: &ContextQuery, mapped_length: u8) -> Result<Vec<String>, ApiError> {
    let point = GeoPoint::parse(&query.value)?;
    let length = query.precision.as_ref().map(geohash_length).transpose()?.unwrap_or(mapped_length).min(mapped_length);
    let mut around = query.neighbours.iter().map(geohash_length).collect::<Result<Vec<_>, _>>()?;
    if around.is_empty() && length == mapped_length {
        around.push(length);
    }
    let mut cells = vec![point.geohash(length)];
    for length in around.into_iter().filter(|&coarser| coarser <= length) {
        let (south_west, north_east) = GeoPoint::geohash_cell(&point.geohash(length))?;
        let (height, width) = (north_east.lat - south_west.lat, north_east.lon - south_west.lon);
        for (up, right) in [-0.5, 0.5, 1.5].into_iter().flat_map(|up| [-0.5, 0.5, 1.5].map(|right| (up, right))) {
            let middle = GeoPoint { lat: south_west.lat + up * height, lon: south_west.lon + right * width };
            cells.extend((middle.lat.abs() <= 90.0).then(|| middle.normalized().geohash(length)));
        }
    }
    Ok(cells)
}

fn geohash_length(precision: &Value) -> Result<u8, ApiError> {
    let text = literal_text(precision);
    let length = text.parse().ok().or_else(|| distance_meters(&text).map(geohash_length_within));
    let length = length.filter(|length| (1..=MAX_GEOHASH_LENGTH).contains(length));
    length.ok_or_else(|| illegal(format!("a [precision] must be from 1 to 12, or a distance, found [{text}]")))
}
