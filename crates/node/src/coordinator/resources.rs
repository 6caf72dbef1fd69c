//! Storing and reading named definitions, such as templates and pipelines.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use skerry_cluster::command::Command;
use skerry_cluster::state::{Replacing, Resource, ResourceKind};
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, ErrorKind};

use crate::Node;

const MAX_NAME_BYTES: usize = 1024;

/// Those that return a `bool` say whether every live node has acknowledged the change.
impl Node {
    /// The caller has checked the body. Putting what is already there writes nothing.
    pub async fn put_resource(
        &self,
        kind: ResourceKind,
        name: &str,
        body: Value,
        replacing: Replacing,
        timeout: Duration,
    ) -> Result<bool, ApiError> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(ErrorKind::IllegalArgument.because(format!("a name must have 1 to {MAX_NAME_BYTES} bytes")));
        }
        self.submit(Command::PutResource { kind, name: name.to_owned(), body, replacing }, timeout).await
    }

    /// All of them go at once. A name that nothing has is passed over.
    pub async fn delete_resources(
        &self,
        kind: ResourceKind,
        names: Vec<String>,
        timeout: Duration,
    ) -> Result<bool, ApiError> {
        self.submit(Command::DeleteResources { kind, names }, timeout).await
    }

    /// Those that match a name or a pattern, in the order of their names. No pattern means all.
    pub async fn resources(
        &self,
        kind: ResourceKind,
        patterns: &[String],
    ) -> Result<Vec<(String, Arc<Resource>)>, ApiError> {
        let state = self.current_state().await?;
        let is_wanted = |name| patterns.is_empty() || patterns.iter().any(|pattern| wildcard_match(pattern, name));
        let wanted = state.resources(kind).filter(|&(name, _)| is_wanted(name));
        Ok(wanted.map(|(name, resource)| (name.to_owned(), resource.clone())).collect())
    }
}
