//! Changing and reading aliases, and telling what names stand for.

use std::collections::BTreeMap;
use std::time::Duration;

use skerry_cluster::command::Command;
use skerry_cluster::state::NameChange;
use skerry_dsl::Query;
use skerry_model::alias::{Alias, Aliases};
use skerry_model::api::{ExpandWildcards, IndexDescription, IndexSelector, Purpose, invalid_request};
use skerry_model::names::{validate_alias_name, wildcard_match};
use skerry_model::settings::Use;
use skerry_model::{ApiError, ErrorKind};

use super::indices::describe_all;
use super::resolve::{Resolver, evaluated};
use crate::Node;

#[derive(Clone, Debug, PartialEq)]
pub enum AliasAction {
    Add {
        indices: Vec<String>,
        aliases: Vec<String>,
        terms: Alias,
    },
    /// The aliases may be patterns. `None`: it is enough that the request as a whole does something.
    Remove {
        indices: Vec<String>,
        aliases: Vec<String>,
        must_exist: Option<bool>,
    },
    RemoveIndex {
        indices: Vec<String>,
    },
}

/// What some expressions select, each kind by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResolvedNames {
    pub indices: Vec<IndexDescription>,
    /// Each with its indices or data streams.
    pub aliases: Vec<(String, Vec<String>)>,
    /// Each with its indices.
    pub data_streams: Vec<(String, Vec<String>)>,
}

impl Node {
    /// All of the actions take effect at one instant, or none does. Says whether every live node has acknowledged it.
    pub async fn change_aliases(&self, actions: &[AliasAction], timeout: Duration) -> Result<bool, ApiError> {
        let state = self.state_within(timeout).await?;
        self.submit(Command::ChangeNames(plan(self.resolver(&state), actions)?), timeout).await
    }

    /// The aliases that the caller may see of each selected index and data stream.
    pub async fn aliases(&self, indices: &IndexSelector) -> Result<BTreeMap<String, Aliases>, ApiError> {
        let state = self.current_state().await?;
        let (resolver, catalog) = (self.resolver(&state), &state.catalog);
        let mut found = BTreeMap::<String, Aliases>::new();
        for name in resolver.names(&indices.expanding(ExpandWildcards::ALL), Purpose::ViewMetadata)? {
            match catalog.aliases.get(name) {
                Some(_) if !indices.expressions.iter().any(|given| given == name) => {}
                Some(targets) => found.extend(targets.keys().map(|target| (target.clone(), Aliases::new()))),
                None => drop(found.insert(name.to_owned(), Aliases::new())),
            }
        }
        let visible = catalog.aliases.iter().filter(|(name, _)| resolver.check(name, Purpose::ViewMetadata).is_ok());
        for (name, targets) in visible {
            for (target, alias) in targets {
                found.get_mut(target).map(|aliases| aliases.insert(name.clone(), alias.clone()));
            }
        }
        Ok(found)
    }

    pub async fn resolve_names(&self, selector: &IndexSelector) -> Result<ResolvedNames, ApiError> {
        let state = self.current_state().await?;
        let (mut resolved, mut indices) = (ResolvedNames::default(), Vec::new());
        for name in self.resolver(&state).names(selector, Purpose::ViewMetadata)? {
            indices.extend(state.index_named(name).cloned());
            let targets = state.catalog.aliases.get(name).map(|targets| targets.keys().cloned().collect());
            resolved.aliases.extend(targets.map(|targets| (name.to_owned(), targets)));
            resolved
                .data_streams
                .extend(state.catalog.streams.get(name).map(|it| (name.to_owned(), it.indices.clone())));
        }
        Ok(ResolvedNames { indices: describe_all(self.resolver(&state), &indices), ..resolved })
    }
}

pub(super) fn check_alias(name: &str, alias: &Alias) -> Result<(), ApiError> {
    validate_alias_name(name)?;
    let unreadable = |cause| {
        ErrorKind::IllegalArgument.because(format!("failed to parse filter for alias [{name}]")).caused_by(cause)
    };
    alias.filter.iter().try_for_each(|filter| Query::parse(filter).map(drop).map_err(unreadable))
}

