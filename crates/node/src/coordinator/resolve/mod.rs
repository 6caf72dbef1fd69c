//! From the names in a request to indices. Every request passes through here, and nothing else looks a name up.

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};
use skerry_cluster::state::{ClusterState, IndexRecord};
use skerry_model::alias::Alias;
use skerry_model::api::{ExpandWildcards, IndexSelector, Purpose};
use skerry_model::names::{evaluate_date_math, wildcard_match};
use skerry_model::{ApiError, ErrorKind};

use super::wall_clock_ms;
use crate::Node;

/// Which names a caller may use. A pattern skips those that it refuses, and naming one fails with its error.
pub trait Permit: Send + Sync {
    /// The name is that of an index, an alias or a data stream, and need not exist.
    fn check(&self, name: &str, purpose: Purpose) -> Result<(), ApiError>;

    /// The same for all of one caller's requests, and for nobody else's.
    fn identity(&self) -> String;
}

#[derive(Clone, Copy)]
pub(crate) struct Resolver<'a> {
    pub state: &'a ClusterState,
    pub permit: Option<&'a dyn Permit>,
}

/// An index that a request selects.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub index: Arc<IndexRecord>,
    /// The aliases that led to it, or none if it was also selected without one.
    aliases: Vec<Alias>,
}

/// The index that a request for one document goes to.
#[derive(Clone, Copy)]
pub(crate) struct Single<'a> {
    pub index: &'a Arc<IndexRecord>,
    pub alias: Option<&'a Alias>,
    /// The data stream that led to it.
    pub stream: Option<&'a str>,
}

/// A name that an expression selects, before it is followed to indices.
struct Match<'a> {
    name: &'a str,
    is_explicit: bool,
}

/// The selected names, each with the indices that exclusions have left it.
type Selected<'a> = Vec<(Match<'a>, Vec<Single<'a>>)>;

impl Node {
    /// Whose the scrolls and tasks are that this handle starts. None for a caller who may do anything.
    pub(crate) fn owner(&self) -> Option<String> {
        self.permit().map(Permit::identity)
    }

    pub(crate) fn resolver<'a>(&'a self, state: &'a ClusterState) -> Resolver<'a> {
        Resolver { state, permit: self.permit() }
    }
}

impl<'a> Resolver<'a> {
    /// The selected indices, each once, in the order of their names.
    pub fn many(&self, selector: &IndexSelector, purpose: Purpose) -> Result<Vec<Target>, ApiError> {
        let mut ways = BTreeMap::<&str, Vec<Single>>::new();
        for (_, singles) in self.select(selector, purpose)? {
            for single in singles {
                if single.index.closed && purpose.needs_open_index() && selector.ignore_unavailable {
                    continue;
                }
                check_usable(single.index, purpose)?;
                ways.entry(&single.index.name).or_default().push(single);
            }
        }
        if ways.is_empty() && selector.allow_no_indices == Some(false) {
            return Err(ApiError::index_not_found(&selector.expressions.join(",")));
        }
        let target = |ways: Vec<Single>| Target {
            index: ways[0].index.clone(),
            aliases: ways.iter().map(|way| way.alias.cloned()).collect::<Option<_>>().unwrap_or_default(),
        };
        Ok(ways.into_values().map(target).collect())
    }

    /// For requests to which an alias's filter and routing mean nothing.
    pub fn indices(&self, selector: &IndexSelector, purpose: Purpose) -> Result<Vec<Arc<IndexRecord>>, ApiError> {
        Ok(self.many(selector, purpose)?.into_iter().map(|target| target.index).collect())
    }

