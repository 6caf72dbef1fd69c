//! Serves the console's files, which are part of the binary.

use http::header;
use skerry_model::{ApiError, ErrorKind};

use super::{Reply, Request};

/// The page runs only its own files, calls only this node, cannot be framed, and cannot turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! embed {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../console/src/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed! {
    "advice.js" "api.js" "app.js" "bar.js" "base.css" "charts.js" "details.js" "discover.js" "documents.js" "dom.js"
    "editor.js" "fields.js" "format.js" "health.js" "histogram.js" "http.js" "icon.svg" "index-filter.js"
    "index-page.js" "index.html" "json.js" "node-page.js" "overview.js" "pages.css" "plot.js" "query.js"
    "request.js" "reshard.js" "route.js" "search.js" "series.js" "shard-map.js" "widgets.js"
};

pub async fn file(request: Request) -> Result<Reply, ApiError> {
    let wanted = if request.path.names.is_empty() { "index.html" } else { &request.path.names };
    let missing = || ErrorKind::ResourceNotFound.because(format!("the console has no file [{wanted}]"));
    let &(name, text) = FILES.iter().find(|(name, _)| *name == wanted).ok_or_else(missing)?;
    Ok(Reply::text(text.to_owned())
        .with_header(header::CONTENT_TYPE, format!("{}; charset=UTF-8", media_type(name)))
        .with_header(header::CONTENT_SECURITY_POLICY, POLICY.to_owned())
        // After an upgrade, a browser must not mix old modules with new ones.
        .with_header(header::CACHE_CONTROL, "no-store".to_owned()))
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript",
    }
}
