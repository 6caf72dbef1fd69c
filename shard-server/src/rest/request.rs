//! A request as its handler sees it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use http::request::Parts;
use serde::de::DeserializeOwned;
use skerry_access::{Access, Caller};
use skerry_model::api::{DEFAULT_ADMIN_TIMEOUT, IndexSelector};
use skerry_model::{ApiError, ErrorKind};
use skerry_node::Node;

use super::routes::PathParts;
use super::{Params, Presentation, Reply, Rest, body, human};

pub struct Request {
    pub path: PathParts,
    pub params: Params,
    pub prefers_json: bool,
    pub caller: Arc<Caller>,
    /// It reaches only what the caller may.
    node: Node,
    pub human: bool,
    pub opaque_id: Option<String>,
    rest: Arc<Rest>,
    uri: Uri,
    body: Bytes,
}

impl Request {
    pub fn new(
        rest: Arc<Rest>,
        (node, caller): (Node, Arc<Caller>),
        head: &Parts,
        path: PathParts,
        params: Params,
        body: Bytes,
        presentation: &Presentation,
    ) -> Self {
        Self {
            path,
            params,
            prefers_json: presentation.prefers_json,
            human: presentation.human,
            opaque_id: node.opaque_id().map(|id| id.to_string()),
            caller,
            node,
            rest,
            uri: head.uri.clone(),
            body,
        }
    }

    /// The only way to the node, so that nothing is done for a request with a parameter or a body that its handler did
    /// not take.
    pub fn node(&self) -> Result<&Node, ApiError> {
        self.params.refuse_the_rest(self.uri.path())?;
        // Some clients send `{}` with every request.
        if !matches!(self.body.trim_ascii(), b"" | b"{}") {
            let reason = format!("request [{}] does not support having a body", self.uri.path());
            return Err(ErrorKind::IllegalArgument.because(reason));
        }
        Ok(&self.node)
    }

    pub fn access(&self) -> &Access {
        &self.rest.access
    }

    /// An answer whose sizes and times also come in words, if that was asked for.
    pub fn with_figures(&self, mut json: serde_json::Value) -> Reply {
        if self.human {
            human::add_words(&mut json);
        }
        Reply::json(&json)
    }

    pub fn first_segment(&self) -> &str {
        self.uri.path().split('/').nth(1).unwrap_or_default()
    }

    pub fn reported_version(&self) -> &str {
        &self.rest.reported_version
    }

    /// What the slow log shows of a search: its body or, if it has none, its URL's query.
    pub fn search_text(&self) -> Bytes {
        match self.uri.query() {
            Some(query) if self.body.is_empty() => Bytes::copy_from_slice(query.as_bytes()),
            _ => self.body.clone(),
        }
    }

    pub fn required_body(&mut self) -> Result<Bytes, ApiError> {
        if self.body.trim_ascii().is_empty() {
            return Err(ErrorKind::Parse.because("request body is required"));
        }
        Ok(std::mem::take(&mut self.body))
    }

    pub fn required_json<T: DeserializeOwned>(&mut self) -> Result<T, ApiError> {
        body::parse(&self.required_body()?)
    }

    /// No body is the same as `{}`.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T, ApiError> {
        let given = std::mem::take(&mut self.body);
        body::parse(if given.trim_ascii().is_empty() { b"{}" } else { &given })
    }

    /// The indices in the path, with the parameters that say how to resolve them.
    pub fn indices(&mut self) -> Result<IndexSelector, ApiError> {
        self.params.selector(&self.path.index)
    }

    pub fn master_timeout(&mut self) -> Result<Option<Duration>, ApiError> {
        Ok(self.params.duration("master_timeout")?.or(self.params.duration("cluster_manager_timeout")?))
    }

    /// How long to wait for a change of the cluster's state. `timeout` bounds only the wait for other nodes to learn of
    /// it, which is brief here, so it can lengthen the wait but never fails a change that the master would make.
    pub fn change_timeout(&mut self) -> Result<Duration, ApiError> {
        let timeout = self.params.duration("timeout")?.unwrap_or_default();
        Ok(self.master_timeout()?.unwrap_or(DEFAULT_ADMIN_TIMEOUT.max(timeout)))
    }

    /// Every node answers from its own copy of the state, so it makes no difference whether the master is asked.
    pub fn reads_local_state(&mut self) -> Result<(), ApiError> {
        self.params.flag("local")?;
        self.master_timeout().map(drop)
    }
}
