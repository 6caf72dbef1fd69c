//! `rank_feature` and `distance_feature`, which match every document that has their field.

use std::fmt::{Display, Formatter};

use skerry_dsl::{DistanceFeatureQuery, FeatureCurve};
use skerry_engine::{Column, Snapshot};
use skerry_model::ApiError;
use skerry_model::dates::Rounding;
use skerry_model::mapping::{FieldKind, decode_f64};

use super::distance::{Origin, span};
use crate::clause::FieldRef;
use crate::translate::{cannot_plan, wrong_type};
use crate::{Doc, ShardContext};

/// The bits of a float that a rank feature drops.
const DROPPED_BITS: u32 = 15;

pub struct Feature<'a> {
    pub field: FieldRef<'a>,
    kind: Kind,
}

enum Kind {
    /// A saturation has its pivot.
    Rank(FeatureCurve),
    Distance {
        origin: Origin,
        pivot: f64,
    },
}

struct DefaultPivot(f32);

impl<'a> Feature<'a> {
    pub fn rank(field: FieldRef<'a>, curve: FeatureCurve, snapshot: &Snapshot) -> Result<Self, ApiError> {
        let curve = match (&field.kind, curve) {
            (FieldKind::RankFeature { positive_impact: false }, FeatureCurve::Log { .. }) => {
                return Err(cannot_plan(format_args!("[log] cannot score [{}], whose impact is negative", field.path)));
            }
            (FieldKind::RankFeature { .. }, FeatureCurve::Saturation { pivot: None }) => FeatureCurve::Saturation {
                pivot: Some(snapshot.derived(&*field, || default_pivot(&field, snapshot))?.0),
            },
            (FieldKind::RankFeature { .. }, curve) => curve,
            _ => return Err(wrong_type(&field, "rank_feature", "rank_feature")),
        };
        Ok(Self { field, kind: Kind::Rank(curve) })
    }

    pub fn distance(field: FieldRef<'a>, query: &DistanceFeatureQuery, shard: &ShardContext) -> Result<Self, ApiError> {
        if field.kind != FieldKind::GeoPoint && field.kind.date_format().is_none() {
            return Err(wrong_type(&field, "distance_feature", "date, date_nanos and geo_point"));
        }
        let (origin, pivot) =
            (Origin::new(&field, Some(&query.origin), Rounding::Up, shard)?, span(&field, "pivot", &query.pivot)?);
        Ok(Self { field, kind: Kind::Distance { origin, pivot } })
    }

    pub fn score(&self, column: &Column, doc: Doc, boost: f32) -> f32 {
        column.values_of(doc).map(|value| self.score_of(value, boost)).fold(0.0, f32::max)
    }

    pub fn bound(&self, column: &Column, boost: f32) -> f32 {
        if matches!(self.kind, Kind::Rank(_)) { self.score_of(column.max(), boost) } else { boost }
    }

    fn score_of(&self, encoded: u64, boost: f32) -> f32 {
        let (value, wide_boost) = (decode_f64(encoded) as f32, f64::from(boost));
        match self.kind {
            Kind::Distance { ref origin, pivot } => (wide_boost * (pivot / (pivot + origin.distance(encoded)))) as f32,
            Kind::Rank(FeatureCurve::Linear) => (boost * value).min(f32::MAX),
            Kind::Rank(FeatureCurve::Log { scaling_factor }) => {
                (wide_boost * f64::from(scaling_factor + value).ln()) as f32
            }
            Kind::Rank(FeatureCurve::Saturation { pivot }) => {
                let pivot = pivot.unwrap_or(1.0);
                boost * (1.0 - pivot / (value + pivot))
            }
            Kind::Rank(FeatureCurve::Sigmoid { pivot, exponent }) => {
                let [value, pivot] = [value, pivot].map(|base| f64::from(base).powf(exponent.into()));
                ((wide_boost * (1.0 - pivot / (value + pivot))) as f32).max(0.0)
            }
        }
    }
}

/// The mean of the bits of the floats, which is near their geometric mean.
fn default_pivot(field: &FieldRef, snapshot: &Snapshot) -> Result<DefaultPivot, ApiError> {
    let (mut sum, mut count) = (0, 0);
    for segment in snapshot.segments() {
        let Some(column) = segment.column(&**field)? else { continue };
        for value in column.values().iter() {
            sum += u64::from((decode_f64(value) as f32).to_bits() >> DROPPED_BITS);
            count += 1;
        }
    }
    let mean = (sum as f64 / f64::from(count)) as f32;
    Ok(DefaultPivot(if count == 0 { 1.0 } else { f32::from_bits((mean as u32) << DROPPED_BITS) }))
}

impl Display for Feature<'_> {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        match &self.kind {
            Kind::Rank(curve) => write!(f, "FeatureQuery(field={}, function={curve:?})", self.field.path),
            Kind::Distance { pivot, .. } => write!(f, "DistanceFeatureQuery(field={}, pivot={pivot})", self.field.path),
        }
    }
}
