//! What hits are sorted by.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::params::{Param, unsupported};
use skerry_model::ApiError;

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
    Field(FieldSort),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldSort {
    pub field: String,
    pub missing: Missing,
    /// Which of several values counts. By default it is the one that sorts first.
    pub mode: Option<SortMode>,
    /// The type to assume in an index that lacks the field.
    pub unmapped_type: Option<String>,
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

impl SortKey {
    pub fn name(&self) -> &str {
        match self {
            Self::Score => "_score",
            Self::Doc => "_doc",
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
    /// Sorts by a field, `_score` or `_doc`, in its default order.
    pub fn by(name: &str) -> Self {
        let (key, order) = match name {
            "_score" => (SortKey::Score, Order::Descending),
            "_doc" => (SortKey::Doc, Order::Ascending),
            _ => (SortKey::Field(FieldSort { field: name.to_owned(), ..FieldSort::default() }), Order::Ascending),
        };
        Self { key, order }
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

    fn parse(key: Param) -> Result<Self, ApiError> {
        if matches!(key.name, "_script" | "_geo_distance" | "_shard_doc") {
            return Err(unsupported(format_args!("sorting by [{}]", key.name)));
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
}

impl FieldSort {
    fn set(&mut self, param: Param) -> Result<(), ApiError> {
        use SortMode::*;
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
            _ => return Err(param.refuse("format nested nested_filter nested_path numeric_type")),
        }
        Ok(())
    }
}
