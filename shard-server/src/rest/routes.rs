//! Every REST endpoint, in one table.

use std::sync::LazyLock;

use futures::future::BoxFuture;
use http::{Method, header};
use percent_encoding::percent_decode_str;
use skerry_model::{ApiError, ErrorKind};

use super::*;

pub type Handler = fn(Request) -> BoxFuture<'static, Result<Reply, ApiError>>;

struct Route {
    methods: &'static [Method],
    segments: Vec<&'static str>,
    handler: Handler,
}

macro_rules! routes {
    ($($($method:ident)|+ $($path:literal)+ => $handler:path,)*) => {{
        let mut routes = Vec::new();
        $(for path in [$($path),+] {
            let handler: Handler = |request| Box::pin($handler(request));
            routes.push(Route { methods: &[$(Method::$method),+], segments: segments(path).collect(), handler });
        })*
        routes
    }};
}

/// `{index}` matches no name that starts with `_` but `_all`, so a path has one meaning whatever the order. The busiest
/// come first.
static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    routes! {
        GET | HEAD "/{index}/_doc/{id}" => reads::get,
        PUT | POST "/{index}/_doc/{id}" => documents::index,
        POST "/{index}/_doc" => documents::index,
        GET | POST "/{index}/_search" "/_search" => search::search,
        PUT | POST "/{index}/_bulk" "/_bulk" => bulk::bulk,
        POST "/{index}/_update/{id}" => documents::update,
        PUT | POST "/{index}/_create/{id}" => documents::create,
        DELETE "/{index}/_doc/{id}" => documents::delete,
        GET | HEAD "/{index}/_source/{id}" => reads::source,
        GET | POST "/{index}/_mget" "/_mget" => reads::multi_get,
        GET | POST "/{index}/_count" "/_count" => search::count,

        PUT "/{index}" => indices::create,
        GET "/{index}" => indices::get,
        HEAD "/{index}" => indices::exists,
        DELETE "/{index}" => indices::delete,
        GET "/{index}/_mapping" "/{index}/_mappings" "/_mapping" "/_mappings" => indices::get_mapping,
        PUT | POST "/{index}/_mapping" "/{index}/_mappings" => indices::put_mapping,
        GET "/{index}/_settings" "/{index}/_settings/{names}" "/_settings" "/_settings/{names}" => indices::get_settings,
        PUT "/{index}/_settings" "/_settings" => indices::put_settings,
        GET | POST "/{index}/_refresh" "/_refresh" => indices::refresh,
        GET | POST "/{index}/_flush" "/_flush" => indices::flush,
        GET "/{index}/_stats" "/{index}/_stats/{names}" "/_stats" "/_stats/{names}" => stats::stats,
        GET | POST "/{index}/_analyze" "/_analyze" => analyze::analyze,

        POST "/{index}/_reshard" => resharding::start,
        GET "/{index}/_reshard" => resharding::status,
        DELETE "/{index}/_reshard" => resharding::cancel,
        POST "/{index}/_reshard/_rethrottle" => resharding::throttle,

        GET | HEAD "/" => cluster::about,
        GET "/_cluster/health" "/_cluster/health/{index}" => cluster::health,
        GET "/_cluster/settings" => cluster::get_settings,
        PUT "/_cluster/settings" => cluster::put_settings,
        GET | POST "/_cluster/allocation/explain" => cluster::explain_allocation,
        POST "/_cluster/reroute" => cluster::reroute,
        PUT "/_cluster/drain" => disruption::drain,
        GET "/_cluster/disruption" => disruption::disruption,

        GET "/_cat" => cat::list,
        GET "/_cat/indices" "/_cat/indices/{index}" => cat::indices,
        GET "/_cat/shards" "/_cat/shards/{index}" => cat::shards,
        GET "/_cat/count" "/_cat/count/{index}" => cat::count,
        GET "/_cat/nodes" => cat::nodes,
        GET "/_cat/master" => cat::master,
        GET "/_cat/health" => cat::health,
    }
});

/// The variable parts of a path, decoded. One that the route lacks is empty.
#[derive(Debug, Default, PartialEq)]
pub struct PathParts {
    pub index: String,
    pub id: String,
    pub names: String,
}

