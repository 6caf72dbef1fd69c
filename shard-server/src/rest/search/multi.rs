//! `_msearch`: lines that alternate between a search's header and its body.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use futures::{StreamExt, stream};
use serde_json::{Map, Value};
use skerry_dsl::{JsonOptions, SearchRequest, SearchResponse};
use skerry_model::api::SearchScope;
use skerry_model::json::{Object, write_array};
use skerry_model::memory::Reservation;
use skerry_model::{ApiError, ErrorKind};

use super::{apply_execution_params, at_least, check_total_as_int, json_options, parse_search, scope_of};
use crate::rest::reply::with_root_cause;
use crate::rest::{Params, Reply, Request, body};
use crate::work::sized;

const DEFAULT_CONCURRENT_SEARCHES: u32 = 8;
/// More at once would only fill the nodes' queues.
const MAX_CONCURRENT_SEARCHES: u32 = 64;
const MAX_SEARCHES: usize = 10_000;

pub async fn multi_search(mut request: Request) -> Result<Reply, ApiError> {
    let (started, lines) = (Instant::now(), request.required_body()?);
    let options = json_options(&mut request.params)?;
    let at_once = at_least(&mut request.params, "max_concurrent_searches", 1)?.unwrap_or(DEFAULT_CONCURRENT_SEARCHES);
    let shared = std::mem::take(&mut request.params);
    let searches = sized(lines.len(), || parse_all(&lines, &request.path.index, &shared, options))?;

    let node = request.node()?;
    // Once the answer has no room to grow, or a node is overloaded, the searches that are left are not run.
    let is_full = OnceLock::<ApiError>::new();
    let answers = searches.into_iter().map(async |(scope, search)| {
        is_full.get().cloned().map_or(Ok(()), Err)?;
        let note_overload = |error: &ApiError| {
            if error.status().0 == 429 {
                is_full.get_or_init(|| error.clone());
            }
        };
        let response = node.search(&scope, Arc::new(search)).await.inspect_err(note_overload)?;
        Ok(sized(response.expected_bytes(), || item(Ok(&response), options)))
    });
    let answers: Vec<_> = answers.collect();
    let (memory, at_once) = (Reservation::default(), at_once.min(MAX_CONCURRENT_SEARCHES) as usize);
    // Each is held twice: alone, and then in the whole answer.
    let keep = |answer: Result<Vec<u8>, ApiError>| {
        let kept = answer.and_then(|json| {
            memory.grow(2 * json.len()).map_err(|refusal| is_full.get_or_init(|| refusal).clone())?;
            Ok(json)
        });
        kept.unwrap_or_else(|error| item(Err(&error), options))
    };
    let items: Vec<_> = stream::iter(answers).buffered(at_once).map(keep).collect().await;
    memory.release();
    Ok(Reply::object(items.iter().map(|json| json.len() + 1).sum(), |reply| {
        reply.put("took", &(started.elapsed().as_millis() as u64));
        write_array(reply.key("responses"), &items, |json, out| out.extend_from_slice(json));
    }))
}

fn item(answer: Result<&SearchResponse, &ApiError>, options: JsonOptions) -> Vec<u8> {
    let mut json = Vec::with_capacity(answer.map_or(0, SearchResponse::expected_bytes));
    Object::write(&mut json, |object| {
        match answer {
            Ok(response) => response.write_members(options, object),
            Err(error) => object.put("error", &with_root_cause(error)),
        }
        object.put("status", &answer.map_or_else(|error| error.status().0, |_| 200));
    });
    json
}

fn parse_all(
    all: &Bytes,
    indices: &str,
    shared: &Params,
    options: JsonOptions,
) -> Result<Vec<(SearchScope, SearchRequest)>, ApiError> {
    // A blank line is an empty header, wherever a header can be.
    let mut lines = all.trim_ascii_end().split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).peekable();
    if lines.clone().count() % 2 == 1 {
        lines.next_if(|first| first.is_empty());
    }
    let mut searches = Vec::new();
    while let Some(header) = lines.next() {
        let refuse =
            |reason: &str| ErrorKind::IllegalArgument.because(format!("search [{}] {reason}", searches.len() + 1));
        if searches.len() == MAX_SEARCHES {
            return Err(refuse(&format!("is past the limit of [{MAX_SEARCHES}] in one request")));
        }
        let text = lines.next().ok_or_else(|| refuse("has a header and no body"))?;
        let mut search = parse_search(&body::parse(text)?, options)?;
        let mut params = shared.clone();
        if !header.is_empty() {
            params.extend(body::parse::<Map<_, _>>(header)?.into_iter().map(|(name, value)| (name, as_param(value))));
        }
        let own_indices = params.text("index").or(params.text("indices"));
        let scope = scope_of(own_indices.as_deref().unwrap_or(indices), &mut params)?;
        apply_execution_params(&mut search, &mut params)?;
        params.refuse_the_rest("/_msearch")?;
        check_total_as_int(&search, options)?;
        searches.push((SearchScope { text: all.slice_ref(text), ..scope }, search));
    }
    Ok(searches)
}

/// A header's value as a URL would give it.
fn as_param(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Array(elements) => elements.into_iter().map(as_param).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
