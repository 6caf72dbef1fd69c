//! A handler's answer, and how it is put to the client.

use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::{HeaderMap, Response, StatusCode};
use http_body_util::Full;
use serde_json::{Value, json};
use skerry_model::json::Object;
use skerry_model::memory::Reservation;
use skerry_model::{ApiError, ErrorKind};

use super::{Params, reshape};
use crate::work::{counted, sized};

/// Holds the answer to a write, and the part of a GET's answer that is not the document.
const USUAL_REPLY_BYTES: usize = 256;

pub struct Reply {
    pub status: u16,
    body: Vec<u8>,
    is_json: bool,
    headers: Vec<(HeaderName, String)>,
}

impl Reply {
    pub fn text(text: String) -> Self {
        Self { is_json: false, ..Self::raw_json(text.into()) }
    }

    pub fn raw_json(body: Vec<u8>) -> Self {
        Self { status: 200, body, is_json: true, headers: Vec::new() }
    }

    pub fn json(value: &Value) -> Self {
        Self::raw_json(value.to_string().into())
    }

    /// Writes straight to bytes, for the busy endpoints.
    pub fn object(expected_bytes: usize, members: impl FnOnce(&mut Object)) -> Self {
        let _memory = Reservation::overdrawn(2 * expected_bytes);
        let mut body = Vec::with_capacity(USUAL_REPLY_BYTES + expected_bytes);
        sized(expected_bytes, || Object::write(&mut body, members));
        Self::raw_json(body)
    }

    pub fn acknowledged(acknowledged: bool) -> Self {
        Self::json(&json!({ "acknowledged": acknowledged }))
    }

    pub fn error(error: ApiError) -> Self {
        let (status, _) = error.status();
        if status == 500 {
            tracing::error!(%error, "a request failed");
        }
        let reply = Self::json(&json!({ "error": with_root_cause(&error), "status": status })).with_status(status);
        match error.kind {
            ErrorKind::Unauthenticated => {
                reply.with_header(header::WWW_AUTHENTICATE, r#"Basic realm="skerry", charset="UTF-8""#.to_owned())
            }
            _ => reply,
        }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn with_header(mut self, name: HeaderName, value: String) -> Self {
        self.headers.push((name, value));
        self
    }
}

/// The root cause of a failed search is its shard's failure. Any other error is its own.
pub fn with_root_cause(error: &ApiError) -> Value {
    let shard_failure = error.cause.as_ref().filter(|_| error.kind == ErrorKind::SearchPhaseExecution);
    let mut root_cause = shard_failure.unwrap_or(error).to_json();
    if let Value::Object(members) = &mut root_cause {
        members.shift_remove("caused_by");
    }
    let mut json = json!({ "root_cause": [root_cause] });
    if let (Value::Object(members), Value::Object(own)) = (&mut json, error.to_json()) {
        members.extend(own);
    }
    if let Some(failure) = shard_failure {
        json["failed_shards"] = json!([shard_failure_json(failure)]);
    }
    json
}

pub fn shard_failure_json(failure: &ApiError) -> Value {
    json!({ "shard": failure.shard, "index": failure.index, "reason": failure.to_json() })
}

/// What the `Accept` header, and the parameters that every endpoint takes, ask of an answer.
pub struct Presentation {
    /// Only `_cat` has a choice.
    pub prefers_json: bool,
    /// Whether figures also come in words, as in `1.2kb`.
    pub human: bool,
    json_type: &'static str,
    pretty: bool,
    filter_path: Vec<String>,
}

impl Presentation {
    pub fn accepted_by(headers: &HeaderMap) -> Self {
        let accepted = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let json_type = match accepted.contains("application/vnd.elasticsearch+json") {
            true if accepted.contains("compatible-with=9") => "application/vnd.elasticsearch+json;compatible-with=9",
            true => "application/vnd.elasticsearch+json;compatible-with=8",
            false => "application/json",
        };
        let prefers_json = accepted.split(',').next().is_some_and(|first| first.contains("json"));
        Self { prefers_json, human: false, json_type, pretty: false, filter_path: Vec::new() }
    }

    pub fn take_from(&mut self, params: &mut Params) -> Result<(), ApiError> {
        params.ignore(&["error_trace"]);
        self.human = params.flag("human")?;
        self.pretty = params.flag("pretty")?;
        self.filter_path = params.list("filter_path");
        let formats = [("json", true), ("text", false), ("txt", false)];
        self.prefers_json = params.choice("format", &formats)?.unwrap_or(self.prefers_json);
        Ok(())
    }

    pub fn respond(&self, reply: Reply) -> Response<Full<Bytes>> {
        let Reply { status, body, is_json, headers } = self.reshaped(reply);
        let mut response = Response::new(Full::new(counted(body.into())));
        *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let content_type = if is_json { self.json_type } else { "text/plain; charset=UTF-8" };
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        for (name, value) in headers {
            if let Ok(value) = HeaderValue::try_from(value) {
                response.headers_mut().insert(name, value);
            }
        }
        response
    }

    fn reshaped(&self, mut reply: Reply) -> Reply {
        // An error is never filtered, or a client would lose its reason.
        if reply.is_json && !self.filter_path.is_empty() && !reply.body.starts_with(b"{\"error\":") {
            match sized(reply.body.len(), || reshape::filter(std::mem::take(&mut reply.body), &self.filter_path)) {
                Ok(filtered) => reply.body = filtered,
                Err(error) => reply = Reply::error(ErrorKind::Internal.because(format!("[filter_path]: {error}"))),
            }
        }
        if reply.is_json && self.pretty {
            reply.body = sized(reply.body.len(), || reshape::pretty(&reply.body));
        }
        reply
    }
}
