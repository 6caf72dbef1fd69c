//! What members tell of work that another member coordinated.

use serde_json::{Value, json};
use skerry_e2e::{Processes, run, wait_for};

#[test]
#[ignore = "needs Kubernetes"]
fn an_opaque_id_reaches_every_members_slow_log_and_their_histories_add_up() {
    let members = Processes::members("monitoring");
    let api = members.connect(0);
    api.await_green_with(3);
    api.create_index("notes", 2, json!({}));
    api.load("notes", &["{}"; 30]);
    let thresholds =
        json!({"search.slowlog.threshold.query.warn": "0ms", "indexing.slowlog.threshold.index.warn": "0ms"});
    api.call("PUT /notes/_settings", &thresholds.to_string());
    let each_node = |request: &str| -> Vec<Value> {
        api.call(request, "")["nodes"].as_object().unwrap().values().cloned().collect()
    };

    let curl = format!("curl --fail --silent -H x-opaque-id:mine -H content-type:application/json {}/notes", api.url());
    for node in 0..3 {
        run(&format!("{curl}/_search?preference=_only_nodes:node-{node}"));
    }
    (0..12).for_each(|id| drop(run(&format!("{curl}/_doc/{id}?refresh -d {{}}"))));
    let logs = each_node("GET /_nodes/slow_log");
    let tagged = |kind: &str| -> Vec<_> {
        let is_tagged = |entry: &&Value| entry["kind"] == kind && entry["opaque_id"] == "mine";
        logs.iter().map(|node| node["entries"].as_array().unwrap().iter().filter(is_tagged).count()).collect()
    };
    assert_eq!(tagged("query"), [3, 3, 3]);
    assert_eq!(tagged("index").into_iter().sum::<usize>(), 12);

    wait_for("a sample with every document", || {
        let newest = |node: &Value| node["samples"].as_array()?.last()?["docs"].as_u64();
        let docs: u64 = each_node("GET /_nodes/history?index=notes").iter().filter_map(newest).sum();
        if docs == 42 { Ok(()) } else { Err(format!("{docs} documents")) }
    });
}
