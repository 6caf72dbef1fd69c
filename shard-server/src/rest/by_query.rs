//! `_reindex`, `_update_by_query` and `_delete_by_query`.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skerry_dsl::SearchRequest;
use skerry_model::ApiError;
use skerry_model::api::{IndexSelector, SearchScope, WriteOptions, invalid_request};
use skerry_node::templates::one_or_many;
use skerry_node::{ByQuery, Change, Destination};

use super::documents::write_options;
use super::params::{self, choose, invalid, split_list, unsupported};
use super::{Params, Reply, Request, body, search};

const BATCH_DOCS: u32 = 1000;
const KEEP_ALIVE: Duration = Duration::from_secs(300);

type Object = Map<String, Value>;

/// What the bodies of all three may have.
#[derive(Deserialize)]
struct Common {
    max_docs: Option<Value>,
    conflicts: Option<String>,
    script: Option<Value>,
    #[serde(flatten)]
    rest: Object,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reindex {
    source: Source,
    dest: Dest,
}

#[derive(Deserialize)]
struct Source {
    #[serde(deserialize_with = "one_or_many")]
    index: Vec<String>,
    remote: Option<Value>,
    #[serde(flatten)]
    search: Object,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dest {
    index: String,
    op_type: Option<String>,
    version_type: Option<String>,
    routing: Option<String>,
    pipeline: Option<String>,
}

pub async fn reindex(mut request: Request) -> Result<Reply, ApiError> {
    let mut common: Common = request.required_json()?;
    let Reindex { source, dest } = body::from_value(std::mem::take(&mut common.rest).into())?;
    if source.remote.is_some() {
        return Err(unsupported("[source.remote]"));
    }
    let expressions: Vec<_> = source.index.iter().flat_map(|list| split_list(list)).collect();
    if expressions.is_empty() || dest.index.is_empty() {
        return Err(invalid_request("[source.index] and [dest.index] must each name an index"));
    }
    request.params.extend(dest.pipeline.iter().map(|name| ("pipeline".to_owned(), name.clone())));
    let change = Change::Copy(dest.checked(request.params.flag("require_alias")?)?);
    let scope = IndexSelector { expressions, ..IndexSelector::default() }.into();
    let write = (request.params.flag("refresh")?, write_options(&mut request.params)?);
    start(request, common, change, (scope, batched(source.search)?), write).await
}

impl Dest {
    fn checked(self, require_alias: bool) -> Result<Destination, ApiError> {
        let routing = match self.routing.as_deref() {
            None | Some("keep") => None,
            Some("discard") => Some(""),
            Some(other) => {
                Some(other.strip_prefix('=').ok_or_else(|| invalid("routing", other, "keep, discard or =VALUE"))?)
            }
        };
        Ok(Destination {
            index: self.index.into(),
            must_be_new: choose(
                "op_type",
                self.op_type.as_deref().unwrap_or("index"),
                &[("index", false), ("create", true)],
            )?,
            version_type: self.version_type.map(|name| name.parse()).transpose()?.unwrap_or_default(),
            routing: routing.map(str::to_owned),
            require_alias,
        })
    }
}

pub async fn update(request: Request) -> Result<Reply, ApiError> {
    in_place(request, Change::Update).await
}

pub async fn delete(request: Request) -> Result<Reply, ApiError> {
    in_place(request, Change::Delete).await
}

async fn in_place(mut request: Request, change: Change) -> Result<Reply, ApiError> {
    let mut common: Common = request.json()?;
    if change == Change::Delete && !common.rest.contains_key("query") && !request.params.has("q") {
        return Err(invalid_request("query is missing"));
    }
    // In a search it is how many hits there are in all, but here it would only be the size of a batch.
    if common.rest.contains_key("size") || request.params.has("size") {
        return Err(unsupported("[size] here: use [max_docs], or [scroll_size] for a batch"));
    }
    let (scope, mut search) = (search::scope(&mut request)?, batched(std::mem::take(&mut common.rest))?);
    let params = &mut request.params;
    search.size = params.number("scroll_size")?.unwrap_or(search.size);
    // This comes first, since the `timeout` of these requests is that of their writes.
    let write = (params.flag("refresh")?, write_options(params)?);
    search::apply_params(&mut search, params)?;
    start(request, common, change, (scope, search), write).await
}

fn batched(mut search: Object) -> Result<SearchRequest, ApiError> {
    search.entry("size").or_insert(BATCH_DOCS.into());
    SearchRequest::parse(&search.into())
}

async fn start(
    mut request: Request,
    common: Common,
    change: Change,
    (scope, search): (SearchScope, SearchRequest),
    (refresh, write): (bool, WriteOptions),
) -> Result<Reply, ApiError> {
    if common.script.is_some() {
        return Err(unsupported("[script]"));
    }
    let (opaque_id, params) = (request.opaque_id.clone(), &mut request.params);
    let conflicts = params.text("conflicts").or(common.conflicts).unwrap_or_else(|| "abort".to_owned());
    let by_query = ByQuery {
        pipeline: super::documents::pipeline(params.text("pipeline").as_deref()),
        change,
        scope,
        search,
        max_docs: max_docs(common.max_docs, params)?,
        proceeds_on_conflict: choose("conflicts", &conflicts, &[("abort", false), ("proceed", true)])?,
        slices: match params.text("slices").as_deref() {
            Some("auto") => None,
            count => Some(params::number("slices", count.unwrap_or("1"))?),
        },
        per_second: per_second(params)?.flatten(),
        keep_alive: params.duration("scroll")?.unwrap_or(KEEP_ALIVE),
        refresh,
        write,
        opaque_id,
    };
    let waits = params.boolean("wait_for_completion")?.unwrap_or(true);
    let (id, outcome) = request.node()?.start_by_query(by_query).await?;
    if !waits {
        return Ok(Reply::json(&json!({ "task": id.to_string() })));
    }
    outcome.await.map(|response| Reply::json(&response.body).with_status(response.status))
}

fn max_docs(in_body: Option<Value>, params: &mut Params) -> Result<Option<u64>, ApiError> {
    let in_body = in_body.map(|json| params::number("max_docs", json.to_string().trim_matches('"'))).transpose()?;
    match (in_body, params.number("max_docs")?) {
        (Some(one), Some(other)) if one != other => Err(invalid_request("[max_docs] is set to two different values")),
        (one, other) => Ok(one.or(other)),
    }
}

/// `Some(None)` lifts the limit.
pub fn per_second(params: &mut Params) -> Result<Option<Option<f64>>, ApiError> {
    let parse = |text: String| match text.parse::<f64>() {
        Ok(-1.0 | f64::INFINITY) => Ok(None),
        Ok(rate) if rate > 0.0 => Ok(Some(rate)),
        _ => Err(invalid("requests_per_second", &text, "above 0, or -1 for no limit")),
    };
    params.text("requests_per_second").map(parse).transpose()
}