fn plan(resolver: Resolver, actions: &[AliasAction]) -> Result<Vec<NameChange>, ApiError> {
    if actions.is_empty() {
        return Err(invalid_request("no alias action is given"));
    }
    let (mut changes, mut missed) = (Vec::new(), Vec::new());
    for action in actions {
        match action {
            AliasAction::Add { indices, aliases, terms } => {
                let targets = targets(resolver, indices)?;
                for name in required("alias", aliases)? {
                    changes.extend(additions(resolver, &evaluated(name)?, &targets, terms)?);
                }
            }
            AliasAction::Remove { indices, aliases, must_exist } => {
                let targets = targets(resolver, indices)?;
                let removed = removals(resolver, (required("alias", aliases)?, &targets), &changes, *must_exist)?;
                match must_exist {
                    Some(true) if removed.is_empty() => return Err(aliases_missing(aliases)),
                    None if removed.is_empty() => missed.extend_from_slice(aliases),
                    _ => changes.extend(removed),
                }
            }
            AliasAction::RemoveIndex { indices } => {
                let doomed = resolver.indices(&selector(indices)?, Purpose::DeleteIndex)?;
                changes.extend(doomed.iter().map(|index| NameChange::DeleteIndex(index.uuid)));
            }
        }
    }
    if changes.is_empty() && !missed.is_empty() { Err(aliases_missing(&missed)) } else { Ok(changes) }
}

fn additions(resolver: Resolver, name: &str, targets: &[&str], terms: &Alias) -> Result<Vec<NameChange>, ApiError> {
    check_alias(name, terms)?;
    resolver.check(name, Purpose::Manage)?;
    let add = |&target: &&str| match resolver.state.catalog.stream_of(target) {
        Some(stream) => Err(ErrorKind::IllegalArgument
            .because(format!("[{target}] is a backing index: put the alias on its data stream [{stream}]"))),
        None => Ok(NameChange::AddAlias { name: name.to_owned(), target: target.to_owned(), alias: terms.clone() }),
    };
    targets.iter().map(add).collect()
}

/// Covers the aliases that exist, and those that earlier actions add.
fn removals(
    resolver: Resolver,
    (patterns, targets): (&[String], &[&str]),
    earlier: &[NameChange],
    must_exist: Option<bool>,
) -> Result<Vec<NameChange>, ApiError> {
    let patterns = patterns.iter().map(|pattern| evaluated(pattern)).collect::<Result<Vec<_>, _>>()?;
    for name in patterns.iter().filter(|pattern| !pattern.contains('*') && *pattern != "_all") {
        resolver.check(name, Purpose::Manage)?;
    }
    let aliases = resolver.state.catalog.aliases.iter();
    let existing = aliases.flat_map(|(name, targets)| targets.keys().map(move |target| (name, target)));
    let added = earlier.iter().filter_map(|change| match change {
        NameChange::AddAlias { name, target, .. } => Some((name, target)),
        _ => None,
    });
    let removed = existing.chain(added).filter(|&(name, target)| {
        patterns.iter().any(|pattern| pattern == "_all" || wildcard_match(pattern, name))
            && targets.binary_search(&target.as_str()).is_ok()
            && resolver.check(name, Purpose::Manage).is_ok()
    });
    let must_exist = must_exist == Some(true);
    Ok(removed
        .map(|(name, target)| NameChange::RemoveAlias { name: name.clone(), target: target.clone(), must_exist })
        .collect())
}

/// The indices and data streams that an action is for, in order.
fn targets<'a>(resolver: Resolver<'a>, expressions: &[String]) -> Result<Vec<&'a str>, ApiError> {
    let state = resolver.state;
    if let Some(alias) = expressions.iter().find(|name| state.catalog.aliases.contains_key(*name)) {
        resolver.check(alias, Purpose::Manage)?;
        return Err(ErrorKind::IllegalArgument.because(format!(
            "The provided expression [{alias}] matches an alias, specify the corresponding concrete indices instead."
        )));
    }
    let mut names = resolver.names(&selector(expressions)?, Purpose::Manage)?;
    names.retain(|name| !state.catalog.aliases.contains_key(*name));
    for index in names.iter().filter_map(|name| state.index_named(name)) {
        index.settings.check_blocks(Use::WriteMetadata, &index.name)?;
    }
    if names.is_empty() { Err(ApiError::index_not_found(&expressions.join(","))) } else { Ok(Vec::from_iter(names)) }
}

fn selector(expressions: &[String]) -> Result<IndexSelector, ApiError> {
    let expressions = required("index", expressions)?.to_vec();
    Ok(IndexSelector { expressions, ..IndexSelector::default() }.expecting_some())
}

fn required<'a>(what: &str, names: &'a [String]) -> Result<&'a [String], ApiError> {
    if names.is_empty() { Err(invalid_request(format_args!("[{what}] is missing"))) } else { Ok(names) }
}

fn aliases_missing(names: &[String]) -> ApiError {
    ErrorKind::AliasesNotFound.because(format!("aliases [{}] missing", names.join(",")))
}
