//! Reading, changing and deleting data streams.

use std::time::Duration;

use serde_json::json;
use skerry_cluster::command::Command;
use skerry_cluster::state::{DataStream, Health, HealthStatus, NameChange};
use skerry_dsl::SearchRequest;
use skerry_model::api::{ExpandWildcards, IndexDescription, IndexSelector, Purpose};
use skerry_model::{ApiError, ErrorKind};

use super::indices::{check_destructive, describe_all};
use super::resolve::{Resolver, evaluated};
use crate::Node;
use crate::templates::Library;

#[derive(Clone, Debug, PartialEq)]
pub struct StreamDescription {
    pub name: String,
    pub stream: DataStream,
    /// Oldest first.
    pub indices: Vec<IndexDescription>,
    pub health: HealthStatus,
    /// The index template from which its next index will be made.
    pub template: Option<String>,
}

/// One action of `_data_stream/_modify`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackingChange {
    pub stream: String,
    pub index: String,
    pub is_addition: bool,
}

/// Those that return a `bool` say whether every live node has acknowledged the change.
impl Node {
    pub async fn data_streams(&self, selector: &IndexSelector) -> Result<Vec<StreamDescription>, ApiError> {
        let state = self.current_state().await?;
        let describe = |(name, stream): (&str, &DataStream)| {
            let indices: Vec<_> = stream.indices.iter().filter_map(|index| state.index_named(index).cloned()).collect();
            Ok(StreamDescription {
                name: name.to_owned(),
                stream: stream.clone(),
                health: indices.iter().map(|index| state.index_health(index)).sum::<Health>().status,
                indices: describe_all(self.resolver(&state), &indices),
                template: Library::of(&state).winner(name, false)?.map(|(template, _)| template.to_owned()),
            })
        };
        streams(self.resolver(&state), selector, Purpose::ViewMetadata)?.into_iter().map(describe).collect()
    }

    /// The newest `@timestamp` that a search of the stream finds, in milliseconds.
    pub async fn newest_timestamp(&self, stream: &StreamDescription) -> Result<Option<i64>, ApiError> {
        let sort = json!({"@timestamp": {"order": "desc", "numeric_type": "date"}});
        let search =
            SearchRequest::parse(&json!({"size": 1, "_source": false, "track_total_hits": false, "sort": sort}))?;
        let scope = IndexSelector { ignore_unavailable: true, ..IndexSelector::list(&stream.name) }.into();
        let newest = Box::pin(self.unrestricted().search(&scope, search.into())).await?.hits.hits.pop();
        Ok(newest.and_then(|hit| hit.sort.first()?.to_json().as_i64()))
    }

    /// Deletes their indices too.
    pub async fn delete_data_streams(&self, selector: &IndexSelector, timeout: Duration) -> Result<bool, ApiError> {
        let state = self.state_within(timeout).await?;
        check_destructive(&state, selector)?;
        let (resolver, mut changes) = (self.resolver(&state), Vec::new());
        // Before any lookup, so that a refusal does not tell whether the stream exists.
        let mut named =
            selector.expressions.iter().filter(|given| !given.contains('*') && !given.starts_with(['-', '_']));
        named.try_for_each(|name| resolver.check(&evaluated(name)?, Purpose::DeleteIndex))?;
        for (name, stream) in streams(Resolver { permit: None, ..resolver }, selector, Purpose::Manage)? {
            if resolver.check(name, Purpose::DeleteIndex).is_err() {
                continue;
            }
            changes.push(NameChange::DeleteStream(name.to_owned()));
            stream.indices.iter().try_for_each(|index| resolver.one(index, Purpose::DeleteIndex).map(drop))?;
        }
        self.submit(Command::ChangeNames(changes), timeout).await
    }

    pub async fn modify_data_streams(&self, actions: Vec<BackingChange>, timeout: Duration) -> Result<bool, ApiError> {
        let state = self.state_within(timeout).await?;
        let resolver = self.resolver(&state);
        let change = |BackingChange { stream, index, is_addition }| {
            resolver.check(&stream, Purpose::Manage)?;
            let record = resolver.one(&index, Purpose::Manage)?.index;
            if !is_addition {
                return Ok(NameChange::RemoveBackingIndex { stream, index });
            }
            if record.mapping.field("@timestamp").is_none() {
                return Err(ErrorKind::IllegalArgument.because(format!("index [{index}] has no field [@timestamp]")));
            }
            Ok(NameChange::AddBackingIndex { stream, index })
        };
        self.submit(Command::ChangeNames(actions.into_iter().map(change).collect::<Result<_, _>>()?), timeout).await
    }
}

/// A name that is not a data stream's counts as missing, whatever else has it.
fn streams<'a>(
    resolver: Resolver<'a>,
    selector: &IndexSelector,
    purpose: Purpose,
) -> Result<Vec<(&'a str, &'a DataStream)>, ApiError> {
    let names = resolver.names(&selector.expanding(ExpandWildcards::VISIBLE), purpose)?;
    let found = |name: &'a str| match resolver.state.catalog.streams.get(name) {
        None if selector.expressions.iter().any(|given| given == name) => Some(Err(ApiError::index_not_found(name))),
        stream => Some(Ok((name, stream?))),
    };
    names.into_iter().filter_map(found).collect()
}
