//! `_explain`, `_validate/query` and `_search_shards`.

use serde_json::{Map, Value, json};
use skerry_dsl::{Hit, JsonOptions, SearchRequest};
use skerry_model::document::SourceFilter;
use skerry_model::json::Object;
use skerry_model::{ApiError, ErrorKind};
use skerry_node::PlannedQuery;

use super::{QueryBody, apply_fetch_params, only_query, scope, url_query};
use crate::rest::{Reply, Request};

pub async fn explain(mut request: Request) -> Result<Reply, ApiError> {
    let scope = scope(&mut request)?;
    let missing = || ErrorKind::Validation.because("Validation Failed: 1: query is missing;");
    let mut search =
        SearchRequest { query: only_query(&mut request)?.ok_or_else(missing)?, ..SearchRequest::default() };
    apply_fetch_params(&mut search, &mut request.params)?;
    let wants_document =
        search.fetch.source_filter().is_some() && search.fetch.source.is_some() || search.fetch.stored_fields.is_some();
    search.fetch.seq_no_primary_term = true;
    if !wants_document {
        search.fetch.source = Some(SourceFilter { disabled: true, ..SourceFilter::default() });
    }
    let (index, explained) = request.node()?.explain(&scope, &request.path.id, search).await?;
    let reply = Reply::object(0, |answer| {
        answer.put("_index", &index);
        answer.put("_id", &request.path.id);
        answer.put("matched", &explained.as_ref().is_some_and(|(explanation, _)| explanation.is_match));
        if let Some((explanation, hit)) = &explained {
            explanation.write_json(answer.key("explanation"));
            if wants_document {
                Object::write(answer.key("get"), |document| write_document(hit, document));
            }
        }
    });
    Ok(reply.with_status(if explained.is_some() { 200 } else { 404 }))
}

fn write_document(hit: &Hit, document: &mut Object) {
    if let Some((seq_no, primary_term)) = &hit.seq_no_primary_term {
        document.put("_seq_no", seq_no);
        document.put("_primary_term", primary_term);
    }
    document.put_some("_routing", &hit.routing);
    document.put("found", &true);
    if let Some(source) = &hit.source {
        document.key("_source").extend_from_slice(source);
    }
    hit.details.iter().for_each(|details| details.write(JsonOptions::default(), document));
}

pub async fn validate(mut request: Request) -> Result<Reply, ApiError> {
    let scope = scope(&mut request)?;
    let explains = request.params.flag("explain")? | request.params.flag("rewrite")?;
    let on_all_shards = request.params.flag("all_shards")?;
    let (in_url, in_body) = (url_query(&mut request.params), request.json::<QueryBody>().and_then(QueryBody::parse));
    let search = in_url.and_then(|in_url| {
        let search = SearchRequest { query: in_url.or(in_body?).unwrap_or_default(), ..SearchRequest::default() };
        search.validate().map(|()| search)
    });
    let node = request.node()?;
    let planned = match search {
        Ok(search) => node.plan_query(&scope, search, on_all_shards).await?,
        Err(error) if explains => return Ok(Reply::json(&json!({"valid": false, "error": describe(&error)}))),
        Err(_) => return Ok(Reply::json(&json!({"valid": false}))),
    };
    // A shard that could not be asked says nothing about the query.
    let is_answered =
        |shard: &&PlannedQuery| shard.description.as_ref().err().is_none_or(|error| error.status().0 == 400);
    let answered: Vec<_> = planned.iter().filter(is_answered).collect();
    let mut answer = json!({
        "_shards": {"total": planned.len(), "successful": answered.len(), "failed": planned.len() - answered.len()},
        "valid": answered.iter().all(|shard| shard.description.is_ok()),
    });
    if explains && !answered.is_empty() {
        answer["explanations"] = answered.into_iter().map(|shard| verdict(shard, on_all_shards)).collect();
    }
    Ok(Reply::json(&answer))
}

fn verdict(PlannedQuery { index, shard, description }: &PlannedQuery, names_shard: bool) -> Value {
    let mut verdict = json!({"index": index, "valid": description.is_ok()});
    if names_shard {
        verdict["shard"] = json!(shard);
    }
    match description {
        Ok(description) => verdict["explanation"] = json!(description),
        Err(error) => verdict["error"] = describe(error).into(),
    }
    verdict
}

fn describe(error: &ApiError) -> String {
    format!("{}: {error}", error.kind.type_name())
}

pub async fn search_shards(mut request: Request) -> Result<Reply, ApiError> {
    let scope = scope(&mut request)?;
    request.reads_local_state()?;
    let routes = request.node()?.search_routes(&scope).await?;
    let nodes: Map<_, _> =
        routes.node_names.iter().map(|(id, name)| (id.to_string(), json!({ "name": name }))).collect();
    let (mut indices, mut shards) = (Map::new(), Vec::new());
    for index in routes.indices {
        let aliases = (!index.aliases.is_empty()).then(|| ("aliases".to_owned(), json!(index.aliases)));
        let about = aliases.into_iter().chain(index.filter.map(|filter| ("filter".to_owned(), filter)));
        indices.insert(index.name.clone(), Value::Object(about.collect()));
        for (number, copies) in index.shards {
            let copies = copies.into_iter().map(|copy| {
                let node = copy.node.map(|node| node.to_string());
                json!({"state": copy.state.name(), "primary": copy.primary, "node": node, "shard": number, "index": index.name})
            });
            shards.push(copies.collect::<Value>());
        }
    }
    Ok(Reply::json(&json!({"nodes": nodes, "indices": indices, "shards": shards})))
}
