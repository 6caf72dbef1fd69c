//! What hits are sorted by.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Query;
use crate::params::{Param, malformed, required, unsupported};
use skerry_model::geo::{GeoPoint, distance_unit_meters};
use skerry_model::{ApiError, ErrorKind};

/// How many keys a sort may have.
pub const MAX_SORT_KEYS: usize = 64;
/// How many points distances may be measured from.
const MAX_ORIGINS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sort {
    pub key: SortKey,
    pub order: Order,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SortKey {
    Score,
    /// The order in which a shard holds its documents.
    Doc,
    /// The order of the shards, and then [`Self::Doc`].
    ShardDoc,
    Field(Box<FieldSort>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldSort {
    pub field: String,
    pub missing: Missing,
    /// Which of several values counts. By default it is the one that sorts first.
    pub mode: Option<SortMode>,
    /// The type to assume in an index that lacks the field.
    pub unmapped_type: Option<String>,
    /// The type that values are cast to, so that indices with different types sort together.
    pub numeric_type: Option<NumericType>,
    /// How dates are written in a hit's sort values, and read in `search_after`.
    pub format: Option<String>,
    /// The nested objects that lead to the field, outermost first.
    pub nested: Vec<NestedSort>,
    /// Sorts by how far away the field's points are.
    pub distance: Option<GeoDistance>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NestedSort {
    pub path: String,
    pub filter: Option<Query>,
    pub max_children: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GeoDistance {
    /// Latitudes and longitudes.
    pub origins: Vec<(f64, f64)>,
    pub unit_meters: f64,
    /// Measures on a flat map rather than on a sphere.
    pub is_plane: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    Ascending,
    Descending,
}

/// Where documents without a value go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Missing {
    #[default]
    Last,
    First,
    Value(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SortMode {
    Min,
    Max,
    Sum,
    Avg,
    Median,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NumericType {
    Long,
    Double,
    Date,
    DateNanos,
}

impl SortKey {
    pub fn name(&self) -> &str {
        match self {
            Self::Score => "_score",
            Self::Doc => "_doc",
            Self::ShardDoc => "_shard_doc",
            Self::Field(sort) => &sort.field,
        }
    }
}

impl Order {
    pub(super) fn parse(param: Param) -> Result<Self, ApiError> {
        param.choice(&[("asc", Self::Ascending), ("desc", Self::Descending)])
    }

    /// Turns an ascending comparison into one in this order.
    pub fn apply(self, ascending: std::cmp::Ordering) -> std::cmp::Ordering {
        match self {
            Self::Ascending => ascending,
            Self::Descending => ascending.reverse(),
        }
    }
}

impl Sort {
    pub const RELEVANCE: Self = Self { key: SortKey::Score, order: Order::Descending };

    /// Sorts by a field, `_score`, `_doc` or `_shard_doc`, in its default order.
    pub fn by(name: &str) -> Self {
        let key = match name {
            "_score" => return Self::RELEVANCE,
            "_doc" => SortKey::Doc,
            "_shard_doc" => SortKey::ShardDoc,
            _ => SortKey::Field(Box::new(FieldSort { field: name.to_owned(), ..FieldSort::default() })),
        };
        Self { key, order: Order::Ascending }
    }

    /// Whether hits go by descending score alone, and so carry no sort values.
    pub fn is_relevance(sorts: &[Self]) -> bool {
        matches!(sorts, [] | [Sort { key: SortKey::Score, order: Order::Descending }])
    }

    /// Parses what a request has under `sort`.
    pub fn parse_list(value: &Value) -> Result<Vec<Self>, ApiError> {
        let mut sorts = Vec::new();
        for element in Param::new("search", "sort", value).elements() {
            match element.value {
                Value::String(name) => sorts.push(Self::by(name)),
                _ => element.members_of("sort")?.try_for_each(|key| Self::parse(key).map(|sort| sorts.push(sort)))?,
            }
        }
        Ok(sorts)
    }

    pub(crate) fn validate_list(sorts: &[Self]) -> Result<(), ApiError> {
        if sorts.len() > MAX_SORT_KEYS {
            let reason = format!("[sort] has more keys than the limit of [{MAX_SORT_KEYS}]");
            return Err(ErrorKind::IllegalArgument.because(reason));
        }
        sorts.iter().try_for_each(|sort| match &sort.key {
            SortKey::Field(field) => {
                field.nested.iter().flat_map(|level| &level.filter).try_for_each(|it| it.validate(1))
            }
            _ => Ok(()),
        })
    }

    fn parse(key: Param) -> Result<Self, ApiError> {
        match key.name {
            "_script" => return Err(unsupported("sorting by [_script]")),
            "_geo_distance" => return Self::parse_distance(key),
            _ => {}
        }
        let mut sort = Self::by(key.name);
        if !key.value.is_object() {
            return Ok(Self { order: Order::parse(key)?, ..sort });
        }
        for param in key.members_of("sort")? {
            match (param.name, &mut sort.key) {
                ("order", _) => sort.order = Order::parse(param)?,
                (_, SortKey::Field(field)) => field.set(param)?,
                // Dashboards send this with every key, and these keys are never unmapped.
                ("unmapped_type", _) => drop(param.text()?),
                _ => return Err(param.refuse("")),
            }
        }
        Ok(sort)
    }

    fn parse_distance(body: Param) -> Result<Self, ApiError> {
        let (mut sort, mut order) = (FieldSort::default(), Order::Ascending);
        let mut distance = GeoDistance { origins: Vec::new(), unit_meters: 1.0, is_plane: false };
        for param in body.members_of("_geo_distance")? {
            match param.name {
                "order" => order = Order::parse(param)?,
                "unit" => {
                    let meters = distance_unit_meters(&param.text()?);
                    distance.unit_meters = meters.ok_or_else(|| param.expected("a unit of distance"))?;
                }
                "distance_type" => distance.is_plane = param.choice(&[("arc", false), ("plane", true)])?,
                "ignore_unmapped" => sort.unmapped_type = param.flag()?.then(|| "geo_point".to_owned()),
                "validation_method" => param.choice(&[("strict", ())])?,
                "mode" | "nested" | "nested_path" | "nested_filter" => sort.set(param)?,
                field if sort.field.is_empty() => {
                    (sort.field, distance.origins) = (field.to_owned(), parse_origins(param)?)
                }
                _ => return Err(param.refuse("")),
            }
        }
        if distance.origins.is_empty() || distance.origins.len() > MAX_ORIGINS {
            return Err(malformed(format!("[_geo_distance] needs a field with from 1 to {MAX_ORIGINS} points")));
        }
        if sort.mode == Some(SortMode::Sum) {
            return Err(
                ErrorKind::IllegalArgument.because("sort_mode [sum] isn't supported for sorting by geo distance")
            );
        }
        // A document without a point is infinitely far away.
        sort.missing = if order == Order::Ascending { Missing::Last } else { Missing::First };
        Ok(Self { key: SortKey::Field(Box::new(FieldSort { distance: Some(distance), ..sort })), order })
    }
}

fn parse_origins(param: Param) -> Result<Vec<(f64, f64)>, ApiError> {
    let parse = |value| GeoPoint::parse(value).map(|point| (point.lat, point.lon));
    match param.value {
        Value::Array(points) if !points.iter().any(Value::is_number) => points.iter().map(parse).collect(),
        point => Ok(vec![parse(point)?]),
    }
}

impl FieldSort {
    fn set(&mut self, param: Param) -> Result<(), ApiError> {
        use {NumericType::*, SortMode::*};
        match param.name {
            "missing" => {
                self.missing = match param.value.as_str() {
                    Some("_last") => Missing::Last,
                    Some("_first") => Missing::First,
                    _ => Missing::Value(param.scalar()?),
                }
            }
            "mode" => {
                let modes = [("min", Min), ("max", Max), ("sum", Sum), ("avg", Avg), ("median", Median)];
                self.mode = Some(param.choice(&modes)?);
            }
            "unmapped_type" => self.unmapped_type = Some(param.text()?),
            "numeric_type" => {
                let types = [("long", Long), ("double", Double), ("date", Date), ("date_nanos", DateNanos)];
                self.numeric_type = Some(param.choice(&types)?);
            }
            "format" => self.format = Some(param.text()?),
            "nested" => self.nested = parse_nested(param)?,
            "nested_path" => self.only_level().path = param.text()?,
            "nested_filter" => self.only_level().filter = Some(Query::parse(param.value)?),
            _ => return Err(param.refuse("")),
        }
        Ok(())
    }

    /// The older way to name a nested object knows only one level.
    fn only_level(&mut self) -> &mut NestedSort {
        self.nested.resize_with(1, NestedSort::default);
        &mut self.nested[0]
    }
}

fn parse_nested(outermost: Param) -> Result<Vec<NestedSort>, ApiError> {
    let (mut levels, mut next) = (Vec::new(), Some(outermost));
    while let Some(body) = next.take() {
        let (mut path, mut level) = (None, NestedSort::default());
        for param in body.members_of("nested")? {
            match param.name {
                "path" => path = Some(param.text()?),
                "filter" => level.filter = Some(Query::parse(param.value)?),
                "max_children" => level.max_children = Some(param.count()?),
                "nested" => next = Some(param),
                _ => return Err(param.refuse("")),
            }
        }
        levels.push(NestedSort { path: required(path, "nested", "path")?, ..level });
    }
    Ok(levels)
}
