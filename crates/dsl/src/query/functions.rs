//! Queries that compute scores from the values of fields.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::ApiError;

use super::parser::{Known, Parsed, Parser, float, list, set, unless_null};
use super::{Query, QueryKind, check_boost, invalid};
use crate::params::{Param, malformed, required};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FunctionScoreQuery {
    pub query: Query,
    pub functions: Vec<ScoreFunction>,
    /// How the functions combine with each other.
    pub score_mode: Combine,
    /// How the query's score combines with theirs.
    pub boost_mode: Combine,
    pub max_boost: Option<f32>,
    pub min_score: Option<f32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Combine {
    #[default]
    Multiply,
    Sum,
    Avg,
    Max,
    Min,
    /// Of the functions, the first that applies. Of their result and the query's score, their result.
    First,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScoreFunction {
    pub filter: Option<Query>,
    pub weight: Option<f32>,
    pub kind: FunctionKind,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum FunctionKind {
    #[default]
    Weight,
    FieldValue(FieldValueFactor),
    Random {
        seed: Option<String>,
        field: Option<String>,
    },
    Decay(Decay),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldValueFactor {
    pub field: String,
    pub factor: f32,
    pub modifier: Modifier,
    pub missing: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Modifier {
    None,
    /// The common logarithm, of the value plus this.
    Log(u8),
    /// The natural logarithm, of the value plus this.
    Ln(u8),
    Square,
    Sqrt,
    Reciprocal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decay {
    pub curve: DecayCurve,
    pub field: String,
    pub origin: Option<Value>,
    pub scale: String,
    pub offset: Option<String>,
    pub decay: f64,
    /// How the distances of a document's several values combine.
    pub mode: Combine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DecayCurve {
    Gauss,
    Exp,
    Linear,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FeatureCurve {
    /// The pivot defaults to about the geometric mean of the feature.
    Saturation {
        pivot: Option<f32>,
    },
    Log {
        scaling_factor: f32,
    },
    Sigmoid {
        pivot: f32,
        exponent: f32,
    },
    Linear,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DistanceFeatureQuery {
    pub field: String,
    pub origin: Value,
    pub pivot: String,
}

const MODIFIERS: &[(&str, Modifier)] = &[
    ("none", Modifier::None),
    ("log", Modifier::Log(0)),
    ("log1p", Modifier::Log(1)),
    ("log2p", Modifier::Log(2)),
    ("ln", Modifier::Ln(0)),
    ("ln1p", Modifier::Ln(1)),
    ("ln2p", Modifier::Ln(2)),
    ("square", Modifier::Square),
    ("sqrt", Modifier::Sqrt),
    ("reciprocal", Modifier::Reciprocal),
];

/// Reads one of the four ways to combine that every such parameter has, or of its own.
fn combine(param: Param, own: &[(&str, Combine)]) -> Result<Combine, ApiError> {
    let shared = [("sum", Combine::Sum), ("avg", Combine::Avg), ("max", Combine::Max), ("min", Combine::Min)];
    param.choice(&[own, &shared].concat())
}

impl Parser {
    pub(super) fn function_score(&mut self, body: Param) -> Parsed {
        let (mut query, mut single, inner) = (FunctionScoreQuery::default(), ScoreFunction::default(), self.inner());
        let listed = |entry: Param| {
            let mut function = ScoreFunction::default();
            for param in entry.members_of("function_score")? {
                match param.name {
                    "filter" => function.filter = Some(inner(param)?),
                    _ if function.take(param)? => {}
                    _ => return Err(param.refuse("script_score _name")),
                }
            }
            if function.is_blank() { Err(malformed("an entry in [functions] lacks a function")) } else { Ok(function) }
        };
        let modes = |first| [("multiply", Combine::Multiply), (first, Combine::First)];
        self.each(body, |param| match param.name {
            "query" => set(&mut query.query, inner(param)?),
            "functions" => set(&mut query.functions, list(param, listed)?),
            "score_mode" => set(&mut query.score_mode, combine(param, &modes("first"))?),
            "boost_mode" => set(&mut query.boost_mode, combine(param, &modes("replace"))?),
            "max_boost" => set(&mut query.max_boost, Some(float(param)?)),
            "min_score" => set(&mut query.min_score, unless_null(param, float)?),
            _ => single.take(param),
        })?;
        if !single.is_blank() && !query.functions.is_empty() {
            return Err(malformed("[function_score] takes either [functions] or a single function, not both"));
        }
        query.functions.extend(Some(single).filter(|single| !single.is_blank()));
        Ok(QueryKind::FunctionScore(query.into()))
    }

    pub(super) fn rank_feature(&mut self, body: Param) -> Parsed {
        let (mut field, mut curve) = (None, None);
        self.each(body, |param| match param.name {
            "field" => set(&mut field, Some(param.text()?)),
            "saturation" | "log" | "sigmoid" | "linear" if curve.is_none() => {
                set(&mut curve, Some(feature_curve(param)?))
            }
            _ => Ok(false),
        })?;
        let curve = curve.unwrap_or(FeatureCurve::Saturation { pivot: None });
        Ok(QueryKind::RankFeature { field: required(field, body.name, "field")?, curve })
    }

    pub(super) fn distance_feature(&mut self, body: Param) -> Parsed {
        let (mut field, mut origin, mut pivot) = (None, None, None);
        self.each(body, |param| match param.name {
            "field" => set(&mut field, Some(param.text()?)),
            "origin" => set(&mut origin, Some(param.value.clone())),
            "pivot" => set(&mut pivot, Some(param.text()?)),
            _ => Ok(false),
        })?;
        Ok(QueryKind::DistanceFeature(Box::new(DistanceFeatureQuery {
            field: required(field, body.name, "field")?,
            origin: required(origin, body.name, "origin")?,
            pivot: required(pivot, body.name, "pivot")?,
        })))
    }
}

impl ScoreFunction {
    fn is_blank(&self) -> bool {
        self.weight.is_none() && self.kind == FunctionKind::Weight
    }

    fn take(&mut self, param: Param) -> Known {
        let kind = match param.name {
            "weight" => return check_boost("weight", float(param)?).and(set(&mut self.weight, Some(float(param)?))),
            "field_value_factor" => field_value_factor(param)?,
            "random_score" => random_score(param)?,
            "gauss" => decay(param, DecayCurve::Gauss)?,
            "exp" => decay(param, DecayCurve::Exp)?,
            "linear" => decay(param, DecayCurve::Linear)?,
            _ => return Ok(false),
        };
        if self.kind != FunctionKind::Weight {
            return Err(malformed(format!(
                "found [{}] beside another function: list several in [functions]",
                param.name
            )));
        }
        set(&mut self.kind, kind)
    }
}

fn field_value_factor(body: Param) -> Result<FunctionKind, ApiError> {
    let (mut field, mut factor, mut modifier, mut missing) = (None, 1.0, Modifier::None, None);
    for param in body.members_of(body.name)? {
        match param.name {
            "field" => field = Some(param.text()?),
            "factor" => factor = float(param)?,
            "modifier" => modifier = param.choice(MODIFIERS)?,
            "missing" => missing = Some(param.number()?),
            _ => return Err(param.refuse("")),
        }
    }
    Ok(FunctionKind::FieldValue(FieldValueFactor {
        field: required(field, body.name, "field")?,
        factor,
        modifier,
        missing,
    }))
}

fn random_score(body: Param) -> Result<FunctionKind, ApiError> {
    let (mut seed, mut field) = (None, None);
    for param in body.members_of(body.name)? {
        match param.name {
            "seed" => seed = Some(param.text()?),
            "field" => field = Some(param.text()?),
            _ => return Err(param.refuse("")),
        }
    }
    Ok(FunctionKind::Random { seed, field })
}

fn decay(body: Param, curve: DecayCurve) -> Result<FunctionKind, ApiError> {
    let (mut field, mut mode) = (None, Combine::Min);
    for param in body.members_of(body.name)? {
        match param.name {
            "multi_value_mode" => mode = combine(param, &[])?,
            _ if field.is_none() => field = Some(param),
            _ => return Err(param.refuse("")),
        }
    }
    let field = required(field, body.name, "a field")?;
    let (mut origin, mut scale, mut offset, mut decay) = (None, None, None, 0.5);
    for param in field.members_of(body.name)? {
        match param.name {
            "origin" => origin = Some(param.value.clone()),
            "scale" => scale = Some(param.text()?),
            "offset" => offset = Some(param.text()?),
            "decay" => decay = param.number()?,
            _ => return Err(param.refuse("")),
        }
    }
    if decay <= 0.0 || decay >= 1.0 {
        return Err(invalid(format!("[decay] must lie between 0 and 1, found [{decay}]")));
    }
    let (field, scale) = (field.name.to_owned(), required(scale, body.name, "scale")?);
    Ok(FunctionKind::Decay(Decay { curve, field, origin, scale, offset, decay, mode }))
}

fn feature_curve(body: Param) -> Result<FeatureCurve, ApiError> {
    let (mut pivot, mut exponent, mut scaling_factor) = (None, None, None);
    for param in body.members_of(body.name)? {
        match (body.name, param.name) {
            _ if float(param)? <= 0.0 || float(param)?.is_infinite() => return Err(param.expected("above 0")),
            ("log", "scaling_factor") if float(param)? < 1.0 => return Err(param.expected("at least 1")),
            ("log", "scaling_factor") => scaling_factor = Some(float(param)?),
            ("saturation" | "sigmoid", "pivot") => pivot = Some(float(param)?),
            ("sigmoid", "exponent") => exponent = Some(float(param)?),
            _ => return Err(param.refuse("")),
        }
    }
    let needed = |value, name| required(value, body.name, name);
    Ok(match body.name {
        "saturation" => FeatureCurve::Saturation { pivot },
        "log" => FeatureCurve::Log { scaling_factor: needed(scaling_factor, "scaling_factor")? },
        "sigmoid" => FeatureCurve::Sigmoid { pivot: needed(pivot, "pivot")?, exponent: needed(exponent, "exponent")? },
        _ => FeatureCurve::Linear,
    })
}