pub fn find(method: &Method, path: &str) -> Option<(Handler, Result<PathParts, ApiError>)> {
    let given: Vec<_> = segments(path).collect();
    let route = ROUTES.iter().find(|route| route.matches(&given) && route.methods.contains(method))?;
    Some((route.handler, route.parts(&given)))
}

/// The answer to a request that has no route.
pub fn refusal(method: &Method, path: &str) -> Reply {
    let given: Vec<_> = segments(path).collect();
    let allowed = ROUTES.iter().filter(|route| route.matches(&given)).flat_map(|route| route.methods);
    let allowed = allowed.map(Method::as_str).collect::<Vec<_>>().join(", ");
    let request = format!("uri [{path}] and method [{method}]");
    if allowed.is_empty() {
        let reason = format!("no handler found for {request}: Skerry does not have this endpoint");
        return Reply::error(ErrorKind::IllegalArgument.because(reason));
    }
    let reason = format!("Incorrect HTTP method for {request}, allowed: [{allowed}]");
    Reply::error(ErrorKind::MethodNotAllowed.because(reason)).with_header(header::ALLOW, allowed)
}

/// The paths that start with a prefix, as they are written in the table.
pub fn paths_under(prefix: &str) -> impl Iterator<Item = String> {
    ROUTES.iter().map(|route| format!("/{}", route.segments.join("/"))).filter(move |path| path.starts_with(prefix))
}

/// A slash at the end is dropped. An empty segment elsewhere stays, and matches nothing: `DELETE /$UNSET/index` must
/// not delete the index.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.strip_prefix('/').unwrap_or(path).split_terminator('/')
}

impl Route {
    fn matches(&self, given: &[&str]) -> bool {
        let fits = |(&pattern, &segment): (&&str, &&str)| match pattern {
            _ if segment.is_empty() => false,
            "{index}" => !segment.starts_with('_') || segment.split([',', '%']).next() == Some("_all"),
            "{id}" | "{names}" => true,
            literal => literal == segment,
        };
        self.segments.len() == given.len() && self.segments.iter().zip(given).all(fits)
    }

    fn parts(&self, given: &[&str]) -> Result<PathParts, ApiError> {
        let mut parts = PathParts::default();
        for (&pattern, segment) in self.segments.iter().zip(given) {
            let part = match pattern {
                "{index}" => &mut parts.index,
                "{id}" => &mut parts.id,
                "{names}" => &mut parts.names,
                _ => continue,
            };
            let not_text = |_| ErrorKind::IllegalArgument.because(format!("[{segment}] in the path is not UTF-8"));
            *part = percent_decode_str(segment).decode_utf8().map_err(not_text)?.into_owned();
        }
        Ok(parts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_request_matches_two_routes() {
        for route in ROUTES.iter() {
            for filler in ["x", "_all"] {
                let fill = |&segment: &&'static str| if segment.starts_with('{') { filler } else { segment };
                let given: Vec<_> = route.segments.iter().map(fill).collect();
                for method in route.methods {
                    let matching = ROUTES.iter().filter(|it| it.matches(&given) && it.methods.contains(method));
                    assert_eq!(matching.count(), 1, "{method} {given:?}");
                }
            }
        }
    }

    #[test]
    fn the_parts_of_a_path_are_decoded_after_it_is_split() {
        let (_, parts) = find(&Method::GET, "/caf%C3%A9/_doc/_a%2Fb+c/").unwrap();
        assert_eq!(parts, Ok(PathParts { index: "café".into(), id: "_a/b+c".into(), names: String::new() }));
        assert!(find(&Method::GET, "/i/_doc/%FF").unwrap().1.is_err());
    }

    #[test]
    fn a_wrong_method_is_told_from_a_missing_endpoint() {
        for (method, path, status) in [
            (Method::DELETE, "/i/_search", 405),
            (Method::PUT, "/i/_doc", 405),
            (Method::DELETE, "/i/_doc/", 405),
            (Method::DELETE, "//i", 400),
            (Method::GET, "/_ml/info", 400),
            (Method::GET, "/_nodes", 400),
        ] {
            assert!(find(&method, path).is_none(), "{method} {path}");
            assert_eq!(refusal(&method, path).status, status, "{method} {path}");
        }
    }
}
