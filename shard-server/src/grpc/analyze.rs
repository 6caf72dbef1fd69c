//! `skerry.v1.Admin/Analyze`.

use serde_json::Value;
use skerry_analysis::{AnalyzeRequest, AnalyzedToken};
use skerry_model::ApiError;
use skerry_node::Node;
use skerry_proto::v1;

use super::convert;

pub async fn analyze(node: &Node, given: v1::AnalyzeRequest) -> Result<v1::AnalyzeResponse, ApiError> {
    let mut json = convert::json("definition", &given.definition)?;
    (json["text"], json["explain"]) = (given.texts.into(), given.explain.into());
    for (key, name) in [("analyzer", given.analyzer), ("normalizer", given.normalizer), ("field", given.field)] {
        if !name.is_empty() {
            json[key] = name.into();
        }
    }
    let index = Some(given.index.as_str()).filter(|index| !index.is_empty());
    let analysis = node.analyze(index, AnalyzeRequest::parse(&json)?).await?;
    let detail = analysis.detail.as_ref().map(Value::to_string).unwrap_or_default();
    Ok(v1::AnalyzeResponse { tokens: analysis.tokens.into_iter().map(token).collect(), detail })
}

fn token(token: AnalyzedToken) -> v1::Token {
    v1::Token {
        text: token.text,
        start_offset: token.start_offset as u32,
        end_offset: token.end_offset as u32,
        r#type: token.kind.to_owned(),
        position: token.position,
        position_length: token.position_length,
    }
}
