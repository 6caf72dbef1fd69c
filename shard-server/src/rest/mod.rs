//! The REST API. A request is checked for access, matched in [`routes`], and parsed by its handler into one call on
//! the node.

mod aliases;
mod analyze;
mod body;
mod bulk;
mod by_query;
mod cat;
mod cluster;
mod console;
mod copies;
mod disruption;
mod documents;
mod human;
mod indices;
mod ingest;
mod lifecycle;
mod maintenance;
mod metrics;
mod nodes;
mod params;
mod reads;
mod reply;
mod request;
mod reshape;
mod resharding;
mod routes;
mod search;
mod security;
mod snapshots;
mod state;
mod stats;
mod streams;
mod tasks;
mod templates;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::FutureExt;
use http::header::{self, HeaderName, HeaderValue};
use http::request::Parts;
use http::{Method, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use skerry_access::Access;
use skerry_model::memory::{BYTES, Reservation};
use skerry_model::{ApiError, ErrorKind};
use skerry_node::vitals::{HttpPort, OpenConnection};
use skerry_node::{Node, request_span};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::params::Params;
use self::reply::{Presentation, Reply};
use self::request::Request;
use crate::serve::Handler;
use crate::work::{OPAQUE_ID, opaque_id};

/// Elastic's clients refuse a server that does not send this.
const PRODUCT: HeaderName = HeaderName::from_static("x-elastic-product");

pub struct Rest {
    pub node: Node,
    pub access: Access,
    pub port: Arc<HttpPort>,
    /// The Elasticsearch version that `GET /` reports, by which clients choose what to send.
    pub reported_version: String,
    pub client_timeout: Duration,
    pub stopping: CancellationToken,
}

impl Handler for Arc<Rest> {
    type Body = Full<Bytes>;

    async fn handle(self, request: http::Request<Incoming>) -> Response<Self::Body> {
        let (head, incoming) = request.into_parts();
        let mut presentation = Presentation::accepted_by(&head.headers);
        let (started, mut matched, id) = (Instant::now(), None, opaque_id(&head.headers));
        let span = request_span(id.as_deref());
        let answer = self.answer(&head, incoming, id, &mut presentation, &mut matched).instrument(span.clone()).await;
        let _entered = span.enter();
        let reply = answer.unwrap_or_else(Reply::error);
        metrics::record(matched, &head.method, reply.status, started.elapsed());
        tracing::debug!(method = %head.method, path = head.uri.path(), status = reply.status, "answered");

        let mut response = presentation.respond(reply);
        let headers = response.headers_mut();
        headers.insert(PRODUCT, HeaderValue::from_static("Elasticsearch"));
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if let Some(id) = head.headers.get(OPAQUE_ID) {
            headers.insert(OPAQUE_ID, id.clone());
        }
        if head.version <= http::Version::HTTP_11 && self.stopping.is_cancelled() {
            headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    fn connected(&self) -> Option<OpenConnection> {
        Some(self.port.connection())
    }
}

impl Rest {
    async fn answer(
        self: &Arc<Self>,
        head: &Parts,
        incoming: Incoming,
        opaque_id: Option<Arc<str>>,
        presentation: &mut Presentation,
        matched: &mut Option<&'static routes::Route>,
    ) -> Result<Reply, ApiError> {
        if let Some(reply) = self.probe(head) {
            return Ok(reply);
        }
        if let Some(refusal) = head.extensions.get::<ApiError>() {
            body::discard(incoming, self.client_timeout);
            return Err(refusal.clone());
        }
        let caller = self.access.authenticate(&head.method, &head.uri, &head.headers).await?;
        let mut params = Params::parse(head.uri.query().unwrap_or_default());
        presentation.take_from(&mut params)?;
        let found = routes::find(&head.method, metrics::routed_path(head));
        *matched = found.as_ref().map(|(route, _)| *route);
        let (memory, cost) = (Reservation::default(), matched.map_or(BYTES, routes::Route::cost));
        // Read even for a request that is then refused, so that its connection can be used again.
        let mut body = body::read(&head.headers, incoming, &memory, cost, self.client_timeout).await?;
        // Only in a GET, since a web page can send any URL to another site.
        if head.method == Method::GET
            && body.is_empty()
            && let Some(source) = params.text("source")
        {
            params.only("source_content_type", "application/json")?;
            memory.grow(cost.of(source.as_bytes()))?;
            body = source.into();
        }
        let Some((route, path)) = found else {
            return Ok(routes::refusal(&head.method, head.uri.path()));
        };
        let admitted = (caller.admit(route.rule, &self.node)?.tagged(opaque_id), caller);
        let answer = (route.handler)(Request::new(self.clone(), admitted, head, path?, params, body, presentation));
        let panicked = |_| Err(ErrorKind::Internal.because("the request panicked: see the node's log"));
        AssertUnwindSafe(answer).catch_unwind().await.unwrap_or_else(panicked)
    }

    /// The only answers that need no credentials. Readiness does not depend on peers, or no pod could be the first.
    fn probe(&self, head: &Parts) -> Option<Reply> {
        let (status, text) = match (&head.method, head.uri.path()) {
            (&Method::GET, "/_skerry/live") => (200, "live\n"),
            (&Method::GET, "/_skerry/ready") if self.stopping.is_cancelled() => (503, "stopping\n"),
            (&Method::GET, "/_skerry/ready") => (200, "ready\n"),
            _ => return None,
        };
        Some(Reply::text(text.to_owned()).with_status(status))
    }
}
