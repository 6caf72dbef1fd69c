//! From the names in a request to indices. Every request passes through here, and nothing else looks a name up.

use std::collections::BTreeMap;
use std::sync::Arc;

use skerry_cluster::state::{ClusterState, IndexRecord};
use skerry_model::api::{ExpandWildcards, IndexSelector};
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, ErrorKind};

/// What it means that nothing matches, when the request does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NoMatch {
    IsFine,
    IsAnError,
}

/// The index that a request for one document or one shard names. Patterns mean nothing here.
pub(super) fn one<'a>(state: &'a ClusterState, name: &str) -> Result<&'a Arc<IndexRecord>, ApiError> {
    state.index_named(name).ok_or_else(|| ApiError::index_not_found(name))
}

/// The selected indices, each once, by name.
pub(super) fn many(
    state: &ClusterState,
    selector: &IndexSelector,
    by_default: NoMatch,
) -> Result<Vec<Arc<IndexRecord>>, ApiError> {
    let may_be_empty = selector.allow_no_indices.unwrap_or(by_default == NoMatch::IsFine);
    let mut selected = BTreeMap::new();
    let mut after_pattern = false;
    for expression in expressions(selector) {
        // As in Elasticsearch, a minus excludes only once a pattern has selected something to exclude from.
        if let Some(excluded) = expression.strip_prefix('-').filter(|_| after_pattern) {
            selected.retain(|name: &&str, _| !wildcard_match(excluded, name));
        } else if expression.contains('*') {
            after_pattern = true;
            let mut matches = matching(state, expression, selector.expand_wildcards).peekable();
            if matches.peek().is_none() && !may_be_empty {
                return Err(ApiError::index_not_found(expression));
            }
            selected.extend(matches.map(|index| (index.name.as_str(), index)));
        } else if expression.starts_with('_') {
            let reason = format!("Invalid index name [{expression}], must not start with '_'.");
            return Err(ErrorKind::InvalidIndexName.because(reason).in_index(expression));
        } else {
            match one(state, expression) {
                Ok(index) => drop(selected.insert(index.name.as_str(), index)),
                Err(_) if selector.ignore_unavailable => {}
                Err(missing) => return Err(missing),
            }
        }
    }
    if selected.is_empty() && !may_be_empty {
        return Err(ApiError::index_not_found(&selector.expressions.join(",")));
    }
    Ok(selected.into_values().cloned().collect())
}

fn expressions(selector: &IndexSelector) -> impl Iterator<Item = &str> {
    let given = selector.expressions.iter().map(|given| if given == "_all" { "*" } else { given });
    given.chain(selector.expressions.is_empty().then_some("*"))
}

fn matching<'a>(
    state: &'a ClusterState,
    pattern: &str,
    expand: ExpandWildcards,
) -> impl Iterator<Item = &'a Arc<IndexRecord>> {
    state.indices_by_name().filter(move |index| expand == ExpandWildcards::Open && wildcard_match(pattern, &index.name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coordinator::fixtures::with_indices;

    fn resolve(selector: &IndexSelector, by_default: NoMatch) -> String {
        match many(&with_indices(&["logs-2", "logs-1", "shop"]), selector, by_default) {
            Ok(indices) => indices.iter().map(|index| index.name.as_str()).collect::<Vec<_>>().join(" "),
            Err(error) => error.reason.clone(),
        }
    }

    #[test]
    fn expressions_select_from_left_to_right() {
        for (list, expected) in [
            ("", "logs-1 logs-2 shop"),
            ("_all", "logs-1 logs-2 shop"),
            ("shop,logs-1,shop", "logs-1 shop"),
            ("*o*s*,logs-1", "logs-1 logs-2"),
            ("*,-logs-*,logs-2", "logs-2 shop"),
            ("logs-*,-logs-1,-absent", "logs-2"),
            ("absent*", ""),
            ("shop,absent", "no such index [absent]"),
            ("shop,-shop", "no such index [-shop]"),
            ("_search", "Invalid index name [_search], must not start with '_'."),
        ] {
            assert_eq!(resolve(&IndexSelector::list(list), NoMatch::IsFine), expected, "{list}");
        }
    }

    #[test]
    fn options_decide_whether_a_miss_is_an_error() {
        for (list, ignore_unavailable, allow_no_indices, by_default, expected) in [
            ("shop,absent", true, None, NoMatch::IsFine, "shop"),
            ("absent", true, None, NoMatch::IsFine, ""),
            ("absent", true, Some(false), NoMatch::IsFine, "no such index [absent]"),
            ("shop,absent*", false, Some(false), NoMatch::IsFine, "no such index [absent*]"),
            ("absent*", false, None, NoMatch::IsAnError, "no such index [absent*]"),
            ("absent*", false, Some(true), NoMatch::IsAnError, ""),
        ] {
            let selector = IndexSelector { ignore_unavailable, allow_no_indices, ..IndexSelector::list(list) };
            assert_eq!(resolve(&selector, by_default), expected, "{selector:?}");
        }
    }

    #[test]
    fn patterns_that_are_not_expanded_match_nothing() {
        let selector = IndexSelector { expand_wildcards: ExpandWildcards::Nothing, ..IndexSelector::list("l*,shop") };
        assert_eq!(resolve(&selector, NoMatch::IsFine), "shop");
    }
}
