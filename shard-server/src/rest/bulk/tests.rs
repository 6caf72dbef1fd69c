use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use skerry_model::api::VersionType;
use skerry_model::write::Update;

use super::*;

fn items(body: &str) -> Result<Vec<WriteItem>, ApiError> {
    parse(&body.to_owned().into(), &Defaults { index: "default".into(), ..Defaults::default() })
}

fn item(index: &str, id: Option<&str>, action: Action) -> WriteItem {
    WriteItem::new(index, id.map(str::to_owned), action)
}

#[test]
fn a_body_is_accepted_as_shippers_send_it() {
    let body = "\n{\"index\":{\"_type\":\"_doc\",\"_id\":7}}\r\n{\"a\": 1}\r\n\r\n\
        { \"create\" : { \"_index\" : \"other\", \"_id\" : null } }\n{}\n\n{\"delete\":{\"_id\":\"a\\\"b\"}}";
    let expected = [
        item("default", Some("7"), Action::Index("{\"a\": 1}".into())),
        item("other", None, Action::Create("{}".into())),
        item("default", Some("a\"b"), Action::Delete),
    ];
    assert_eq!(items(body).unwrap(), expected);
}

#[test]
fn an_action_line_carries_routing_and_versions() {
    let parsed = items(r#"{"delete":{"_id":"1","routing":5,"version":"9","version_type":"external"}}"#).unwrap();
    let versioning = Versioning { version: Some(9), version_type: VersionType::External, ..Versioning::default() };
    assert_eq!((parsed[0].routing.as_deref(), parsed[0].versioning), (Some("5"), versioning));
}

#[test]
fn an_update_keeps_its_document_as_it_was_written() {
    let parsed =
        items("{\"update\":{\"_id\":\"1\",\"_source\":true}}\n{\"doc\":{\"n\":1.10},\"doc_as_upsert\":true}\n");
    let doc = Bytes::from("{\"n\":1.10}");
    let update = Update { doc: doc.clone(), upsert: Some(doc), detect_noop: true, return_source: true };
    assert_eq!(parsed.unwrap()[0].action, Action::Update(update));
}

#[test]
fn a_blank_document_does_not_swallow_the_next_action() {
    let expected = [item("default", None, Action::Index(Bytes::new())), item("default", Some("1"), Action::Delete)];
    assert_eq!(items("{\"index\":{}}\n\n{\"delete\":{\"_id\":1}}\n").unwrap(), expected);
}

#[test]
fn a_malformed_body_is_refused_with_its_line_and_its_fault() {
    for (body, fault) in [
        ("{\"index\":{}}\n{}\n{\"upsert\":{}}\n{}\n", "line [3]: malformed action: unknown variant `upsert`"),
        ("{\"index\":{\"parent\":1}}\n{}\n", "unknown field `parent`"),
        ("{\"index\":{\"_id\":[1]}}\n{}\n", "expected a string or a number"),
        ("{\"index\":{\"version\":\"x\"}}\n{}\n", "[version]"),
        ("{\"index\":{}}\n", "has no document"),
        ("{\"update\":{\"_id\":1}}\n{\"script\":\"x\"}\n", "line [2]: Skerry does not support [script]"),
        ("{\"update\":{\"_id\":1}}\n{\"doc\":3}\n", "[doc] must be an object"),
    ] {
        let error = items(body).unwrap_err();
        assert!(error.reason.contains(fault) && error.status().0 == 400, "{body}: {error}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_id_and_document_come_through_unchanged(id in any::<String>(), text in any::<String>()) {
        let source = json!({ "text": text }).to_string();
        let parsed = items(&format!("{}\n{source}\n", json!({ "index": { "_id": id } }))).unwrap();
        prop_assert_eq!(parsed, [item("default", Some(&id), Action::Index(source.into()))]);
    }
}
