//! Writes a few documents to a node on this machine and searches them:
//!
//! ```sh
//! cargo run -p skerry-proto --example search -- http://127.0.0.1:9400
//! ```

use skerry_proto::Client;
use skerry_proto::v1::operation::Action;
use skerry_proto::v1::query::Kind;
use skerry_proto::v1::{BulkRequest, MatchQuery, Operation, Query, Refresh, SearchRequest, WriteOptions};

const INDEX: &str = "example-plants";
const PLANTS: [(&str, &str); 3] = [
    ("spleenwort", r#"{"note": "A fern of sea caves"}"#),
    ("thrift", r#"{"note": "Pink cushions on the cliff"}"#),
    ("bracken", r#"{"note": "The fern that no other fern can outgrow"}"#),
];

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).unwrap_or_else(|| "http://127.0.0.1:9400".to_owned());
    let client = Client::connect(url).await?;

    let put = |(id, source): (&str, &str)| Operation {
        id: id.to_owned(),
        action: Some(Action::Put(source.to_owned())),
        ..Operation::default()
    };
    let options = WriteOptions { refresh: Refresh::Immediate.into(), ..WriteOptions::default() };
    let bulk = BulkRequest { index: INDEX.to_owned(), operations: PLANTS.map(put).into(), options: Some(options) };
    let written = client.documents().bulk(bulk).await?.into_inner();
    if let Some(error) = written.items.into_iter().find_map(|item| item.error) {
        return Err(error.reason.into());
    }

    let ferns = MatchQuery { field: "note".to_owned(), query: "fern".to_owned(), ..MatchQuery::default() };
    let query = Query { kind: Some(Kind::Match(ferns)), boost: None };
    let search = SearchRequest { indices: vec![INDEX.to_owned()], query: Some(query), ..SearchRequest::default() };
    for hit in client.search().search(search).await?.into_inner().hits {
        println!("{:.2} {} {}", hit.score(), hit.id, hit.source());
    }
    Ok(())
}
