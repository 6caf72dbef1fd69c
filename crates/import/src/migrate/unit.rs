//! An index, or a data stream with its indices. It gets its public names only once all its documents are there.

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use super::Migration;
use super::catalog::Entry;
use super::content::members;
use super::fit::Fitter;
use super::index::{Found, Index, Marker};
use crate::Client;
use crate::summary::count;

pub struct Unit {
    pub name: String,
    pub subject: String,
    pub is_stream: bool,
    /// Oldest first.
    pub indices: Vec<Index>,
    aliases: Value,
}

impl Unit {
    /// None if none of its indices can be copied, which has then been reported.
    pub async fn plan(migration: &Migration, fitter: &mut Fitter<'_>, entry: Entry) -> Result<Option<Self>> {
        let Migration { source, target, report, .. } = migration;
        let (subject, mut indices) = (entry.subject(), Vec::new());
        for name in &entry.indices {
            indices.extend(report.unless_failed(format!("index [{name}]"), Index::plan(migration, fitter, name).await));
        }
        let Some(first) = indices.first() else { return Ok(None) };
        let Entry { name, is_stream, .. } = entry;
        let mut unit = Self { name, subject, is_stream, aliases: first.aliases.clone(), indices };
        if is_stream {
            unit.has_own_stream(target).await?;
            let shown = source.get_if_offered(&[&unit.name, "_alias"]).await?;
            let mut fitted = fitter.fit(&json!({ "aliases": shown[&unit.name]["aliases"] })).await?;
            fitted.losses.iter().for_each(|loss| report.problem(&unit.subject, loss));
            unit.aliases = fitted.content["aliases"].take();
        }
        Ok(Some(unit))
    }

    pub fn documents(&self) -> u64 {
        self.indices.iter().map(|index| index.documents).sum()
    }

    pub fn describe(&self) -> String {
        let is_done = self.indices.iter().all(|index| matches!(index.found, Found::Finished(_)));
        let remark = if is_done { ", done before and only to be compared" } else { "" };
        format!("{}, {}{remark}", self.subject, count(self.documents(), "document"))
    }

    pub async fn copy(&self, migration: &Migration) -> Result<()> {
        let (target, mut unfinished) = (&migration.target, Vec::new());
        for index in &self.indices {
            let filled = index.fill(migration).await;
            let marker =
                filled.with_context(|| format!("[{}] stopped, and the same command resumes it", index.name))?;
            unfinished.extend(marker.map(|marker| (index, marker)));
        }
        if unfinished.is_empty() {
            return Ok(());
        }
        if self.is_stream {
            self.assemble_stream(target, &unfinished).await.context("cannot make a data stream of its indices")?;
        }
        self.add_aliases(target).await.context("cannot add its aliases")?;
        for (index, _) in unfinished {
            index.finish(target).await?;
        }
        Ok(())
    }

    /// Fails if the target has something else of the stream's name.
    async fn has_own_stream(&self, target: &Client) -> Result<bool> {
        let is_present = target.get_if_present(&[&self.name, "_settings"]).await?.is_some();
        let is_own = self.indices.iter().any(|index| match &index.found {
            Found::Nothing => false,
            Found::Unfinished(marker) | Found::Finished(marker) => marker.joins_stream,
        });
        ensure!(is_own || !is_present, "Skerry has something of this name that is not a copy of it");
        Ok(is_present)
    }

    /// A stream is created with a write index of its own. Each index that is added becomes its oldest.
    async fn assemble_stream(&self, target: &Client, joining: &[(&Index, Marker)]) -> Result<()> {
        let is_present = self.has_own_stream(target).await?;
        let mut actions = Vec::new();
        for (index, marker) in joining.iter().rev() {
            let mut marker = marker.clone();
            marker.joins_stream = true;
            index.mark(target, &marker).await?;
            actions.push(json!({ "add_backing_index": { "data_stream": self.name, "index": index.name } }));
        }
        if !is_present {
            target.request(Method::PUT, &["_data_stream", &self.name], Default::default()).await?.success()?;
        }
        target.json(Method::POST, &["_data_stream", "_modify"], &json!({ "actions": actions })).await.map(drop)
    }

    async fn add_aliases(&self, target: &Client) -> Result<()> {
        let add = |(alias, terms): (&String, &Value)| {
            let mut terms = terms.clone();
            (terms["index"], terms["alias"]) = (json!(self.name), json!(alias));
            json!({ "add": terms })
        };
        let actions: Vec<_> = members(&self.aliases).map(add).collect();
        if !actions.is_empty() {
            target.json(Method::POST, &["_aliases"], &json!({ "actions": actions })).await?;
        }
        Ok(())
    }
}
