//! `_simulate`: runs a pipeline on sample documents, and shows what became of each.

use serde_json::{Value, json};
use skerry_model::{ApiError, ErrorKind};

use crate::document::{Document, METADATA, Metadata, text_of};
use crate::options::{Options, bad_option, elements, required};
use crate::pipeline::{Action, Pipeline, Step};
use crate::run::{Catalog, Flow, Run, no_such_pipeline};
use crate::{Object, Result, illegal};

/// Runs the stored pipeline of that name, or else the one in the body.
pub fn simulate(
    name: Option<&str>,
    body: Value,
    is_verbose: bool,
    catalog: &dyn Catalog,
    now_ms: i64,
) -> Result<Value> {
    let mut body = Options::of("body", body)?;
    let pipeline = match (name, body.value("pipeline")) {
        (Some(name), _) => catalog.pipeline(name)?.ok_or_else(|| no_such_pipeline(name))?,
        (None, given) => Pipeline::compile("_simulate_pipeline", &required("pipeline", given)?)?.into(),
    };
    pipeline.check_plugins(|name| catalog.plugin(name).is_ok_and(|found| found.is_some()))?;
    let samples = elements(required("docs", body.value("docs"))?);
    if samples.is_empty() {
        return Err(bad_option("docs", "must hold at least one document"));
    }
    body.finish("_simulate")?;
    let outcome = |given| {
        let (mut document, mut run) = (sample(given, now_ms)?, Run::new(catalog, is_verbose.then(Vec::new)));
        run.is_counted = false;
        Ok(match (run.pipeline(&pipeline, &mut document), run.trace, run.missing_pipeline) {
            (Err(_), Some(_), Some(name)) => {
                return Err(illegal(format!("the pipeline calls [{name}], which does not exist")));
            }
            (_, Some(trace), _) => json!({ "processor_results": trace }),
            (Ok(Flow::Dropped), ..) => Value::Null,
            (Ok(_), ..) => json!({ "doc": shown(&document) }),
            (Err(error), ..) => json!({ "error": shown_error(&error) }),
        })
    };
    Ok(json!({ "docs": samples.into_iter().map(outcome).collect::<Result<Value>>()? }))
}

fn sample(given: Value, now_ms: i64) -> Result<Document> {
    let mut given = Options::of("docs", given)?;
    let source = Options::of("_source", required("_source", given.value("_source"))?)?.0;
    let metadata = Metadata { index: "_index".to_owned(), id: Some("_id".to_owned()), ..Metadata::default() };
    let mut document = Document::new(metadata, source, 0, now_ms);
    for (name, slot) in METADATA.into_iter().zip(&mut document.metadata) {
        *slot = given.value(name).unwrap_or_else(|| slot.take());
    }
    Ok(document)
}

fn shown(document: &Document) -> Value {
    let present = METADATA.into_iter().zip(&document.metadata).filter(|(_, value)| !value.is_null());
    let mut json: Object = present.map(|(name, value)| (name.to_owned(), text_of(value).into())).collect();
    json.extend([("_source".to_owned(), document.source.clone()), ("_ingest".to_owned(), document.ingest.clone())]);
    json.into()
}

fn shown_error(error: &ApiError) -> Value {
    let mut json = error.to_json();
    json["root_cause"] = json!([error.to_json()]);
    json
}

/// Puts a step's outcome before those of the steps within it, which start at `position`.
pub(crate) fn record(
    trace: &mut Vec<Value>,
    position: usize,
    step: &Step,
    outcome: &Result<Option<Flow>>,
    document: &Document,
) {
    if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::IllegalState) {
        trace.truncate(position);
    }
    let is_call = matches!(step.action, Action::Call { .. });
    let (status, shows_document, error) = match outcome {
        Ok(None) => ("skipped", false, None),
        _ if is_call && trace.len() > position => ("success", false, None),
        Ok(Some(Flow::Dropped)) => ("dropped", false, None),
        Ok(Some(_)) => ("success", !is_call, None),
        Err(error) if step.ignores_failure => {
            ("error_ignored", true, Some(("ignored_error", json!({ "error": shown_error(error) }))))
        }
        Err(error) => ("error", false, Some(("error", shown_error(error)))),
    };
    let condition = step.condition.as_ref().map(|it| json!({"condition": it.source, "result": status != "skipped"}));
    let members = [
        Some(("processor_type", json!(step.kind))),
        Some(("status", json!(status))),
        step.description.as_ref().map(|text| ("description", json!(text))),
        step.tag.as_ref().map(|text| ("tag", json!(text))),
        condition.map(|condition| ("if", condition)),
        error,
        shows_document.then(|| ("doc", shown(document))),
    ];
    trace.insert(position, members.into_iter().flatten().collect());
}
