//! Points on the globe: how they are written, stored and measured.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ApiError, ErrorKind};

pub const EARTH_MEAN_RADIUS_METERS: f64 = 6_371_008.771_4;
pub const MAX_GEOHASH_LENGTH: u8 = 12;

const EQUATOR_METERS: f64 = 2.0 * std::f64::consts::PI * 6_378_137.0;
const POLE_TO_POLE_METERS: f64 = std::f64::consts::PI * 6_356_752.314_245;
const GEOHASH_DIGITS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
/// Each coordinate is stored in 32 bits, which resolve about a centimetre.
const STEPS: f64 = (1u64 << 32) as f64;
const SIGN: u32 = 1 << 31;

/// In degrees.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GeoPoint {
    pub lat: f64,
    pub lon: f64,
}

impl GeoPoint {
    /// Reads `{"lat", "lon"}`, GeoJSON, `[lon, lat]`, `"lat,lon"`, `"POINT (lon lat)"` or a geohash.
    pub fn parse(json: &Value) -> Result<Self, ApiError> {
        Self::parse_unchecked(json)?.checked()
    }

    /// As [`parse`](Self::parse), but the coordinates may be out of range.
    pub fn parse_unchecked(json: &Value) -> Result<Self, ApiError> {
        Self::parse_with_height(json).map(|(point, _)| point)
    }

    /// Also tells whether there was a third coordinate.
    pub(crate) fn parse_with_height(json: &Value) -> Result<(Self, bool), ApiError> {
        let read = match json {
            Value::String(text) => Self::of_text(text),
            Value::Array(lon_lat) => Self::of_coordinates(lon_lat.iter().map(Value::as_f64)),
            Value::Object(members) => match (members.len(), json["type"].as_str(), &json["coordinates"]) {
                (2, Some(kind), Value::Array(lon_lat)) if kind.eq_ignore_ascii_case("point") => {
                    Self::of_coordinates(lon_lat.iter().map(Value::as_f64))
                }
                (2, ..) => Self::of_coordinates([&json["lon"], &json["lat"]].into_iter().map(degrees)),
                (1, ..) => json["geohash"].as_str().and_then(Self::of_text),
                _ => None,
            },
            _ => None,
        };
        read.ok_or_else(|| {
            let forms = r#"{"lat": 1, "lon": 2}, [2, 1], "1,2", "POINT (2 1)", GeoJSON or a geohash"#;
            invalid(format!("[{:.100}] is not a geo_point: write {forms}", json.to_string()))
        })
    }

    fn of_text(text: &str) -> Option<(Self, bool)> {
        let number = |text: &str| text.trim().parse().ok();
        if text.contains(',') {
            let (swapped, has_height) = Self::of_coordinates(text.split(',').map(number))?;
            return Some((Self { lat: swapped.lon, lon: swapped.lat }, has_height));
        }
        match text.split_once('(') {
            Some((kind, rest)) if kind.trim().eq_ignore_ascii_case("point") => {
                Self::of_coordinates(rest.trim_end().strip_suffix(')')?.split_whitespace().map(number))
            }
            _ => Self::geohash_cell(text).ok().map(|(south_west, _)| (south_west, false)),
        }
    }

    fn of_coordinates(mut numbers: impl Iterator<Item = Option<f64>>) -> Option<(Self, bool)> {
        let point = Self { lon: numbers.next()??, lat: numbers.next()?? };
        let height = numbers.next();
        let is_sound = point.lat.is_finite() && point.lon.is_finite() && height != Some(None);
        (is_sound && numbers.next().is_none()).then_some((point, height.is_some()))
    }

    pub fn checked(self) -> Result<Self, ApiError> {
        match self {
            Self { lat, .. } if lat.abs() > 90.0 => Err(invalid(format!("illegal latitude value [{lat:?}]"))),
            Self { lon, .. } if lon.abs() > 180.0 => Err(invalid(format!("illegal longitude value [{lon:?}]"))),
            _ => Ok(self),
        }
    }

    /// The same place with its coordinates in range, reached by going over a pole or round the globe.
    #[must_use]
    pub fn normalized(self) -> Self {
        let wrap = |angle: f64| if angle.abs() > 180.0 { 180.0 - (180.0 - angle).rem_euclid(360.0) } else { angle };
        match wrap(self.lat) {
            lat if lat.abs() > 90.0 => Self { lat: 180_f64.copysign(lat) - lat, lon: wrap(self.lon + 180.0) },
            lat => Self { lat, lon: wrap(self.lon) },
        }
    }

    /// Rounds down as Lucene does. The latitude is in the high half, and each half sorts as its coordinate does.
    pub fn encode(self) -> u64 {
        let steps = |angle: f64, span: f64| u64::from(((angle / (span / STEPS)).floor() as i32).cast_unsigned() ^ SIGN);
        steps(self.lat, 180.0) << 32 | steps(self.lon, 360.0)
    }

    #[inline]
    pub fn decode(encoded: u64) -> Self {
        let angle = |steps: u32, span: f64| f64::from((steps ^ SIGN).cast_signed()) * (span / STEPS);
        Self { lat: angle((encoded >> 32) as u32, 180.0), lon: angle(encoded as u32, 360.0) }
    }

    /// Along the surface of a sphere.
    #[inline]
    pub fn distance_meters(self, other: Self) -> f64 {
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let narrowing = self.lat.to_radians().cos() * other.lat.to_radians().cos();
        let arc = haversine(self.lat - other.lat) + narrowing * haversine(self.lon - other.lon);
        2.0 * EARTH_MEAN_RADIUS_METERS * arc.sqrt().min(1.0).asin()
    }