    /// The selected indices, aliases and data streams themselves.
    pub fn names(&self, selector: &IndexSelector, purpose: Purpose) -> Result<BTreeSet<&'a str>, ApiError> {
        let selected = self.select(selector, purpose)?.into_iter().filter(|(_, singles)| !singles.is_empty());
        Ok(selected.map(|(by, _)| by.name).collect())
    }

    /// The index that a request for one document or one shard names. Patterns mean nothing here.
    pub fn one(&self, name: &str, purpose: Purpose) -> Result<Single<'a>, ApiError> {
        let name = &*evaluated(name)?;
        self.check(name, purpose)?;
        let single = match self.state.index_named(name) {
            Some(index) => Single { index, alias: None, stream: None },
            None if !self.state.catalog.knows(name) => return Err(ApiError::index_not_found(name)),
            None if purpose.is_write() => self.write_index(name)?,
            None => match self.follow(name)[..] {
                [single] => single,
                [] => return Err(ApiError::index_not_found(name)),
                _ => {
                    let reason = format!("[{name}] has more than one index associated with it: name one of them");
                    return Err(ErrorKind::IllegalArgument.because(reason));
                }
            },
        };
        check_usable(single.index, purpose).map(|()| single)
    }

    /// Whether the caller may use a name. A backing index goes with its data stream.
    pub fn check(&self, name: &str, purpose: Purpose) -> Result<(), ApiError> {
        let Some(permit) = self.permit else { return Ok(()) };
        permit.check(name, purpose).or_else(|refusal| match self.state.catalog.stream_of(name) {
            Some(stream) if permit.check(stream, purpose).is_ok() => Ok(()),
            _ => Err(refusal),
        })
    }

    /// Where the writes to an alias or a data stream go.
    pub fn write_index(&self, name: &str) -> Result<Single<'a>, ApiError> {
        let catalog = &self.state.catalog;
        let (target, alias) = match catalog.write_target(name) {
            Some((target, alias)) => (target.as_str(), Some(alias)),
            None if catalog.aliases.contains_key(name) => {
                return Err(ErrorKind::IllegalArgument.because(format!(
                    "no write index is defined for alias [{name}]: set [is_write_index] on one of its indices"
                )));
            }
            None => (name, None),
        };
        let stream = catalog.streams.get_key_value(target);
        let index = stream.and_then(|(_, stream)| stream.indices.last()).map_or(target, String::as_str);
        let index = self.state.index_named(index).ok_or_else(|| ApiError::index_not_found(index))?;
        Ok(Single { index, alias, stream: stream.map(|(name, _)| name.as_str()) })
    }

    fn select(&self, selector: &IndexSelector, purpose: Purpose) -> Result<Selected<'a>, ApiError> {
        let expand = selector.expand_wildcards.unwrap_or(purpose.expands());
        let (mut selected, mut after_pattern) = (Selected::new(), false);
        for expression in expressions(selector) {
            // As in Elasticsearch, a minus excludes only once a pattern has selected something to exclude from.
            if let Some(excluded) = expression.strip_prefix('-').filter(|_| after_pattern) {
                exclude(&mut selected, &evaluated(excluded)?);
                continue;
            }
            let expression = &*evaluated(expression)?;
            if expression.contains('*') {
                after_pattern = true;
                let matches = self.matching(expression, expand, purpose);
                if matches.is_empty() && selector.allow_no_indices == Some(false) {
                    return Err(ApiError::index_not_found(expression));
                }
                selected.extend(matches);
                continue;
            }
            match self.named(expression, purpose) {
                Ok(name) => selected.push((Match { name, is_explicit: true }, self.follow(name))),
                Err(error) if selector.ignore_unavailable && error.kind != ErrorKind::InvalidIndexName => {}
                Err(error) => return Err(error),
            }
        }
        Ok(selected)
    }

    fn named(&self, name: &str, purpose: Purpose) -> Result<&'a str, ApiError> {
        if name.starts_with('_') {
            let reason = format!("Invalid index name [{name}], must not start with '_'.");
            return Err(ErrorKind::InvalidIndexName.because(reason).in_index(name));
        }
        self.check(name, purpose)?;
        if let Some(index) = self.state.index_named(name) {
            return Ok(&index.name);
        }
        let catalog = &self.state.catalog;
        let alias = catalog.aliases.get_key_value(name).map(|(name, _)| (name, "an alias"));
        match alias.or_else(|| catalog.streams.get_key_value(name).map(|(name, _)| (name, "a data stream"))) {
            Some((_, what)) if purpose == Purpose::DeleteIndex => Err(ErrorKind::IllegalArgument.because(format!(
                "The provided expression [{name}] matches {what}, specify the corresponding concrete indices instead."
            ))),
            Some((name, _)) => Ok(name),
            None => Err(ApiError::index_not_found(name)),
        }
    }

    fn matching(&self, pattern: &str, expand: ExpandWildcards, purpose: Purpose) -> Selected<'a> {
        let catalog = &self.state.catalog;
        let indices = self.state.indices_by_name().map(|index| (&index.name, index.settings.hidden));
        let streams = catalog.streams.iter().map(|(name, stream)| (name, stream.hidden));
        let aliases = catalog.aliases.iter();
        let aliases = aliases.map(|(name, targets)| (name, targets.values().any(|it| it.is_hidden == Some(true))));
        let indirect = streams.chain(aliases).filter(|_| purpose != Purpose::DeleteIndex);
        let shows_hidden = expand.hidden || pattern.starts_with('.');
        let names = indices.chain(indirect).filter(|&(name, is_hidden)| {
            (shows_hidden || !is_hidden) && wildcard_match(pattern, name) && self.check(name, purpose).is_ok()
        });
        let expanded = names.map(|(name, _)| {
            let mut singles = self.follow(name);
            singles.retain(|single| if single.index.closed { expand.closed } else { expand.open });
            (Match { name, is_explicit: false }, singles)
        });
        expanded.filter(|(_, singles)| !singles.is_empty()).collect()
    }

    /// Every index behind a name.
    fn follow(&self, name: &str) -> Vec<Single<'a>> {
        let (state, mut singles) = (self.state, Vec::new());
        let mut add = |target: &str, alias| match state.catalog.streams.get_key_value(target) {
            Some((name, stream)) => {
                let indices = stream.indices.iter().filter_map(|index| state.index_named(index));
                singles.extend(indices.map(|index| Single { index, alias, stream: Some(name) }));
            }
            None => singles.extend(state.index_named(target).map(|index| Single { index, alias, stream: None })),
        };
        match state.catalog.aliases.get(name) {
            Some(targets) => targets.iter().for_each(|(target, alias)| add(target, Some(alias))),
            None => add(name, None),
        }
        singles
    }
}

