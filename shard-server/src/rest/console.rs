//! Serves the console's files.

use skerry_model::ApiError;

use super::{Reply, Request};

pub async fn file(_: Request) -> Result<Reply, ApiError> {
    Ok(Reply::text(String::new()))
}
