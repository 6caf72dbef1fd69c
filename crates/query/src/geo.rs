//! Tests encoded points against a shape.

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;

use skerry_dsl::GeoShape;
use skerry_model::geo::{EARTH_MEAN_RADIUS_METERS, GeoPoint};

/// Widens the box around a circle by more than any rounding.
const MARGIN_DEGREES: f64 = 1e-6;

pub struct Area {
    pub shape: GeoShape,
    /// The encoded points in the shape's band of latitudes.
    pub band: RangeInclusive<u64>,
    /// How far a circle reaches east and west of its centre, in degrees.
    reach: f64,
}

impl Area {
    pub fn new(shape: GeoShape) -> Self {
        let (south, north, reach) = match &shape {
            GeoShape::Circle { center, meters } => {
                let angle = meters / EARTH_MEAN_RADIUS_METERS;
                let degrees = angle.to_degrees() + MARGIN_DEGREES;
                let holds_a_pole = center.lat.abs() + degrees >= 90.0;
                let reach = (angle.sin() / center.lat.to_radians().cos()).asin().to_degrees() + MARGIN_DEGREES;
                (center.lat - degrees, center.lat + degrees, if holds_a_pole { 180.0 } else { reach })
            }
            GeoShape::Box { top_left, bottom_right } => (bottom_right.lat, top_left.lat, 180.0),
            GeoShape::Polygon(points) => {
                let latitudes = || points.iter().map(|point| point.lat);
                (latitudes().fold(90.0, f64::min), latitudes().fold(-90.0, f64::max), 180.0)
            }
        };
        let corner = |lat: f64, lon| GeoPoint { lat: lat.clamp(-90.0, 90.0), lon }.encode();
        Self { shape, band: corner(south, -180.0)..=corner(north, 180.0), reach }
    }

    #[inline]
    pub fn contains(&self, encoded: u64) -> bool {
        let point = GeoPoint::decode(encoded);
        match &self.shape {
            GeoShape::Circle { center, meters } => {
                let apart = (point.lon - center.lon).abs();
                apart.min(360.0 - apart) <= self.reach && center.distance_meters(point) <= *meters
            }
            GeoShape::Box { top_left, bottom_right } => {
                let sides = [point.lon >= top_left.lon, point.lon <= bottom_right.lon];
                let is_between =
                    if top_left.lon <= bottom_right.lon { sides == [true; 2] } else { sides != [false; 2] };
                is_between && (bottom_right.lat..=top_left.lat).contains(&point.lat)
            }
            GeoShape::Polygon(corners) => {
                let crosses = |(a, b): &(&GeoPoint, &GeoPoint)| {
                    (a.lat > point.lat) != (b.lat > point.lat)
                        && point.lon < a.lon + (b.lon - a.lon) * (point.lat - a.lat) / (b.lat - a.lat)
                };
                corners.iter().zip(corners.iter().cycle().skip(1)).filter(crosses).count() % 2 == 1
            }
        }
    }
}

impl Hash for Area {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Floats print in full, so different shapes print differently.
        format!("{:?}", self.shape).hash(state);
    }
}
