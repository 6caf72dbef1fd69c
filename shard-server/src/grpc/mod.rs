//! The gRPC API: each call is translated into one call on the node.

mod admin;
mod analyze;
mod convert;
mod documents;
mod query;
mod resharding;
mod search;

use anyhow::Result;
use http::{Request, Response};
use hyper::body::Incoming;
use skerry_node::Node;
use skerry_proto::v1::admin_server::{self, AdminServer};
use skerry_proto::v1::documents_server::{self, DocumentsServer};
use skerry_proto::v1::search_server::{self, SearchServer};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;
use tower::ServiceExt;

use crate::access::Access;
use crate::serve::Handler;
use crate::work::MAX_REQUEST_BYTES;

/// The only calls that need no credentials.
const PROBES: [&str; 2] = ["/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"];
/// What the health service reports on. The empty name is the whole server.
const SERVICES: [&str; 4] =
    ["", documents_server::SERVICE_NAME, search_server::SERVICE_NAME, admin_server::SERVICE_NAME];

#[derive(Clone)]
pub struct Grpc {
    routes: Routes,
    access: Access,
}

/// Implements all three services.
#[derive(Clone)]
struct Services {
    node: Node,
    stopping: CancellationToken,
}

impl Grpc {
    pub async fn new(node: &Node, access: Access, stopping: &CancellationToken) -> Result<Self> {
        let (reporter, health) = tonic_health::server::health_reporter();
        for service in SERVICES {
            reporter.set_service_status(service, ServingStatus::Serving).await;
        }
        tokio::spawn(report_stopping(reporter, stopping.clone()));
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(skerry_proto::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let services = Services { node: node.clone(), stopping: stopping.clone() };
        let routes = Routes::new(health)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?)
            .add_service(DocumentsServer::new(services.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
            .add_service(SearchServer::new(services.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
            .add_service(AdminServer::new(services).max_decoding_message_size(MAX_REQUEST_BYTES));
        Ok(Self { routes: routes.prepare(), access })
    }
}

async fn report_stopping(mut reporter: HealthReporter, stopping: CancellationToken) {
    stopping.cancelled().await;
    for service in SERVICES {
        reporter.set_service_status(service, ServingStatus::NotServing).await;
        // This ends the watches, which would otherwise keep their connections open, and fails later checks.
        reporter.clear_service_status(service).await;
    }
}

impl Handler for Grpc {
    type Body = tonic::body::Body;

    async fn handle(self, request: Request<Incoming>) -> Response<Self::Body> {
        if !PROBES.contains(&request.uri().path())
            && let Err(refusal) = self.access.check(request.uri(), request.headers())
        {
            return convert::status(refusal).into_http();
        }
        let Ok(response) = self.routes.oneshot(request).await;
        response
    }
}

type Answer<T> = Result<tonic::Response<T>, tonic::Status>;

/// Runs a call in the node's terms, and gives its failure a gRPC status.
async fn answer<T>(call: impl Future<Output = Result<T, skerry_model::ApiError>>) -> Answer<T> {
    call.await.map(tonic::Response::new).map_err(convert::status)
}
