//! Gives an alias or a data stream a new write index, once the old one is old or large enough.

use serde_json::{Map, Value};
use skerry_cluster::state::{ClusterState, IndexRecord, NameChange};
use skerry_model::alias::Alias;
use skerry_model::api::{CreateIndex, IndexSelector, Purpose, invalid_request};
use skerry_model::units::{parse_bytes, parse_duration};
use skerry_model::{ApiError, ErrorKind};

use super::creation::Creation;
use super::resolve::{Single, evaluated};
use super::wall_clock_ms;
use crate::Node;
use crate::reports::IndexStats;

#[derive(Clone, Debug, PartialEq)]
pub struct Rollover {
    /// An alias or a data stream.
    pub target: String,
    /// An empty name is worked out from the old index's.
    pub new_index: CreateIndex,
    pub conditions: Vec<RolloverCondition>,
    pub dry_run: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RolledOver {
    pub old_index: String,
    pub new_index: String,
    pub rolled_over: bool,
    pub acknowledged: bool,
    pub shards_acknowledged: bool,
    /// Each as in `[max_docs: 5]`, with whether it holds.
    pub conditions: Vec<(String, bool)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RolloverCondition {
    label: String,
    measure: Measure,
    threshold: u64,
    /// Every minimum must be reached, and one maximum.
    is_minimum: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Measure {
    Age,
    Docs,
    Size,
    ShardDocs,
    ShardSize,
}

impl RolloverCondition {
    pub fn parse_all(json: &Map<String, Value>) -> Result<Vec<Self>, ApiError> {
        let given = json.iter().filter(|(_, value)| !value.is_null());
        let conditions = given.map(|(name, value)| Self::parse(name, value)).collect::<Result<Vec<_>, _>>()?;
        if !conditions.is_empty() && conditions.iter().all(|condition| condition.is_minimum) {
            return Err(invalid_request(
                "at least one max_* rollover condition must be set when using min_* conditions",
            ));
        }
        Ok(conditions)
    }

    fn parse(name: &str, value: &Value) -> Result<Self, ApiError> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let count = || text.parse().map_err(|_| illegal(format!("[{name}] must be a count, not [{text}]")));
        let (measure, threshold) = match name.strip_prefix("max_").or(name.strip_prefix("min_")) {
            Some("age") => (Measure::Age, parse_duration(name, &text)?.as_millis() as u64),
            Some("docs") => (Measure::Docs, count()?),
            Some("size") => (Measure::Size, parse_bytes(name, &text)?),
            Some("primary_shard_docs") => (Measure::ShardDocs, count()?),
            Some("primary_shard_size") => (Measure::ShardSize, parse_bytes(name, &text)?),
            _ => return Err(ErrorKind::Parse.because(format!("unknown rollover condition [{name}]"))),
        };
        Ok(Self { label: format!("[{name}: {text}]"), measure, threshold, is_minimum: name.starts_with("min_") })
    }

    fn holds(&self, stats: &IndexStats, now_ms: u64) -> bool {
        let shards = stats.copies.iter().filter(|copy| copy.primary).filter_map(|copy| copy.figures);
        let value = match self.measure {
            Measure::Age => now_ms.saturating_sub(stats.index.created_ms),
            Measure::Docs => stats.primaries().docs,
            Measure::Size => stats.primaries().store_bytes,
            Measure::ShardDocs => shards.map(|figures| figures.docs).max().unwrap_or(0),
            Measure::ShardSize => shards.map(|figures| figures.store_bytes).max().unwrap_or(0),
        };
        value >= self.threshold
    }
}

impl Node {
    pub async fn rollover(&self, request: &Rollover) -> Result<RolledOver, ApiError> {
        let state = self.state_within(request.new_index.master_timeout).await?;
        let (resolver, target) = (self.resolver(&state), evaluated(&request.target)?);
        resolver.check(&target, Purpose::Manage)?;
        if !state.catalog.aliases.contains_key(&*target) && !state.catalog.streams.contains_key(&*target) {
            return Err(illegal(format!("rollover target [{target}] is not an alias or a data stream")));
        }
        let old = resolver.write_index(&target)?;
        let creation = match old.stream {
            Some(stream) => next_of_stream(&state, stream, old.index, &request.new_index)?,
            None => next_of_alias(&state, &target, old, &request.new_index)?,
        };
        if !request.new_index.name.is_empty() {
            resolver.check(&creation.name, Purpose::CreateIndex)?;
        }
        for alias in request.new_index.aliases.keys() {
            resolver.check(&evaluated(alias)?, Purpose::Manage)?;
        }
        state.catalog.check_free(&creation.name)?;

        let results = self.judge(old.index, &request.conditions).await?;
        let judged = || request.conditions.iter().zip(results.iter().copied());
        let is_due = judged().all(|(condition, holds)| holds || !condition.is_minimum)
            && (results.is_empty() || judged().any(|(condition, holds)| holds && !condition.is_minimum));
        let (old_index, new_index, rolled_over) =
            (old.index.name.clone(), creation.name.clone(), is_due && !request.dry_run);
        let created = if rolled_over { Some(self.create(creation, &request.new_index).await?) } else { None };
        Ok(RolledOver {
            old_index,
            new_index,
            rolled_over,
            acknowledged: created.as_ref().is_some_and(|created| created.acknowledged),
            shards_acknowledged: created.is_some_and(|created| created.shards_acknowledged),
            conditions: judged().map(|(condition, holds)| (condition.label.clone(), holds)).collect(),
        })
    }

    async fn judge(&self, index: &IndexRecord, conditions: &[RolloverCondition]) -> Result<Vec<bool>, ApiError> {
        if conditions.is_empty() {
            return Ok(Vec::new());
        }
        let stats = self.unrestricted().stats(&IndexSelector::list(&index.name)).await?.indices.pop();
        let stats = stats.ok_or_else(|| ApiError::index_not_found(&index.name))?;
        Ok(conditions.iter().map(|condition| condition.holds(&stats, wall_clock_ms())).collect())
    }
}

fn next_of_stream(
    state: &ClusterState,
    stream: &str,
    old: &IndexRecord,
    asked: &CreateIndex,
) -> Result<Creation, ApiError> {
    let blank = CreateIndex::named("");
    if (&asked.name, &asked.settings, &asked.mappings, &asked.aliases)
        != (&blank.name, &blank.settings, &blank.mappings, &blank.aliases)
    {
        return Err(illegal("a data stream's next index takes its name and all else from its template".to_owned()));
    }
    let last_generation = state.catalog.streams.get(stream).map_or(0, |stream| stream.generation);
    let (mut creation, generation, _) = Creation::of_backing_index(state, stream, last_generation)?;
    creation.changes = vec![
        NameChange::ExpectWriteIndex { name: stream.to_owned(), index: old.name.clone() },
        NameChange::RollStream { stream: stream.to_owned(), index: creation.name.clone(), generation },
    ];
    Ok(creation)
}

/// An alias whose write index was marked as such goes on to cover the old index. Any other moves.
fn next_of_alias(state: &ClusterState, name: &str, old: Single, asked: &CreateIndex) -> Result<Creation, ApiError> {
    let provided = old.index.settings.text("index.provided_name").unwrap_or(&old.index.name);
    let new_name = if asked.name.is_empty() { next_name(provided)? } else { asked.name.clone() };
    let mut creation = Creation::of_index(state, &CreateIndex { name: new_name, ..asked.clone() })?;
    if creation.changes.iter().any(|it| matches!(it, NameChange::AddAlias { name: other, .. } if other == name)) {
        return Err(illegal(format!("rollover alias [{name}] must not also come from a template or the request")));
    }
    let (name, target, alias) = (name.to_owned(), old.index.name.clone(), old.alias.cloned().unwrap_or_default());
    creation.changes.extend([
        NameChange::ExpectWriteIndex { name: name.clone(), index: target.clone() },
        NameChange::AddAlias { name: name.clone(), target: creation.name.clone(), alias: alias.clone() },
        match alias.is_write_index {
            Some(_) => NameChange::AddAlias { name, target, alias: Alias { is_write_index: Some(false), ..alias } },
            None => NameChange::RemoveAlias { name, target, must_exist: true },
        },
    ]);
    Ok(creation)
}

/// Raises the number at the end of a name, which may be date math.
fn next_name(name: &str) -> Result<String, ApiError> {
    let (inner, closing) = name.strip_suffix('>').map_or((name, ""), |inner| (inner, ">"));
    let next = inner.rsplit_once('-').and_then(|(stem, number)| {
        let number = number.parse::<u64>().ok().filter(|_| !number.starts_with('+'))?;
        Some(format!("{stem}-{:06}{closing}", number.checked_add(1)?))
    });
    next.ok_or_else(|| illegal(format!("index name [{name}] does not end in '-' and a number: name the new index")))
}

fn illegal(reason: String) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
