//! Queries for points within a shape.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::ApiError;
use skerry_model::geo::{GeoPoint, distance_meters};

use super::parser::{Known, Parsed, Parser, list, set};
use super::{MAX_CLAUSES, QueryKind, invalid};
use crate::params::{Param, malformed, required};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GeoQuery {
    pub field: String,
    pub shape: GeoShape,
    pub ignore_unmapped: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum GeoShape {
    Circle {
        center: GeoPoint,
        meters: f64,
    },
    /// It crosses the date line if its left is east of its right.
    Box {
        top_left: GeoPoint,
        bottom_right: GeoPoint,
    },
    Polygon(Vec<GeoPoint>),
}

impl GeoShape {
    pub(super) fn validate(&self) -> Result<(), ApiError> {
        match self {
            Self::Circle { meters, .. } if *meters <= 0.0 || !meters.is_finite() => {
                Err(invalid("the distance must be above 0"))
            }
            Self::Box { top_left, bottom_right } if top_left.lat < bottom_right.lat => {
                Err(invalid(format!("top is below bottom corner: {} vs. {}", top_left.lat, bottom_right.lat)))
            }
            Self::Polygon(points) if !(3..=MAX_CLAUSES).contains(&points.len()) => {
                Err(invalid(format!("[geo_polygon] needs from 3 to {MAX_CLAUSES} points")))
            }
            _ => Ok(()),
        }
    }
}

impl Parser {
    pub(super) fn geo_distance(&mut self, body: Param) -> Parsed {
        let (mut distance, mut unit) = (None, String::new());
        let (field, options) = self.geo(body, |param| match param.name {
            "distance" => set(&mut distance, Some(param.text()?)),
            "unit" => set(&mut unit, param.text()?),
            // As in Elasticsearch, the query measures along the sphere either way.
            "distance_type" => param.choice(&[("arc", true), ("plane", true)]),
            _ => Ok(false),
        })?;
        let distance = required(distance, body.name, "distance")?;
        let meters = distance_meters(&format!("{distance}{unit}")).or_else(|| distance_meters(&distance));
        let meters = meters.ok_or_else(|| invalid(format!("[distance] must be like 12km, found [{distance}]")))?;
        let center = options.checked(GeoPoint::parse_unchecked(field.value)?)?;
        Ok(options.query(field, GeoShape::Circle { center, meters }))
    }

    pub(super) fn geo_bounding_box(&mut self, body: Param) -> Parsed {
        let (field, options) = self.geo(body, |param| Ok(param.name == "type"))?;
        let (mut top_left, mut bottom_right) = bounding_box(field)?;
        let circles_the_globe = bottom_right.lon - top_left.lon >= 360.0;
        (top_left, bottom_right) = (options.checked(top_left)?, options.checked(bottom_right)?);
        if circles_the_globe {
            (top_left.lon, bottom_right.lon) = (-180.0, 180.0);
        }
        Ok(options.query(field, GeoShape::Box { top_left, bottom_right }))
    }

    pub(super) fn geo_polygon(&mut self, body: Param) -> Parsed {
        let (field, options) = self.geo(body, |_| Ok(false))?;
        let points = field.only_member("list of points")?;
        let points = list(points, |point| options.checked(GeoPoint::parse_unchecked(point.value)?))?;
        Ok(options.query(field, GeoShape::Polygon(points)))
    }

    /// Finds the parameter that names the field, which is the one that is no option.
    fn geo<'a>(
        &mut self,
        body: Param<'a>,
        mut own: impl FnMut(Param) -> Known,
    ) -> Result<(Param<'a>, Options), ApiError> {
        let (mut field, mut options) = (None, Options::default());
        let methods = [("strict", false), ("coerce", true), ("ignore_malformed", true)];
        self.each(body, |param| match param.name {
            "ignore_unmapped" => set(&mut options.ignore_unmapped, param.flag()?),
            "validation_method" => set(&mut options.coerces, param.choice(&methods)?),
            _ if !param.value.is_object() && !param.value.is_array() && own(param)? => Ok(true),
            _ if field.is_some() => Err(malformed(format!("[{}] takes one field", body.name))),
            _ => set(&mut field, Some(param)),
        })?;
        Ok((required(field, body.name, "a field")?, options))
    }
}

#[derive(Default)]
struct Options {
    ignore_unmapped: bool,
    coerces: bool,
}

impl Options {
    fn checked(&self, point: GeoPoint) -> Result<GeoPoint, ApiError> {
        if self.coerces { Ok(point.normalized()) } else { point.checked() }
    }

    fn query(&self, field: Param, shape: GeoShape) -> QueryKind {
        QueryKind::Geo(GeoQuery { field: field.name.to_owned(), shape, ignore_unmapped: self.ignore_unmapped })
    }
}

/// Reads a box in any of its forms, as its top left and bottom right corners.
fn bounding_box(body: Param) -> Result<(GeoPoint, GeoPoint), ApiError> {
    let [mut top, mut left, mut bottom, mut right] = [None; 4];
    for param in body.members_of("geo_bounding_box")? {
        match param.name {
            "top" => top = Some(param.number()?),
            "left" => left = Some(param.number()?),
            "bottom" => bottom = Some(param.number()?),
            "right" => right = Some(param.number()?),
            "wkt" => {
                let sides =
                    envelope(&param.text()?).ok_or_else(|| param.expected("BBOX (left, right, top, bottom)"))?;
                [left, right, top, bottom] = sides.map(Some);
            }
            "top_left" | "top_right" | "bottom_left" | "bottom_right" => {
                let (south_west, north_east) = corners(param.value)?;
                if param.name.starts_with("top") {
                    top = Some(north_east.lat)
                } else {
                    bottom = Some(south_west.lat)
                }
                if param.name.ends_with("left") { left = Some(south_west.lon) } else { right = Some(north_east.lon) }
            }
            _ => return Err(param.refuse("")),
        }
    }
    let corner = |lat: Option<f64>, lon, name| {
        required(lat.zip(lon), "geo_bounding_box", name).map(|(lat, lon)| GeoPoint { lat, lon })
    };
    Ok((corner(top, left, "top_left")?, corner(bottom, right, "bottom_right")?))
}

/// A geohash stands for its whole cell.
fn corners(point: &Value) -> Result<(GeoPoint, GeoPoint), ApiError> {
    match point.as_str().filter(|text| text.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        Some(geohash) => GeoPoint::geohash_cell(geohash),
        None => GeoPoint::parse_unchecked(point).map(|point| (point, point)),
    }
}

fn envelope(text: &str) -> Option<[f64; 4]> {
    let (name, sides) = text.trim().strip_suffix(')')?.split_once('(')?;
    let sides = sides.split(',').map(|side| side.trim().parse().ok().filter(|side: &f64| side.is_finite()));
    sides.collect::<Option<Vec<_>>>()?.try_into().ok().filter(|_| name.trim().eq_ignore_ascii_case("bbox"))
}