    /// The name of the cell that holds the point, in at most [`MAX_GEOHASH_LENGTH`] characters.
    pub fn geohash(self, length: u8) -> String {
        let encoded = self.encode();
        // The bits alternate, from the highest of the longitude and then of the latitude.
        let bit = |index: u8| (encoded >> (31 - index / 2 + 32 * (index % 2)) & 1) as usize;
        let digit = |place: u8| GEOHASH_DIGITS[(5 * place..5 * place + 5).fold(0, |digit, at| digit << 1 | bit(at))];
        (0..length.min(MAX_GEOHASH_LENGTH)).map(|place| char::from(digit(place))).collect()
    }

    /// The south-west and north-east corners of a geohash's cell.
    pub fn geohash_cell(geohash: &str) -> Result<(Self, Self), ApiError> {
        if geohash.is_empty() {
            return Err(invalid("empty geohash".to_owned()));
        }
        let mut spans = [[-180.0, 180.0], [-90.0, 90.0]];
        for (place, symbol) in geohash.chars().take(MAX_GEOHASH_LENGTH.into()).enumerate() {
            let digit = GEOHASH_DIGITS.iter().position(|&digit| char::from(digit) == symbol);
            let digit = digit.ok_or_else(|| invalid(format!("unsupported symbol [{symbol}] in geohash")))?;
            for bit in 0..5 {
                let span = &mut spans[(5 * place + bit) % 2];
                span[1 - (digit >> (4 - bit) & 1)] = f64::midpoint(span[0], span[1]);
            }
        }
        let corner = |end: usize| Self { lon: spans[0][end], lat: spans[1][end] };
        Ok((corner(0), corner(1)))
    }
}

pub fn distance_unit_meters(name: &str) -> Option<f64> {
    Some(match name {
        "mm" | "millimeters" => 0.001,
        "cm" | "centimeters" => 0.01,
        "m" | "meters" => 1.0,
        "km" | "kilometers" => 1000.0,
        "in" | "inch" => 0.0254,
        "ft" | "feet" => 0.3048,
        "yd" | "yards" => 0.9144,
        "mi" | "miles" => 1609.344,
        "NM" | "nmi" | "nauticalmiles" => 1852.0,
        _ => return None,
    })
}

/// Reads a distance such as `1.5km`. A bare number is in metres.
pub fn distance_meters(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(|symbol: char| symbol.is_ascii_alphabetic());
    let unit = if number.len() == text.len() { 1.0 } else { distance_unit_meters(&text[number.len()..])? };
    Some(number.trim().parse::<f64>().ok()? * unit)
}

/// The length of geohash that Elasticsearch takes a distance to mean: its cells are no larger than that.
pub fn geohash_length_within(meters: f64) -> u8 {
    let width = meters / (1.0 + POLE_TO_POLE_METERS / EQUATOR_METERS);
    // The longitude's bits. Each pair of characters has five of them, and the first of the pair three.
    let bits = (EQUATOR_METERS / width).ceil().log2().ceil().clamp(1.0, 30.0) as u8;
    bits / 5 * 2 + u8::from(!bits.is_multiple_of(5)) + u8::from(bits % 5 > 3)
}

/// The length for a completion context, whose cells are no smaller than the distance.
pub(crate) fn geohash_length_around(meters: f64) -> u8 {
    let length = geohash_length_within(meters);
    let bits = 5 * i32::from(length);
    let diagonal = (EQUATOR_METERS / 2_f64.powi((bits + 1) / 2)).hypot(POLE_TO_POLE_METERS / 2_f64.powi(bits / 2));
    if diagonal < meters { (length - 1).max(1) } else { length }
}

fn degrees(json: &Value) -> Option<f64> {
    json.as_f64().or_else(|| json.as_str()?.trim().parse().ok())
}

fn invalid(reason: String) -> ApiError {
    ErrorKind::Parse.because(reason)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_a_point_reads_alike() {
        for json in [
            json!({"lat": 45, "lon": "-90.0"}),
            json!({"type": "Point", "coordinates": [-90, 45]}),
            json!([-90, 45, 3]),
            json!("45, -90"),
            json!("point (-90 45)"),
            json!("f0"),
        ] {
            assert_eq!(GeoPoint::parse(&json), Ok(GeoPoint { lat: 45.0, lon: -90.0 }), "{json}");
        }
        for json in [json!({"lat": 1}), json!([1]), json!([1, 2, 3, 4]), json!("91,0"), json!("NaN,0"), json!("a")] {
            assert!(GeoPoint::parse(&json).is_err(), "{json}");
        }
    }

    #[test]
    fn points_are_rounded_hashed_and_measured_as_in_elasticsearch() {
        let point = GeoPoint { lat: 57.64911, lon: 10.40744 };
        assert_eq!(point.geohash(11), "u4pruydqqvj");
        assert_eq!(GeoPoint::parse(&json!("u4pruy")), Ok(GeoPoint { lat: 57.645263671875, lon: 10.404052734375 }));
        assert!(GeoPoint::decode(point.encode()).distance_meters(point) < 0.01);
        assert_eq!(GeoPoint { lat: 90.0, lon: 180.0 }.encode(), u64::MAX);
        assert_eq!(GeoPoint { lat: 100.0, lon: 10.0 }.normalized(), GeoPoint { lat: 80.0, lon: -170.0 });
        let lengths =
            ["600km", "20km", "5km", "1km", "100m", "10m"].map(|text| distance_meters(text).map(geohash_length_around));
        assert_eq!(lengths, [2, 4, 5, 6, 7, 8].map(Some));
    }
}
