//! Finds out what the target takes by asking it to simulate, which changes nothing.

use std::collections::HashMap;

use anyhow::Result;
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value, json};

use super::content::{members, pieces};
use crate::Client;

/// As much of some content as the target takes.
#[derive(Clone)]
pub struct Fitted {
    pub content: Value,
    /// What was left out, and why.
    pub losses: Vec<String>,
}

pub struct Fitter<'a> {
    target: &'a Client,
    /// Settings that count as given: a template may name an analyzer that another defines.
    background: Map<String, Value>,
    /// Dated indices come in long runs that are all alike.
    known: HashMap<String, Fitted>,
}

impl<'a> Fitter<'a> {
    pub fn new(target: &'a Client) -> Self {
        Self { target, background: Map::new(), known: HashMap::new() }
    }

    /// One that takes these settings as given, as far as the target does.
    pub async fn assuming(&mut self, settings: Map<String, Value>) -> Result<Self> {
        let taken = self.fit(&json!({ "settings": settings })).await?.content;
        let background = members(&taken["settings"]).map(|(name, value)| (name.clone(), value.clone())).collect();
        Ok(Self { background, ..Self::new(self.target) })
    }

    pub async fn fit(&mut self, content: &Value) -> Result<Fitted> {
        let key = content.to_string();
        if let Some(fitted) = self.known.get(&key) {
            return Ok(fitted.clone());
        }
        let fitted = self.bisect(content).await?;
        self.known.insert(key, fitted.clone());
        Ok(fitted)
    }

    /// Adds the pieces in order, and halves any run that is refused until the culprit stands alone.
    async fn bisect(&self, content: &Value) -> Result<Fitted> {
        let pieces = pieces(content);
        let (mut kept, mut losses, mut lost_paths) = (json!({}), Vec::new(), Vec::<&[String]>::new());
        let mut runs = vec![pieces.as_slice()];
        while let Some(run) = runs.pop() {
            let is_orphan =
                |path: &[String]| lost_paths.iter().any(|lost| path.len() > lost.len() && path.starts_with(lost));
            let mut tried = kept.clone();
            run.iter().filter(|piece| !is_orphan(&piece.path)).for_each(|piece| piece.put_into(&mut tried));
            match (self.refusal_of(&tried).await?, run) {
                (None, _) => kept = tried,
                (Some(why), []) => anyhow::bail!(why),
                (Some(why), [piece]) => {
                    let mut fate = "is left out";
                    if let Some(stand_in) = piece.stand_in() {
                        stand_in.put_into(&mut tried);
                        if self.refusal_of(&tried).await?.is_none() {
                            (kept, fate) = (tried, "stays in _source, but cannot be searched");
                        }
                    }
                    losses.push(format!("{} {fate}: {why}", piece.label));
                    lost_paths.push(&piece.path);
                }
                (Some(_), _) => runs.extend([&run[run.len() / 2..], &run[..run.len() / 2]]),
            }
        }
        Ok(Fitted { content: kept, losses })
    }

    async fn refusal_of(&self, content: &Value) -> Result<Option<String>> {
        let mut content = content.clone();
        let own = members(&content["settings"]).map(|(name, value)| (name.clone(), value.clone()));
        content["settings"] = Value::Object(self.background.clone().into_iter().chain(own).collect());
        refusal(self.target, &["_index_template", "_simulate"], &sole_template("skerry-migration-probe", content)).await
    }
}

/// An index template for one name, which outranks every other.
pub fn sole_template(index: &str, content: Value) -> Value {
    json!({ "index_patterns": [index], "priority": i64::MAX, "template": content })
}

/// Why the target will not simulate this, if it will not.
pub async fn refusal(target: &Client, path: &[&str], body: &Value) -> Result<Option<String>> {
    let answer = target.request(Method::POST, path, body.to_string().into()).await?;
    match (answer.status, answer.success()) {
        (StatusCode::BAD_REQUEST, Err(why)) => Ok(Some(why.to_string())),
        (_, result) => result.map(|_| None),
    }
}
