//! One function of a `function_score` query.

use std::fmt::{Display, Formatter};

use skerry_dsl::{Combine, Decay, DecayCurve, FieldValueFactor, FunctionKind, Modifier, ScoreFunction};
use skerry_engine::{Column, Segment};
use skerry_model::dates::Rounding;
use skerry_model::mapping::Field;
use skerry_model::{ApiError, ErrorKind};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::combined;
use super::distance::{Origin, span};
use crate::clause::FieldRef;
use crate::columns::field_with_values;
use crate::{Doc, ShardContext};

/// A logarithm is not rounded exactly, so it may rise by its last bit where it should not.
const ROUNDING_SLACK: f64 = 1.0 + 1e-12;

pub struct Function<'a> {
    pub weight: f64,
    field: Option<FieldRef<'a>>,
    kind: Kind,
}

enum Kind {
    Weight,
    FieldValue(FieldValueFactor),
    /// Without a field, it goes by each document's id.
    Random {
        seed: u64,
    },
    Decay {
        origin: Origin,
        offset: f64,
        curve: DecayCurve,
        steepness: f64,
        mode: Combine,
    },
}

fn invalid(reason: String) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}

impl<'a> Function<'a> {
    pub fn weight(weight: f32) -> Self {
        Self { weight: weight.into(), field: None, kind: Kind::Weight }
    }

    pub fn new(function: &ScoreFunction, shard: &ShardContext<'a>) -> Result<Self, ApiError> {
        let mapping = &shard.schema.mapping;
        let mapped = |name: &str| {
            let field =
                mapping.resolve(name).map(FieldRef::from).ok_or_else(|| invalid(format!("unknown field [{name}]")))?;
            if !name.starts_with('_') {
                field_with_values(mapping, name, "[function_score]")?;
            }
            Ok::<_, ApiError>(field)
        };
        let (field, kind) = match &function.kind {
            FunctionKind::Weight => (None, Kind::Weight),
            FunctionKind::FieldValue(factor)
                if factor.missing.is_some() && mapping.resolve(&factor.field).is_none() =>
            {
                (None, Kind::FieldValue(factor.clone()))
            }
            FunctionKind::FieldValue(factor) => match mapped(&factor.field)? {
                field if field.kind.is_numeric() => (Some(field), Kind::FieldValue(factor.clone())),
                _ => {
                    return Err(invalid(format!(
                        "[field_value_factor] needs a number, which [{}] is not",
                        factor.field
                    )));
                }
            },
            FunctionKind::Random { seed, field } => {
                let seed = seed.as_ref().map_or(shard.now_ms, |seed| xxh3_64(seed.as_bytes()));
                let field = field.as_deref().filter(|&name| name != "_id").map(mapped).transpose()?;
                // Sequence numbers repeat from shard to shard.
                let salt = if field.is_some() { u64::from(shard.ordinal) } else { 0 };
                (field, Kind::Random { seed: seed.wrapping_add(salt) })
            }
            FunctionKind::Decay(decay) => {
                let field = mapped(&decay.field)?;
                let kind = Kind::decay(&field, decay, shard)?;
                (Some(field), kind)
            }
        };
        Ok(Self { weight: function.weight.unwrap_or(1.0).into(), field, kind })
    }

    /// The most that it gives in a segment. Infinite if it may fail there, which must not go unseen.
    pub fn most(&self, bound: &BoundFunction) -> f64 {
        let Kind::FieldValue(factor) = &self.kind else { return self.weight };
        let held = bound.column.zip(self.field.as_ref());
        let ends =
            held.iter().flat_map(|(column, field)| [column.min(), column.max()].map(|end| field.kind.as_f64(end)));
        let lacking = held.is_none_or(|(column, _)| !column.docs().is_all()).then_some(None);
        // Over numbers of one sign, every modifier only rises or only falls.
        let result = |value: Option<f64>| match field_value(factor, value) {
            Ok(result) if result.is_finite() && value.is_none_or(f64::is_sign_positive) => result * ROUNDING_SLACK,
            _ => f64::INFINITY,
        };
        // An average divides by the weights again.
        ends.map(Some).chain(lacking).map(result).fold(0.0, f64::max) * self.weight.max(1.0)
    }

