//! `_split`, `_shrink` and `_clone`: a new index that is built from another as a reshard's layout is.

use serde_json::json;
use skerry_cluster::reshard::Plan;
use skerry_cluster::state::IndexRecord;
use skerry_model::api::{CreateIndex, IndexCreated, Purpose};
use skerry_model::settings::{Use, changes_in};
use skerry_model::{ApiError, ErrorKind};

use super::creation::Creation;
use crate::Node;

/// These describe the source alone.
const NOT_INHERITED: [&str; 2] = ["index.creation_date", "index.provided_name"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resize {
    Split,
    Shrink,
    Clone,
}

impl Node {
    pub async fn resize(&self, source: &str, resize: Resize, request: CreateIndex) -> Result<IndexCreated, ApiError> {
        let state = self.state_within(request.master_timeout).await?;
        let resolver = self.resolver(&state);
        // Whoever may read the new index reads the source's documents, and an alias may show only some.
        let source = resolver.one(source, Purpose::Read)?.index;
        resolver.check(&source.name, Purpose::Read).and(resolver.check(&source.name, Purpose::Manage))?;
        self.check_may_create(&state, &request)?;
        self.create(Creation::of_copy(resized(source, resize, &request)?, &request)?, &request).await
    }
}

fn resized(source: &IndexRecord, resize: Resize, request: &CreateIndex) -> Result<IndexRecord, ApiError> {
    let refuse = |reason: String| Err(ErrorKind::IllegalArgument.because(reason));
    let name = &source.name;
    if source.settings.check_blocks(Use::Write, name).is_ok() {
        return refuse(format!(
            "index [{name}] must take no writes while it is copied: set [index.blocks.write] to true"
        ));
    }
    if source.reshard.is_some() || source.is_being_seeded() {
        return Err(ErrorKind::ReshardInProgress.because(format!("index [{name}] is itself being built")));
    }
    if request.mappings.as_object().is_some_and(|mappings| !mappings.is_empty()) {
        return refuse("[mappings] cannot be given here: [_reshard] changes a mapping".to_owned());
    }
    let mut settings = source.settings.given().clone();
    settings.retain(|name, _| !NOT_INHERITED.contains(&name.as_str()));
    let inherited = IndexRecord { settings: std::sync::Arc::new(settings.try_into()?), ..source.clone() };
    let changes = changes_in(&request.settings)?;
    let shards = (resize == Resize::Shrink && !changes.contains_key("index.number_of_shards")).then_some(1);
    let copy = Plan { shards, settings: json!(changes), ..Plan::default() }.target_of(&inherited)?;
    let (from, to) = (source.settings.number_of_shards, copy.settings.number_of_shards);
    let relation = match resize {
        Resize::Split if to <= from => "more than",
        Resize::Shrink if to >= from => "less than",
        Resize::Clone if to != from => "the same as",
        _ => return Ok(copy),
    };
    refuse(format!("[index.number_of_shards] is [{to}], and must be {relation} the source's [{from}]"))
}