impl Target {
    /// The query, as JSON, that the aliases confine a search to.
    pub fn filter(&self) -> Option<Value> {
        let mut filters = self.aliases.iter().map(|alias| alias.filter.clone()).collect::<Option<Vec<_>>>()?;
        if filters.len() > 1 { Some(json!({"bool": {"should": filters}})) } else { filters.pop() }
    }

    /// The routing values whose shards a search asks, given those of the request. None at all means every shard.
    pub fn routing(&self, requested: &[String]) -> Vec<String> {
        let lists = self.aliases.iter().map(|alias| alias.search_routing.as_deref()).collect::<Option<Vec<_>>>();
        match lists.filter(|lists| !lists.is_empty()) {
            None => requested.iter().filter(|routing| !routing.is_empty()).cloned().collect(),
            Some(lists) => {
                let own = lists.into_iter().flat_map(|list| list.split(',')).map(|routing| routing.trim().to_owned());
                own.filter(|routing| requested.is_empty() || requested.contains(routing)).collect()
            }
        }
    }
}

impl Single<'_> {
    /// A document's routing value, given that of the request. As in Elasticsearch, an empty one is none.
    pub fn routing(&self, requested: Option<String>) -> Result<Option<String>, ApiError> {
        let requested = requested.filter(|routing| !routing.is_empty());
        match (self.alias.and_then(|alias| alias.index_routing.as_ref()), requested) {
            (Some(own), Some(requested)) if *own != requested => Err(ErrorKind::IllegalArgument
                .because(format!("the alias has the index routing [{own}], and the request has [{requested}]"))),
            (own, requested) => Ok(requested.or_else(|| own.cloned())),
        }
    }
}

/// A name as it stands now, if it is date math.
pub(super) fn evaluated(name: &str) -> Result<Cow<'_, str>, ApiError> {
    if name.starts_with('<') { evaluate_date_math(name, wall_clock_ms() as i64) } else { Ok(name.into()) }
}

fn check_usable(index: &IndexRecord, purpose: Purpose) -> Result<(), ApiError> {
    if index.closed && purpose.needs_open_index() {
        return Err(ErrorKind::IndexClosed.because("closed").in_index(&index.name));
    }
    purpose.blockable_use().map_or(Ok(()), |wanted| index.settings.check_blocks(wanted, &index.name))
}

fn expressions(selector: &IndexSelector) -> impl Iterator<Item = &str> {
    let given = selector.expressions.iter().map(|given| if given == "_all" { "*" } else { given });
    given.chain(selector.expressions.is_empty().then_some("*"))
}

/// An alias that was asked for by name keeps its indices.
fn exclude(selected: &mut Selected, pattern: &str) {
    selected.retain(|(by, _)| !wildcard_match(pattern, by.name));
    for (_, singles) in selected.iter_mut().filter(|(by, _)| !by.is_explicit) {
        let is_excluded = |name: &str| wildcard_match(pattern, name);
        singles.retain(|single| !is_excluded(&single.index.name) && !single.stream.is_some_and(is_excluded));
    }
}
