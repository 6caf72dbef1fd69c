//! One index on its way: created, filled part by part, counted, and at last opened for writes.

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use indicatif::HumanCount;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Migration;
use super::content::{elements, members, portable_settings};
use super::documents::{Rejections, copy_part};
use super::fit::{Fitter, sole_template};
use super::source::Fingerprint;
use crate::Client;
use crate::summary::count;

/// The setting that holds the [`Marker`], as JSON text.
const MARKER: &str = "index.migration";
const DEFAULT_PIPELINE: &str = "index.default_pipeline";
/// The default pipeline of an unfinished index. There is none of this name, so no one else's document gets in.
const UNFINISHED: &str = "skerry-migration-is-unfinished";
/// Settings that would block, change or delete what is being copied.
const HELD_BACK: [&str; 5] =
    ["index.blocks.", DEFAULT_PIPELINE, "index.final_pipeline", "index.lifecycle.", "index.write."];
const PARTS_IN_FLIGHT: usize = 2;

/// Says that a migration created an index, and how far it has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Marker {
    source_uuid: String,
    /// Of the source's index, when the copy began.
    fingerprint: Fingerprint,
    /// Every document with a lower `_seq_no` has been copied.
    next_seq_no: u64,
    /// Set before its data stream is created, to tell that stream from someone else's.
    pub joins_stream: bool,
}

/// What the target has under the index's name.
pub enum Found {
    Nothing,
    Unfinished(Marker),
    Finished(Marker),
}

pub struct Index {
    pub name: String,
    uuid: String,
    pub documents: u64,
    page_size: u64,
    first_settings: Map<String, Value>,
    /// Those that it gets when it is finished.
    pub last_settings: Map<String, Value>,
    mappings: Value,
    pub aliases: Value,
    pub found: Found,
}

impl Index {
    /// Changes nothing, and reports whatever the copy will lack.
    pub async fn plan(migration: &Migration, fitter: &mut Fitter<'_>, name: &str) -> Result<Self> {
        let Migration { source, target, report, .. } = migration;
        let shown = source.get(&[name]).await?[name].take();
        let uuid = shown["settings"]["index"]["uuid"].as_str().context("the source shows no uuid for it")?.to_owned();
        let stored = &shown["mappings"]["_source"];
        ensure!(stored["enabled"] != false && stored["mode"] != "disabled", "it keeps no _source to copy");
        let documents = Fingerprint::of(source, name).await.context("the source cannot search it")?.documents;
        let found = find(target, name, &uuid).await?;

        let mut settings = portable_settings(&shown["settings"]);
        let (created, provided_name) = (settings.remove("index.creation_date"), settings.remove("index.provided_name"));
        let content = json!({ "settings": settings, "mappings": shown["mappings"], "aliases": shown["aliases"] });
        let mut fitted = fitter.fit(&content).await?;
        if elements(&stored["includes"]).chain(elements(&stored["excludes"])).next().is_some() {
            fitted.losses.push(format!("the fields that its _source leaves out cannot be copied: {stored}"));
        }
        if let Some(pattern) = provided_name.as_ref().and_then(Value::as_str).filter(|it| it.starts_with('<')) {
            fitted.losses.push(format!("a rollover will not put a new date in its name, as [{pattern}] did"));
        }
        fitted.losses.iter().for_each(|loss| report.problem(format_args!("index [{name}]"), loss));

        let settings = members(&fitted.content["settings"]).map(|(name, value)| (name.clone(), value.clone()));
        let (mut last_settings, mut first_settings): (Map<_, _>, Map<_, _>) =
            settings.partition(|(name, _)| HELD_BACK.iter().any(|prefix| name.starts_with(prefix)));
        first_settings.extend(created.map(|created| ("index.creation_date".to_owned(), created)));
        first_settings.insert(DEFAULT_PIPELINE.to_owned(), UNFINISHED.into());
        last_settings.entry(DEFAULT_PIPELINE).or_insert(Value::Null);
        let window = shown["settings"]["index"]["max_result_window"].as_str().and_then(|text| text.parse().ok());
        let page_size = migration.batch_size.min(window.unwrap_or(u64::MAX)).max(1);
        let (mappings, aliases) = (fitted.content["mappings"].take(), fitted.content["aliases"].take());
        Ok(Self {
            name: name.to_owned(),
            uuid,
            documents,
            page_size,
            first_settings,
            last_settings,
            mappings,
            aliases,
            found,
        })
    }

