//! Every REST endpoint in one table, with its handler and what it asks of its caller.

use std::sync::LazyLock;

use futures::future::BoxFuture;
use http::{Method, header};
use percent_encoding::percent_decode_str;
use skerry_access::Privilege::{Lifecycles, Pipelines, ReadLifecycles, ReadPipelines};
use skerry_access::Privilege::{Manage, ManageSecurity, Monitor, OwnKeys, ReadSecurity, Templates};
use skerry_access::Privilege::{ReadSnapshotPolicies, ReadSnapshots, SnapshotPolicies, TakeSnapshots};
use skerry_access::Rule::{self, Anyone, Cluster, Everywhere, Indices};
use skerry_model::memory::{Cost, DOCUMENTS, TREES};
use skerry_model::{ApiError, ErrorKind};

use super::*;

pub type Handler = fn(Request) -> BoxFuture<'static, Result<Reply, ApiError>>;

pub struct Route {
    methods: &'static [Method],
    path: &'static str,
    segments: Vec<&'static str>,
    pub handler: Handler,
    pub rule: Rule,
}

macro_rules! routes {
    ($($($method:ident)|+ $($path:literal)+ => $handler:path: $rule:expr,)*) => {{
        let mut routes = Vec::new();
        $(for path in [$($path),+] {
            let handler: Handler = |request| Box::pin($handler(request));
            routes.push(Route { methods: &[$(Method::$method),+], path, segments: segments(path).collect(), handler, rule: $rule });
        })*
        routes
    }};
}

