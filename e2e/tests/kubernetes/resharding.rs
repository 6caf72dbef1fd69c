//! Rolling reindexes under load.

use std::time::Instant;

use serde_json::{Value, json};
use skerry_e2e::{Cluster, Connection, History, Load, Processes, is_long_run, wait_for};

const INDEX: &str = "searchindex/history";

#[test]
#[ignore = "needs Kubernetes and the history checker"]
fn editing_the_primaries_or_the_analyzer_fails_no_request() {
    let cluster = Cluster::start("resharding");
    let mappings = |analyzer| json!({ "properties": { "text": { "type": "text", "analyzer": analyzer } } });
    let spec = json!({ "cluster": "demo", "primaries": 3, "replicas": 1, "mappings": mappings("standard") });
    cluster.try_apply("", "SearchIndex", "history", &spec).unwrap();
    cluster.await_reason(INDEX, "Ready");
    let service = cluster.connect();
    service.await_green();
    let documents = if is_long_run() { 200_000 } else { 10_000 };
    let history = History::through_service(&cluster, Load { documents, ..Load::patient("history") });
    let reach = |spec: Value| {
        let start = Instant::now();
        cluster.edit(INDEX, spec.clone());
        cluster.await_reason(INDEX, "Ready");
        println!("{spec} took {:.1?}", start.elapsed());
    };

    for primaries in [5, 2, 7] {
        reach(json!({ "primaries": primaries }));
        assert_eq!(service.call("GET /history/_count", "")["_shards"]["total"], primaries);
    }
    // The documents say "still here".
    let stemmed =
        || service.call("POST /history/_count", r#"{"query": {"match": {"text": "stills"}}}"#)["count"].take();
    assert_eq!(stemmed(), 0);
    let analysis = json!({ "analyzer": { "stemming": { "tokenizer": "standard", "filter": ["porter_stem"] } } });
    reach(json!({ "settings": { "analysis": analysis }, "mappings": mappings("stemming") }));
    assert_eq!(stemmed(), documents);
    history.expect_unnoticed("3 to 5 to 2 to 7 primaries, and a new analyzer");

    let bytes = service.call("GET /history/_stats", "")["_all"]["primaries"]["store"]["size_in_bytes"].take();
    reach(json!({ "primaries": null, "targetShardSize": format!("{}k", bytes.as_u64().unwrap() / 13_000) }));
    assert!(cluster.get(INDEX)["status"]["primaries"].as_u64().unwrap() > 7);
}

fn phase(connection: &Connection) -> Result<String, String> {
    Ok(connection.try_call("GET /history/_reshard", "")?["phase"].as_str().unwrap().to_owned())
}

#[test]
#[ignore = "needs Kubernetes and the history checker"]
fn a_member_that_is_killed_in_any_phase_loses_nothing() {
    const PHASES: [&str; 3] = ["building", "following", "sealing"];
    let mut members = Processes::members("reshard-kills");
    History::create_index(&members.connect(0), "history");
    let history = History::on_processes(&members, Load::impatient("history"));
    let mut shards = [5, 2, 4].into_iter().cycle();
    // Every member holds sources and targets, and the first victim in each phase is the master.
    let turns = if is_long_run() { 0..3 } else { 0..1 };
    for (turn, aim) in turns.flat_map(|turn| (0..PHASES.len()).map(move |aim| (turn, aim))) {
        let master: usize = members.connect(0).master().trim_start_matches("node-").parse().unwrap();
        let victim = (master + turn) % 3;
        let witness = members.connect((victim + 1) % 3);
        let request = json!({ "number_of_shards": shards.next() }).to_string();
        witness.call("POST /history/_reshard?wait_for_completion=false", &request);
        // The later phases last milliseconds, so the kill may land in the next one.
        let seen = wait_for("the phase", || {
            let phases = std::iter::repeat_with(|| phase(&witness)).take(20_000).filter_map(Result::ok);
            phases
                .into_iter()
                .find(|seen| !PHASES[..aim].contains(&seen.as_str()))
                .ok_or_else(|| "an earlier one".into())
        });
        members.stop(victim, "KILL");
        members.start(victim);
        let end = wait_for("the reshard to end", || {
            phase(&witness).and_then(|phase| if PHASES.contains(&phase.as_str()) { Err(phase) } else { Ok(phase) })
        });
        println!("node-{victim} was killed in the phase {seen}, and the reshard is {end}");
        witness.await_green();
    }
    history.expect_clean("kills during reshards");
}