    /// Copies what is missing, and compares the two. Returns its marker, unless it was finished before.
    pub async fn fill(&self, migration: &Migration) -> Result<Option<Marker>> {
        let (Migration { source, target, report, .. }, name) = (migration, &self.name);
        let now = self.fingerprint(migration).await?;
        let mut marker = match &self.found {
            Found::Finished(marker) => {
                report.advance(self.documents);
                return self.compare(migration, marker, &now).await.map(|()| None);
            }
            Found::Unfinished(marker) if marker.fingerprint.matches(&now) => {
                target.refresh(name).await?;
                let done = Fingerprint::of(target, name).await?.documents;
                report.say(format_args!("Resuming [{name}], which has {}.", count(done, "document")));
                report.advance(done);
                marker.clone()
            }
            Found::Unfinished(_) => {
                report.say(format_args!("Starting [{name}] again: it has changed since the last attempt."));
                target.json(Method::DELETE, &[name], &json!({})).await?;
                self.create(target, now).await?
            }
            Found::Nothing => self.create(target, now).await?,
        };

        let copy = |part| copy_part(migration, name, part, self.page_size).map_ok(move |rejected| (part, rejected));
        let mut parts = stream::iter(now.parts(marker.next_seq_no, self.page_size)).map(copy).buffered(PARTS_IN_FLIGHT);
        let mut rejections = Rejections::default();
        while let Some((part, rejected)) = parts.try_next().await? {
            rejections.merge(rejected);
            marker.next_seq_no = part.below.unwrap_or(now.highest_seq_no.saturating_add(1));
            self.mark(target, &marker).await?;
        }
        if rejections.count > 0 {
            let listed: String = rejections.listed.iter().map(|(id, why)| format!("\n  [{id}]: {why}")).collect();
            let what = format!("Skerry rejected {}, such as:{listed}", count(rejections.count, "document"));
            report.problem(format_args!("index [{name}]"), what);
        }
        source.refresh(name).await.ok();
        self.compare(migration, &marker, &Fingerprint::of(source, name).await?).await.map(|()| Some(marker))
    }

    /// A login that may only read cannot refresh, and mostly has no need to.
    async fn fingerprint(&self, Migration { source, report, .. }: &Migration) -> Result<Fingerprint> {
        if let Err(why) = source.refresh(&self.name).await {
            report.say(format_args!("Only what searches of [{}] see is copied: cannot refresh it: {why:#}", self.name));
        }
        Fingerprint::of(source, &self.name).await
    }

    async fn compare(&self, migration: &Migration, marker: &Marker, source: &Fingerprint) -> Result<()> {
        let (Migration { target, report, .. }, name) = (migration, &self.name);
        // An index that is read-only by now refuses this, and was refreshed before it became so.
        target.refresh(name).await.ok();
        let copied = Fingerprint::of(target, name).await?.documents;
        let counts = format!("{} in the source, {} in Skerry", count(source.documents, "document"), HumanCount(copied));
        let fault = if !marker.fingerprint.matches(source) {
            "the source has changed since the copy began. Stop its writers, delete the copy and migrate again"
        } else if copied != source.documents {
            "the counts differ. To copy it afresh, delete the copy and migrate again"
        } else {
            report.say(format_args!("Copied [{name}]: {counts}."));
            return Ok(());
        };
        report.problem(format_args!("index [{name}]"), format_args!("{counts}: {fault}"));
        Ok(())
    }

    /// An empty template outranks the others meanwhile: the source's index may be older than they are.
    async fn create(&self, target: &Client, fingerprint: Fingerprint) -> Result<Marker> {
        let marker = Marker { source_uuid: self.uuid.clone(), fingerprint, next_seq_no: 0, joins_stream: false };
        let mut body = json!({ "settings": self.first_settings, "mappings": self.mappings });
        body["settings"][MARKER] = serde_json::to_string(&marker)?.into();
        let shield = sole_template(&self.name, json!({}));
        target.json(Method::PUT, &["_index_template", &self.shield_name()], &shield).await?;
        let created = target.json(Method::PUT, &[&self.name], &body).await;
        self.remove_shield(target).await?;
        created.map(|_| marker)
    }

    fn shield_name(&self) -> String {
        format!("skerry-migration-{}", self.name)
    }

    async fn remove_shield(&self, target: &Client) -> Result<()> {
        let path = ["_index_template", &self.shield_name()];
        target.request(Method::DELETE, &path, Default::default()).await?.unless_missing().map(drop)
    }

    pub async fn mark(&self, target: &Client, marker: &Marker) -> Result<()> {
        let settings = json!({ MARKER: serde_json::to_string(marker)? });
        target.json(Method::PUT, &[&self.name, "_settings"], &settings).await.map(drop)
    }

    /// One change of settings ends the migration, so all that comes before it is safe to repeat.
    pub async fn finish(&self, target: &Client) -> Result<()> {
        self.remove_shield(target).await?;
        target.json(Method::PUT, &[&self.name, "_settings"], &json!(self.last_settings)).await.map(drop)
    }
}

async fn find(target: &Client, name: &str, source_uuid: &str) -> Result<Found> {
    let Some(shown) = target.get_if_present(&[name]).await? else { return Ok(Found::Nothing) };
    let settings = &shown[name]["settings"]["index"];
    let marker = settings["migration"].as_str().and_then(|text| serde_json::from_str::<Marker>(text).ok());
    match marker.filter(|marker| marker.source_uuid == source_uuid) {
        Some(marker) if settings["default_pipeline"] == UNFINISHED => Ok(Found::Unfinished(marker)),
        Some(marker) => Ok(Found::Finished(marker)),
        None => bail!("Skerry has something of this name that is not a copy of it"),
    }
}