/// `{index}` matches no name that starts with `_` but `_all`, so a path has one meaning whatever the order. The busiest
/// come first.
static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    routes! {
        GET | HEAD "/{index}/_doc/{id}" => reads::get: Indices,
        PUT | POST "/{index}/_doc/{id}" => documents::index: Indices,
        POST "/{index}/_doc" => documents::index: Indices,
        GET | POST "/{index}/_search" "/_search" => search::search: Indices,
        PUT | POST "/{index}/_bulk" "/_bulk" => bulk::bulk: Indices,
        POST "/{index}/_update/{id}" => documents::update: Indices,
        PUT | POST "/{index}/_create/{id}" => documents::create: Indices,
        DELETE "/{index}/_doc/{id}" => documents::delete: Indices,
        GET | HEAD "/{index}/_source/{id}" => reads::source: Indices,
        GET | POST "/{index}/_mget" "/_mget" => reads::multi_get: Indices,
        GET | POST "/{index}/_count" "/_count" => search::count: Indices,
        GET | POST "/{index}/_msearch" "/_msearch" => search::multi::multi_search: Indices,
        GET | POST "/_search/scroll" "/_search/scroll/{id}" => search::paging::scroll: Indices,
        DELETE "/_search/scroll" "/_search/scroll/{id}" => search::paging::clear_scroll: Indices,
        POST "/{index}/_pit" => search::paging::open_point_in_time: Indices,
        DELETE "/_pit" => search::paging::close_point_in_time: Indices,
        GET | POST "/{index}/_explain/{id}" => search::inspect::explain: Indices,
        GET | POST "/{index}/_validate/query" "/_validate/query" => search::inspect::validate: Indices,
        GET | POST "/{index}/_search_shards" "/_search_shards" => search::inspect::search_shards: Indices,
        GET | POST "/{index}/_field_caps" "/_field_caps" => search::capabilities::field_capabilities: Indices,

        PUT "/{index}" => indices::create: Indices,
        GET "/{index}" => indices::get: Indices,
        HEAD "/{index}" => indices::exists: Indices,
        DELETE "/{index}" => indices::delete: Indices,
        GET "/{index}/_mapping" "/{index}/_mappings" "/_mapping" "/_mappings" => indices::get_mapping: Indices,
        PUT | POST "/{index}/_mapping" "/{index}/_mappings" => indices::put_mapping: Indices,
        GET "/{index}/_settings" "/{index}/_settings/{names}" "/_settings" "/_settings/{names}" => indices::get_settings: Indices,
        PUT "/{index}/_settings" "/_settings" => indices::put_settings: Indices,
        GET | POST "/{index}/_refresh" "/_refresh" => maintenance::refresh: Indices,
        GET | POST "/{index}/_flush" "/_flush" => maintenance::flush: Indices,
        POST "/{index}/_forcemerge" "/_forcemerge" => maintenance::force_merge: Indices,
        POST "/{index}/_cache/clear" "/_cache/clear" => maintenance::clear_cache: Indices,
        GET "/{index}/_segments" "/_segments" => copies::segments: Indices,
        GET "/{index}/_recovery" "/_recovery" => copies::recovery: Indices,
        GET "/{index}/_shard_stores" "/_shard_stores" => copies::shard_stores: Indices,
        GET "/{index}/_stats" "/{index}/_stats/{names}" "/_stats" "/_stats/{names}" => stats::stats: Indices,
        GET | POST "/{index}/_analyze" "/_analyze" => analyze::analyze: Indices,
        GET "/{index}/_mapping/field/{names}" "/_mapping/field/{names}" => indices::get_field_mapping: Indices,
        POST "/{index}/_open" => indices::open: Indices,
        POST "/{index}/_close" => indices::close: Indices,
        PUT "/{index}/_block/{names}" => indices::add_block: Indices,
        DELETE "/{index}/_block/{names}" => indices::remove_block: Indices,

        POST "/_reindex" => by_query::reindex: Indices,
        POST "/{index}/_update_by_query" => by_query::update: Indices,
        POST "/{index}/_delete_by_query" => by_query::delete: Indices,
        POST "/_reindex/{id}/_rethrottle" "/_update_by_query/{id}/_rethrottle" "/_delete_by_query/{id}/_rethrottle" => tasks::rethrottle: Cluster(Manage),
        GET "/_tasks" => tasks::list: Cluster(Monitor),
        GET "/_tasks/{id}" => tasks::get: Cluster(Monitor),
        POST "/_tasks/_cancel" "/_tasks/{id}/_cancel" => tasks::cancel: Cluster(Manage),

        GET | POST "/_ingest/pipeline/_simulate" "/_ingest/pipeline/{id}/_simulate" => ingest::simulate: Cluster(ReadPipelines),
        PUT "/_ingest/pipeline/{id}" => ingest::put_pipeline: Cluster(Pipelines),
        GET "/_ingest/pipeline" "/_ingest/pipeline/{id}" => ingest::get_pipelines: Cluster(ReadPipelines),
        DELETE "/_ingest/pipeline/{id}" => ingest::delete_pipelines: Cluster(Pipelines),
        GET "/_ingest/processor/grok" => ingest::grok_patterns: Cluster(ReadPipelines),
        PUT "/_ingest/plugin/{id}" => ingest::put_plugin: Cluster(Manage),
        GET "/_ingest/plugin" "/_ingest/plugin/{id}" => ingest::get_plugins: Cluster(ReadPipelines),
        DELETE "/_ingest/plugin/{id}" => ingest::delete_plugin: Cluster(Manage),

        PUT "/_ilm/policy/{id}" => lifecycle::put_policy: Cluster(Lifecycles),
        GET "/_ilm/policy" "/_ilm/policy/{id}" => lifecycle::get_policies: Cluster(ReadLifecycles),
        DELETE "/_ilm/policy/{id}" => lifecycle::delete_policy: Cluster(Lifecycles),
        GET "/{index}/_ilm/explain" => lifecycle::explain: Indices,
        POST "/{index}/_ilm/remove" => lifecycle::remove: Indices,
        POST "/_ilm/start" => lifecycle::set_running::<true>: Cluster(Lifecycles),
        POST "/_ilm/stop" => lifecycle::set_running::<false>: Cluster(Lifecycles),
        GET "/_ilm/status" => lifecycle::status: Cluster(ReadLifecycles),
        GET "/_license" "/_xpack" => lifecycle::license: Cluster(Monitor),

        PUT | POST "/_snapshot/{repository}" => snapshots::put_repository: Everywhere(Manage),
        GET "/_snapshot" "/_snapshot/{repository}" => snapshots::get_repositories: Cluster(ReadSnapshots),
        DELETE "/_snapshot/{repository}" => snapshots::delete_repositories: Cluster(Manage),
        POST "/_snapshot/{repository}/_verify" => snapshots::verify_repository: Cluster(Manage),
        POST "/_snapshot/{repository}/_cleanup" => snapshots::clean_up: Cluster(Manage),
        PUT | POST "/_snapshot/{repository}/{snapshot}" => snapshots::take: Everywhere(TakeSnapshots),
        GET "/_snapshot/{repository}/{snapshot}" => snapshots::get: Everywhere(ReadSnapshots),
        DELETE "/_snapshot/{repository}/{snapshot}" => snapshots::delete: Everywhere(Manage),
        GET "/_snapshot/_status" "/_snapshot/{repository}/_status" "/_snapshot/{repository}/{snapshot}/_status" => snapshots::status: Everywhere(ReadSnapshots),
        POST "/_snapshot/{repository}/{snapshot}/_restore" => snapshots::restore: Everywhere(Manage),
        PUT "/_snapshot/{repository}/{snapshot}/_clone/{index}" => snapshots::clone: Everywhere(Manage),
        PUT "/_slm/policy/{id}" => snapshots::policies::put: Everywhere(SnapshotPolicies),
        GET "/_slm/policy" "/_slm/policy/{id}" => snapshots::policies::get: Everywhere(ReadSnapshotPolicies),
        DELETE "/_slm/policy/{id}" => snapshots::policies::delete: Cluster(SnapshotPolicies),
        PUT | POST "/_slm/policy/{id}/_execute" => snapshots::policies::execute: Everywhere(SnapshotPolicies),
        POST "/_slm/_execute_retention" => snapshots::policies::apply_retention: Cluster(SnapshotPolicies),
        POST "/_slm/start" => snapshots::policies::set_running::<true>: Cluster(SnapshotPolicies),
        POST "/_slm/stop" => snapshots::policies::set_running::<false>: Cluster(SnapshotPolicies),
        GET "/_slm/status" => snapshots::policies::status: Cluster(ReadSnapshotPolicies),
        GET "/_slm/stats" => snapshots::policies::stats: Cluster(ReadSnapshotPolicies),

        POST "/_aliases" => aliases::change: Indices,
        PUT | POST "/{index}/_alias/{names}" "/{index}/_aliases/{names}" "/_alias/{names}" "/_aliases/{names}" => aliases::put: Indices,
        PUT "/{index}/_alias" "/{index}/_aliases" "/_alias" => aliases::put: Indices,
        DELETE "/{index}/_alias/{names}" "/{index}/_aliases/{names}" => aliases::delete: Indices,
        GET "/{index}/_alias/{names}" "/{index}/_alias" "/_alias/{names}" "/_alias" "/_aliases" => aliases::get: Indices,
        HEAD "/{index}/_alias/{names}" "/{index}/_alias" "/_alias/{names}" => aliases::exists: Indices,
        GET "/_resolve/index/{index}" => aliases::resolve: Indices,
        POST "/{index}/_rollover" "/{index}/_rollover/{names}" => streams::rollover: Indices,
        PUT "/_data_stream/{index}" => streams::create: Indices,
        GET "/_data_stream" "/_data_stream/{index}" => streams::get: Indices,
        DELETE "/_data_stream/{index}" => streams::delete: Indices,
        GET "/_data_stream/_stats" "/_data_stream/{index}/_stats" => streams::stats: Indices,
        POST "/_data_stream/_modify" => streams::modify: Indices,

        PUT | POST "/_index_template/{index}" "/_component_template/{index}" "/_template/{index}" => templates::put: Cluster(Templates),
        GET | HEAD "/_index_template/{index}" "/_component_template/{index}" "/_template/{index}" => templates::get: Cluster(Templates),
        GET "/_index_template" "/_component_template" "/_template" => templates::get: Cluster(Templates),
        DELETE "/_index_template/{index}" "/_component_template/{index}" "/_template/{index}" => templates::delete: Cluster(Templates),
        POST "/_index_template/_simulate_index/{index}" => templates::simulate_index: Cluster(Templates),
        POST "/_index_template/_simulate" "/_index_template/_simulate/{index}" => templates::simulate: Cluster(Templates),

        GET | HEAD "/" => cluster::about: Anyone,
        GET "/_cluster/health" "/_cluster/health/{index}" => cluster::health: Cluster(Monitor),
        GET "/_cluster/state" "/_cluster/state/{names}" "/_cluster/state/{names}/{index}" => state::state: Everywhere(Monitor),
        GET "/_cluster/stats" "/_cluster/stats/nodes/{nodes}" => nodes::cluster_stats: Cluster(Monitor),
        GET "/_cluster/pending_tasks" => nodes::pending_tasks: Cluster(Monitor),
        GET "/_nodes" "/_nodes/{nodes}" "/_nodes/{nodes}/{sections}" => nodes::info: Cluster(Monitor),
        GET "/_nodes/stats" "/_nodes/stats/{sections}" "/_nodes/stats/{sections}/{figures}" => nodes::stats: Cluster(Monitor),
        GET "/_nodes/{nodes}/stats" "/_nodes/{nodes}/stats/{sections}" "/_nodes/{nodes}/stats/{sections}/{figures}" => nodes::stats: Cluster(Monitor),
        GET "/_nodes/history" "/_nodes/{nodes}/history" => nodes::history: Cluster(Monitor),
        GET "/_nodes/slow_log" "/_nodes/{nodes}/slow_log" => nodes::slow_log: Cluster(Monitor),
        GET "/_skerry/metrics" => metrics::metrics: Cluster(Monitor),
        GET "/_remote/info" => cluster::remotes: Cluster(Monitor),
        GET "/_cluster/settings" => cluster::get_settings: Cluster(Monitor),
        PUT "/_cluster/settings" => cluster::put_settings: Cluster(Manage),
        GET | POST "/_cluster/allocation/explain" => cluster::explain_allocation: Everywhere(Monitor),
        POST "/_cluster/reroute" => cluster::reroute: Everywhere(Manage),
        PUT "/_cluster/drain" => disruption::drain: Everywhere(Manage),
        GET "/_cluster/disruption" => disruption::disruption: Everywhere(Monitor),
        POST "/{index}/_reshard" => resharding::start: Indices,
        GET "/{index}/_reshard" => resharding::status: Indices,
        DELETE "/{index}/_reshard" => resharding::cancel: Indices,
        POST "/{index}/_reshard/_rethrottle" => resharding::throttle: Indices,
        PUT | POST "/{index}/_split/{names}" => resharding::split: Indices,
        PUT | POST "/{index}/_shrink/{names}" => resharding::shrink: Indices,
        PUT | POST "/{index}/_clone/{names}" => resharding::clone: Indices,

        GET "/_security/_authenticate" => security::authenticate: Anyone,
        GET | POST "/_security/user/_has_privileges" => security::has_privileges: Anyone,
        PUT | POST "/_security/user/_password" "/_security/user/{user}/_password" => security::change_password: Anyone,
        GET "/_security/user" "/_security/user/{user}" => security::get_users: Cluster(ReadSecurity),
        PUT | POST "/_security/user/{user}" => security::put_user: Cluster(ManageSecurity),
        PUT | POST "/_security/user/{user}/_enable" => security::set_enabled::<true>: Cluster(ManageSecurity),
        PUT | POST "/_security/user/{user}/_disable" => security::set_enabled::<false>: Cluster(ManageSecurity),
        DELETE "/_security/user/{user}" => security::delete_user: Cluster(ManageSecurity),
        GET "/_security/role" "/_security/role/{names}" => security::get_roles: Cluster(ReadSecurity),
        PUT | POST "/_security/role/{names}" => security::put_role: Cluster(ManageSecurity),
        DELETE "/_security/role/{names}" => security::delete_role: Cluster(ManageSecurity),
        GET "/_security/api_key" => security::get_keys: Anyone,
        PUT | POST "/_security/api_key" => security::create_key: Cluster(OwnKeys),
        DELETE "/_security/api_key" => security::invalidate_keys: Cluster(OwnKeys),

        GET "/_console" "/_console/{names}" => console::file: Anyone,

        GET "/_cat" => cat::list: Anyone,
        GET "/_cat/indices" "/_cat/indices/{index}" => cat::indices: Indices,
        GET "/_cat/shards" "/_cat/shards/{index}" => cat::shards: Indices,
        GET "/_cat/count" "/_cat/count/{index}" => cat::count: Indices,
        GET "/_cat/aliases" "/_cat/aliases/{names}" => cat::aliases: Indices,
        GET "/_cat/templates" "/_cat/templates/{names}" => cat::templates: Cluster(Templates),
        GET "/_cat/tasks" => cat::tasks: Cluster(Monitor),
        GET "/_cat/nodes" => cat::nodes: Cluster(Monitor),
        GET "/_cat/segments" "/_cat/segments/{index}" => cat::segments: Indices,
        GET "/_cat/recovery" "/_cat/recovery/{index}" => cat::recovery: Indices,
        GET "/_cat/allocation" "/_cat/allocation/{nodes}" => cat::allocation: Cluster(Monitor),
        GET "/_cat/thread_pool" "/_cat/thread_pool/{names}" => cat::thread_pool: Cluster(Monitor),
        GET "/_cat/nodeattrs" => cat::node_attributes: Cluster(Monitor),
        GET "/_cat/pending_tasks" => cat::pending_tasks: Cluster(Monitor),
        GET "/_cat/plugins" => cat::plugins: Cluster(Monitor),
        GET "/_cat/repositories" => cat::repositories: Cluster(ReadSnapshots),
        GET "/_cat/snapshots" "/_cat/snapshots/{repository}" => cat::snapshots: Everywhere(ReadSnapshots),
        GET "/_cat/master" => cat::master: Cluster(Monitor),
        GET "/_cat/health" => cat::health: Cluster(Monitor),
    }
});

