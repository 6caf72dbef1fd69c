use std::sync::Arc;

use skerry_cluster::state::DataStream;
use skerry_model::IndexUuid;
use skerry_model::settings::IndexSettings;

use super::*;

const DAY_MS: u64 = 86_400_000;

fn policy(phases: Value) -> Result<Policy, String> {
    Policy::parse(&json!({ "phases": phases })).map_err(|error| error.to_string())
}

fn index(settings: Value) -> IndexRecord {
    let uuid: IndexUuid = "1".parse().unwrap();
    IndexRecord::new(uuid, "one".to_owned(), IndexSettings::parse(&settings).unwrap(), Default::default(), 0)
}

fn with_stream(indices: &[&str]) -> ClusterState {
    let mut state = ClusterState::default();
    let stream = DataStream { indices: indices.iter().map(|&name| name.to_owned()).collect(), ..DataStream::default() };
    Arc::make_mut(&mut state.catalog).streams.insert("logs".to_owned(), stream);
    state
}

#[test]
fn an_index_takes_each_step_once_and_ages_from_its_rollover() {
    let policy = policy(json!({
        "delete": {"min_age": "7d", "actions": {"delete": {}}},
        "warm": {"min_age": "1d", "actions": {"forcemerge": {"max_num_segments": 1}}},
        "hot": {"actions": {"rollover": {"max_docs": 5}}},
    }))
    .unwrap();
    let (writing, rolled, alone) = (with_stream(&["one"]), with_stream(&["one", "two"]), ClusterState::default());
    for (progress, state, day, expected) in [
        ("", &writing, 10, "data_hot,"),
        ("hot/migrate", &writing, 99, "Rollover { target: \"logs\""),
        ("hot/migrate", &rolled, 99, "rollover_date"),
        ("hot/migrate", &alone, 99, "Blocked"),
        ("hot/rollover", &rolled, 10, "Wait"),
        ("hot/rollover", &rolled, 11, "data_warm,data_hot"),
        ("warm/migrate", &rolled, 11, "Merge"),
        ("warm/forcemerge", &rolled, 16, "Wait"),
        ("warm/forcemerge", &writing, 17, "Blocked"),
        ("cold/readonly", &rolled, 17, "Delete"),
    ] {
        let index = index(json!({PROGRESS: progress, ROLLED_OVER_MS: 10 * DAY_MS}));
        let work = format!("{:?}", decide(&policy, &index, state, day * DAY_MS).unwrap().1);
        assert!(work.contains(expected), "after {progress} on day {day}: {work}");
    }
}

#[test]
fn what_a_policy_cannot_do_is_refused_by_name() {
    for (phases, telling) in [
        (json!({"frozen": {}}), "[frozen]"),
        (json!({"warm": {"actions": {"shrink": {}}}}), "[shrink]"),
        (json!({"warm": {"actions": {"rollover": {"max_docs": 1}}}}), "[rollover]"),
        (json!({"hot": {"actions": {"rollover": {}}}}), "max_*"),
        (json!({"hot": {"actions": {"readonly": {}}}}), "needs [rollover]"),
        (json!({"warm": {"actions": {"allocate": {"require": {"rack": "a"}}}}}), "rack"),
        (json!({"warm": {"min_age": "2d"}, "delete": {"min_age": "1d"}}), "min_age"),
    ] {
        let error = policy(phases).unwrap_err();
        assert!(error.contains(telling), "{error}");
    }
}