    pub fn bind(&self, segment: &'a Segment) -> Result<BoundFunction<'a>, ApiError> {
        let column = self.field.as_ref().map(|field| segment.column(&**field)).transpose()?.flatten();
        Ok(BoundFunction { segment, column })
    }

    pub fn value(&self, bound: &BoundFunction, doc: Doc) -> Result<f64, ApiError> {
        let first = || bound.column.and_then(|column| column.first(doc)).zip(self.field.as_ref());
        let value = match &self.kind {
            Kind::Weight => 1.0,
            Kind::FieldValue(factor) => field_value(factor, first().map(|(value, field)| field.kind.as_f64(value)))?,
            Kind::Random { seed } => {
                let hash = |bytes: &[u8]| xxh3_64_with_seed(bytes, *seed);
                let hash = match first() {
                    Some((ordinal, field)) if field.kind.has_ordinals() => {
                        let term = bound.segment.field(&**field)?.map(|reader| reader.term_of_ordinal(ordinal));
                        hash(&term.transpose()?.unwrap_or_default())
                    }
                    Some((value, _)) => hash(&value.to_le_bytes()),
                    None if self.field.is_some() => hash(&[]),
                    None => hash(bound.segment.id(doc)?.as_bytes()),
                };
                (hash >> 40) as f64 / f64::from(1 << 24)
            }
            Kind::Decay { origin, offset, curve, steepness, mode } => {
                let values = bound.column.into_iter().flat_map(|column| column.values_of(doc));
                let distances = values.map(|value| (origin.distance(value) - offset).max(0.0));
                let step = if *mode == Combine::Avg { Combine::Sum } else { *mode };
                let (total, count) = distances
                    .map(|one| (one, 1.0))
                    .reduce(|a, b| (combined(step, a.0, b.0), a.1 + b.1))
                    .unwrap_or((0.0, 1.0));
                let distance = if *mode == Combine::Avg { total / count } else { total };
                match curve {
                    DecayCurve::Gauss => (0.5 * distance.powi(2) / steepness).exp(),
                    DecayCurve::Exp => (steepness * distance).exp(),
                    DecayCurve::Linear => ((steepness - distance) / steepness).max(0.0),
                }
            }
        };
        Ok(value * self.weight)
    }
}

/// What a function reads in one segment.
pub struct BoundFunction<'a> {
    segment: &'a Segment,
    column: Option<&'a Column>,
}

impl Kind {
    fn decay(field: &Field, given: &Decay, shard: &ShardContext) -> Result<Self, ApiError> {
        let origin = Origin::new(field, given.origin.as_ref(), Rounding::Down, shard)?;
        let scale = span(field, "scale", &given.scale)?;
        let offset = given.offset.as_ref().map_or(Ok(0.0), |offset| span(field, "offset", offset))?;
        let steepness = match given.curve {
            DecayCurve::Gauss => 0.5 * scale.powi(2) / given.decay.ln(),
            DecayCurve::Exp => given.decay.ln() / scale,
            DecayCurve::Linear => scale / (1.0 - given.decay),
        };
        Ok(Self::Decay { origin, offset, curve: given.curve, steepness, mode: given.mode })
    }
}

fn field_value(function: &FieldValueFactor, value: Option<f64>) -> Result<f64, ApiError> {
    let FieldValueFactor { field, factor, modifier, missing } = function;
    let value =
        value.or(*missing).ok_or_else(|| invalid(format!("Missing value for field [{field}]: set [missing]")))?;
    let scaled = value * f64::from(*factor);
    let result = match *modifier {
        Modifier::None => scaled,
        Modifier::Log(addend) => (scaled + f64::from(addend)).log10(),
        Modifier::Ln(1) => scaled.ln_1p(),
        Modifier::Ln(addend) => (scaled + f64::from(addend)).ln(),
        Modifier::Square => scaled * scaled,
        Modifier::Sqrt => scaled.sqrt(),
        Modifier::Reciprocal => scaled.recip(),
    };
    if result >= 0.0 {
        return Ok(result);
    }
    Err(invalid(format!(
        "[field_value_factor] must not give a negative score, but gave [{result}] for [{field}: {value}]"
    )))
}

impl Display for Function<'_> {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        let field = self.field.as_ref().map_or("_id", |field| &field.path);
        match &self.kind {
            Kind::Weight => write!(f, "constant")?,
            Kind::FieldValue(given) => write!(f, "field value function of [{}] times {:?}", given.field, given.factor)?,
            Kind::Random { .. } => write!(f, "random score function of [{field}]")?,
            Kind::Decay { curve, .. } => write!(f, "{curve:?} decay function of [{field}]")?,
        }
        write!(f, " with weight {:?}", self.weight)
    }
}
