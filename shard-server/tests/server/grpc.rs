use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use skerry_proto::v1::operation::{Action, Condition};
use skerry_proto::v1::{self, alias_action, query};
use skerry_proto::{Client, ERROR_TYPE_KEY};
use tonic::Code;
use tonic::transport::Channel;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use crate::harness::Server;

async fn start() -> (Server, Client) {
    let server = Server::start().await;
    let client = Client::connect(server.grpc.clone()).await.unwrap();
    (server, client)
}

fn operation(index: &str, id: impl ToString, action: Action) -> v1::Operation {
    v1::Operation { index: index.into(), id: id.to_string(), action: Some(action), ..Default::default() }
}

fn put(index: &str, id: impl ToString, source: Value) -> v1::Operation {
    operation(index, id, Action::Put(source.to_string()))
}

fn refreshing() -> Option<v1::WriteOptions> {
    Some(v1::WriteOptions { refresh: v1::Refresh::Immediate.into(), ..Default::default() })
}

fn named(index: &str) -> v1::IndicesRequest {
    v1::IndicesRequest { indices: vec![index.into()], ..Default::default() }
}

#[tokio::test]
async fn a_document_is_written_found_updated_and_deleted() {
    let (_server, client) = start().await;
    let write = async |operation| {
        let request = v1::WriteRequest { operation: Some(operation), options: refreshing() };
        client.documents().write(request).await.map(tonic::Response::into_inner)
    };
    let key = v1::Key { index: "ferns".into(), id: "1".into(), ..Default::default() };
    let get = async || client.documents().get(v1::GetRequest { key: Some(key.clone()), options: None }).await;

    let missing = get().await.unwrap_err();
    assert_eq!(missing.code(), Code::NotFound);
    assert_eq!(missing.metadata().get(ERROR_TYPE_KEY).unwrap(), "index_not_found_exception");
    let created = write(put("ferns", 1, json!({"name": "royal fern"}))).await.unwrap();
    assert_eq!(created.result(), v1::WriteResult::Created);

    let fern = v1::MatchQuery { field: "name".into(), query: "Fern".into(), ..Default::default() };
    let query = Some(v1::Query { kind: Some(query::Kind::Match(fern)), boost: None });
    let search = v1::SearchRequest { indices: vec!["ferns".into()], query, ..Default::default() };
    assert_eq!(client.search().search(search).await.unwrap().into_inner().hits[0].id, "1");

    let update = Action::Update(v1::Update { doc: r#"{"height":2}"#.into(), ..Default::default() });
    let update =
        v1::Operation { condition: created.stamp.map(Condition::IfUnchanged), ..operation("ferns", 1, update) };
    write(update.clone()).await.unwrap();
    assert_eq!(write(update).await.unwrap_err().code(), Code::Aborted);
    assert_eq!(get().await.unwrap().into_inner().source(), r#"{"name":"royal fern","height":2}"#);
    write(operation("ferns", 1, Action::Delete(v1::Delete {}))).await.unwrap();
    assert!(!get().await.unwrap().into_inner().found);
}

#[tokio::test]
async fn a_stream_of_bulks_is_applied_and_answered_in_order() {
    let (_server, client) = start().await;
    let settings = json!({"number_of_shards": 3}).to_string();
    let create = v1::CreateIndexRequest { index: "i".into(), settings, ..Default::default() };
    client.admin().create_index(create.clone()).await.unwrap();
    assert_eq!(client.admin().create_index(create).await.unwrap_err().code(), Code::AlreadyExists);

    let bulk = |round: u64| {
        let good = (0..10).map(|id| put("", id, json!({"round": round})));
        let operations = good.chain([operation("", "bad", Action::Put("[".into()))]).collect();
        v1::BulkRequest { index: "i".into(), operations, options: None }
    };
    let answers = client.documents().stream_bulk(stream::iter(1..=5).map(bulk)).await.unwrap().into_inner();
    let answers: Vec<_> = answers.try_collect().await.unwrap();
    assert_eq!(answers.iter().map(|it| it.items[9].stamp.unwrap().version).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
    assert!(answers.iter().all(|it| it.items[10].error.as_ref().unwrap().code == Code::InvalidArgument as i32));

    client.admin().refresh(named("i")).await.unwrap();
    let stats = client.admin().stats(named("i")).await.unwrap().into_inner();
    assert_eq!(stats.indices[0].primaries.unwrap().docs, 10);
    assert_eq!(
        client.admin().delete_indices(v1::IndicesRequest::default()).await.unwrap_err().code(),
        Code::InvalidArgument
    );
    client.admin().delete_indices(named("i")).await.unwrap();
}

#[tokio::test]
async fn templates_and_aliases_shape_what_is_written_and_counted() {
    let (server, client) = start().await;
    let json = json!({"index_patterns": "paints-*", "template": {"aliases": {"paints": {}}}}).to_string();
    client.admin().put_template(v1::PutTemplateRequest { name: "t".into(), json, ..Default::default() }).await.unwrap();
    let simulated = client.admin().simulate_index(v1::SimulateIndexRequest { index: "paints-1".into() }).await;
    assert_eq!(simulated.unwrap().into_inner().json(), r#"{"aliases":{"paints":{}}}"#);
    server.load("paints-1", ["red", "tan"].map(|colour| json!({"colour": colour}))).await;

    let red = v1::Alias { filter: Some(r#"{"term":{"colour":"red"}}"#.into()), ..Default::default() };
    let action = |alias: &str, action| v1::AliasAction {
        indices: vec!["paints-*".into()],
        aliases: vec![alias.into()],
        action: Some(action),
    };
    let remove = alias_action::Action::Remove(v1::RemoveAlias { must_exist: Some(true) });
    let swap = v1::ChangeAliasesRequest {
        actions: vec![action("red", alias_action::Action::Add(red.clone())), action("paints", remove)],
    };
    client.admin().change_aliases(swap.clone()).await.unwrap();
    assert_eq!(client.admin().change_aliases(swap).await.unwrap_err().code(), Code::NotFound);
    let aliases = client.admin().get_aliases(named("*")).await.unwrap().into_inner();
    assert_eq!(aliases.indices["paints-1"].aliases, [("red".to_owned(), red)].into());
    let count = v1::CountRequest { indices: vec!["red".into()], ..Default::default() };
    assert_eq!(client.search().count(count).await.unwrap().into_inner().count, 1);

    let templates = v1::TemplatesRequest { names: vec!["t".into()], ..Default::default() };
    assert_eq!(client.admin().get_templates(templates.clone()).await.unwrap().into_inner().templates.len(), 1);
    client.admin().delete_templates(templates).await.unwrap();
    assert_eq!(server.call("HEAD /_index_template/t").await.status, 404);
}

#[tokio::test]
async fn the_standard_health_and_reflection_services_answer() {
    let server = Server::start().await;
    let channel = Channel::from_shared(server.grpc.clone()).unwrap().connect().await.unwrap();
    let health =
        HealthClient::new(channel.clone()).check(HealthCheckRequest { service: "skerry.v1.Search".into() }).await;
    assert_eq!(health.unwrap().into_inner().status(), ServingStatus::Serving);

    let message_request = Some(MessageRequest::ListServices(String::new()));
    let asked = stream::iter([ServerReflectionRequest { message_request, ..Default::default() }]);
    let mut answers = ServerReflectionClient::new(channel).server_reflection_info(asked).await.unwrap().into_inner();
    let Some(MessageResponse::ListServicesResponse(list)) = answers.message().await.unwrap().unwrap().message_response
    else {
        panic!("reflection did not list the services");
    };
    for name in ["skerry.v1.Documents", "skerry.v1.Search", "skerry.v1.Admin"] {
        assert!(list.service.iter().any(|service| service.name == name), "{name}");
    }
}