/// The variable parts of a path, decoded. One that the route lacks is empty.
#[derive(Debug, Default, PartialEq)]
pub struct PathParts {
    pub index: String,
    pub id: String,
    pub names: String,
}

pub fn find(method: &Method, path: &str) -> Option<(&'static Route, Result<PathParts, ApiError>)> {
    let given: Vec<_> = segments(path).collect();
    let route = ROUTES.iter().find(|route| route.matches(&given) && route.methods.contains(method))?;
    Some((route, route.parts(&given)))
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
    ROUTES.iter().map(|route| route.path.to_owned()).filter(move |path| path.starts_with(prefix))
}

/// A slash at the end is dropped. An empty segment elsewhere stays, and matches nothing: `DELETE /$UNSET/index` must
/// not delete the index.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.strip_prefix('/').unwrap_or(path).split_terminator('/')
}

impl Route {
    /// The method and the path as the table has them, so that there are only so many.
    pub fn labels(&self, method: &Method) -> Option<(&'static str, &'static str)> {
        Some((self.methods.iter().find(|known| *known == method)?.as_str(), self.path))
    }

    pub fn cost(&self) -> Cost {
        let takes_documents = self.segments.iter().any(|segment| matches!(*segment, "_doc" | "_bulk" | "_create"));
        if takes_documents { DOCUMENTS } else { TREES }
    }

