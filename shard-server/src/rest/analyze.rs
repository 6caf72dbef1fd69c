//! `_analyze`.

use serde_json::Value;
use skerry_analysis::AnalyzeRequest;
use skerry_model::ApiError;

use super::{Reply, Request};

pub async fn analyze(mut request: Request) -> Result<Reply, ApiError> {
    let asked = AnalyzeRequest::parse(&request.required_json::<Value>()?)?;
    let index = Some(request.path.index.as_str()).filter(|index| !index.is_empty());
    Ok(Reply::json(&request.node()?.analyze(index, asked).await?.to_json()))
}
