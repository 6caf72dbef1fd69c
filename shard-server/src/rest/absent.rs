//! Lists that monitoring tools ask for, of things that a Skerry cluster cannot have.

use serde_json::json;
use skerry_model::ApiError;

use super::{Reply, Request};

/// Snapshot repositories, or remote clusters.
pub async fn none(mut request: Request) -> Result<Reply, ApiError> {
    request.reads_local_state()?;
    request.node()?;
    Ok(Reply::json(&json!({})))
}