    fn matches(&self, given: &[&str]) -> bool {
        let fits = |(&pattern, &segment): (&&str, &&str)| match pattern {
            _ if segment.is_empty() => false,
            "{snapshot}" if segment == "_current" => true,
            "{index}" | "{repository}" | "{snapshot}" => {
                !segment.starts_with('_') || segment.split([',', '%']).next() == Some("_all")
            }
            "{user}" => !segment.starts_with('_'),
            "{nodes}" | "{sections}" => !matches!(segment, "stats" | "history" | "slow_log" | "usage" | "hot_threads"),
            "{id}" if self.segments[0] == "_ingest" => segment != "_simulate",
            "{id}" | "{names}" | "{figures}" => true,
            literal => literal == segment,
        };
        self.segments.len() == given.len() && self.segments.iter().zip(given).all(fits)
    }

    fn parts(&self, given: &[&str]) -> Result<PathParts, ApiError> {
        let mut parts = PathParts::default();
        for (&pattern, segment) in self.segments.iter().zip(given) {
            let part = match pattern {
                "{index}" | "{figures}" => &mut parts.index,
                "{id}" | "{nodes}" | "{repository}" => &mut parts.id,
                "{names}" | "{user}" | "{sections}" | "{snapshot}" => &mut parts.names,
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
                let fill = |&segment: &&'static str| match segment {
                    "{user}" => "x",
                    _ if segment.starts_with('{') => filler,
                    literal => literal,
                };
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
            (Method::GET, "/_nodes/hot_threads", 400),
        ] {
            assert!(find(&method, path).is_none(), "{method} {path}");
            assert_eq!(refusal(&method, path).status, status, "{method} {path}");
        }
    }
}
