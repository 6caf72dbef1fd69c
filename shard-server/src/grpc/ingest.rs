//! `skerry.v1.Ingest`.

use serde_json::{Map, Value};
use skerry_model::ApiError;
use skerry_model::api::DEFAULT_ADMIN_TIMEOUT as TIMEOUT;
use skerry_proto::v1::ingest_server::Ingest;
use skerry_proto::v1::{self, Acknowledgement, JsonByName, NamePatterns, NamedJson, OneName};
use tonic::Request;

use super::{Answer, Services, answer, convert};

async fn acknowledged(change: impl Future<Output = Result<bool, ApiError>>) -> Answer<Acknowledgement> {
    answer(async { change.await.map(|acknowledged| Acknowledgement { acknowledged }) }).await
}

async fn by_name(read: impl Future<Output = Result<Map<String, Value>, ApiError>>) -> Answer<JsonByName> {
    answer(async {
        Ok(JsonByName { json: read.await?.into_iter().map(|(name, it)| (name, it.to_string())).collect() })
    })
    .await
}

fn parsed(request: Request<NamedJson>) -> Result<(String, Value), tonic::Status> {
    let NamedJson { name, json } = request.into_inner();
    Ok((name, convert::json("json", &json).map_err(convert::status)?))
}

#[tonic::async_trait]
impl Ingest for Services {
    async fn put_pipeline(&self, request: Request<NamedJson>) -> Answer<Acknowledgement> {
        let (name, body) = parsed(request)?;
        acknowledged(self.node.put_pipeline(&name, body, None, TIMEOUT)).await
    }

    async fn get_pipelines(&self, request: Request<NamePatterns>) -> Answer<JsonByName> {
        by_name(self.node.pipelines(&request.into_inner().patterns)).await
    }

    async fn delete_pipelines(&self, request: Request<OneName>) -> Answer<Acknowledgement> {
        acknowledged(self.node.delete_pipelines(&request.into_inner().name, TIMEOUT)).await
    }

    async fn simulate_pipeline(
        &self,
        request: Request<v1::SimulatePipelineRequest>,
    ) -> Answer<v1::SimulatePipelineResponse> {
        let v1::SimulatePipelineRequest { name, json, verbose } = request.into_inner();
        answer(async {
            let (name, body) = (Some(name).filter(|name| !name.is_empty()), convert::json("json", &json)?);
            Ok(v1::SimulatePipelineResponse {
                json: self.node.simulate_pipeline(name, body, verbose).await?.to_string(),
            })
        })
        .await
    }

    async fn put_plugin(&self, request: Request<NamedJson>) -> Answer<Acknowledgement> {
        let (name, body) = parsed(request)?;
        acknowledged(self.node.put_plugin(&name, body, TIMEOUT)).await
    }

    async fn get_plugins(&self, request: Request<NamePatterns>) -> Answer<JsonByName> {
        by_name(self.node.plugins(&request.into_inner().patterns)).await
    }

    async fn delete_plugin(&self, request: Request<OneName>) -> Answer<Acknowledgement> {
        acknowledged(self.node.delete_plugin(&request.into_inner().name, TIMEOUT)).await
    }

    async fn put_lifecycle_policy(&self, request: Request<NamedJson>) -> Answer<Acknowledgement> {
        let (name, body) = parsed(request)?;
        acknowledged(self.node.put_lifecycle_policy(&name, &body, TIMEOUT)).await
    }

    async fn get_lifecycle_policies(&self, request: Request<NamePatterns>) -> Answer<JsonByName> {
        by_name(self.node.lifecycle_policies(&request.into_inner().patterns)).await
    }

    async fn delete_lifecycle_policy(&self, request: Request<OneName>) -> Answer<Acknowledgement> {
        acknowledged(self.node.delete_lifecycle_policy(&request.into_inner().name, TIMEOUT)).await
    }

    async fn explain_lifecycle(&self, request: Request<v1::IndicesRequest>) -> Answer<JsonByName> {
        let v1::IndicesRequest { indices, index_options } = request.into_inner();
        by_name(async { self.node.explain_lifecycle(&convert::selector(indices, index_options)?).await }).await
    }
}
