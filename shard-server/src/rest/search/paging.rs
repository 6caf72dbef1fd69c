//! Scrolls and points in time.

use serde::Deserialize;
use serde_json::{Value, json};
use skerry_model::api::SearchScope;
use skerry_model::units::parse_duration;
use skerry_model::{ApiError, ErrorKind};

use super::{json_options, reply, scope};
use crate::rest::params::split_list;
use crate::rest::{Reply, Request};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NextPage {
    scroll_id: Option<String>,
    scroll: Option<String>,
}

pub async fn scroll(mut request: Request) -> Result<Reply, ApiError> {
    let body: NextPage = request.json()?;
    let options = json_options(&mut request.params)?;
    let keep_alive = body.scroll.or(request.params.text("scroll"));
    let keep_alive = keep_alive.map(|text| parse_duration("scroll", &text)).transpose()?;
    let id = body.scroll_id.or(request.params.text("scroll_id")).unwrap_or_else(|| request.path.id.clone());
    if id.is_empty() {
        return Err(lacking("scrollId is missing"));
    }
    Ok(reply(&request.node()?.continue_scroll(&id, keep_alive).await?, options))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Closing {
    #[serde(alias = "scroll_id", alias = "pit_id")]
    id: Option<Value>,
}

impl Closing {
    fn ids(self) -> Result<Option<Vec<String>>, ApiError> {
        let list = self.id.map(|id| if id.is_array() { id } else { json!([id]) });
        list.map(serde_json::from_value)
            .transpose()
            .map_err(|_| ErrorKind::IllegalArgument.because("ids must be strings"))
    }
}

pub async fn clear_scroll(mut request: Request) -> Result<Reply, ApiError> {
    let in_url = request.params.text("scroll_id").unwrap_or_else(|| request.path.id.clone());
    let ids = request.json::<Closing>()?.ids()?.unwrap_or_else(|| split_list(&in_url));
    if ids == ["_all"] {
        return Ok(closed(request.node()?.close_scrolls().await));
    }
    close(&request, &ids).await
}

pub async fn open_point_in_time(mut request: Request) -> Result<Reply, ApiError> {
    request.params.ignore(&["max_concurrent_shard_requests"]);
    let allow_partial_results = request.params.flag("allow_partial_search_results")?;
    let scope = SearchScope { allow_partial_results, ..scope(&mut request)? };
    let keep_alive = request.params.duration("keep_alive")?.ok_or_else(|| lacking("[keep_alive] is not specified"))?;
    let (id, shards) = request.node()?.open_point_in_time(&scope, keep_alive).await?;
    Ok(Reply::object(0, |answer| {
        answer.put("id", &id);
        shards.write_json(answer.key("_shards"));
    }))
}

pub async fn close_point_in_time(mut request: Request) -> Result<Reply, ApiError> {
    let ids = request.json::<Closing>()?.ids()?.unwrap_or_default();
    close(&request, &ids).await
}

async fn close(request: &Request, ids: &[String]) -> Result<Reply, ApiError> {
    if ids.is_empty() {
        return Err(lacking("no ids specified"));
    }
    let mut freed = None;
    for id in ids {
        freed = request.node()?.close_context(id).await?.into_iter().chain(freed).reduce(|a, b| a + b);
    }
    Ok(freed.map_or_else(|| closed(0).with_status(404), closed))
}

fn closed(shards: u32) -> Reply {
    Reply::json(&json!({"succeeded": true, "num_freed": shards}))
}

fn lacking(what: &str) -> ApiError {
    ErrorKind::Validation.because(format!("Validation Failed: 1: {what};"))
}
