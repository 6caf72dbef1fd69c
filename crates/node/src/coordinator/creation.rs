//! Creating an index or a data stream from a request and the templates that apply to it.

use std::sync::Arc;

use serde_json::json;
use skerry_analysis::Schema;
use skerry_cluster::command::Command;
use skerry_cluster::state::{ClusterState, DataStream, FirstDocuments, IndexRecord, NameChange, Restoring};
use skerry_model::alias::Aliases;
use skerry_model::api::{CreateIndex, IndexCreated, Purpose};
use skerry_model::mapping::Mapping;
use skerry_model::names::{evaluate_date_math, validate_index_name, wildcard_match};
use skerry_model::settings::{ActiveShards, IndexSettings, changes_in};
use skerry_model::{ApiError, ErrorKind};
use skerry_snapshot::RestoredIndex;

use super::aliases::check_alias;
use super::bulk::not_the_required;
use super::resolve::evaluated;
use super::{waiting, wall_clock_ms};
use crate::Node;
use crate::templates::{Content, IndexTemplate, Library, Precedence, parse};

const BACKING_PREFIX: &str = ".ds-";

/// An index that is checked and ready for the master.
pub(super) struct Creation {
    pub name: String,
    settings: IndexSettings,
    mapping: Mapping,
    pub changes: Vec<NameChange>,
    documents: Option<FirstDocuments>,
}

impl Node {
    pub async fn create_index(&self, request: CreateIndex) -> Result<IndexCreated, ApiError> {
        let state = self.state_within(request.master_timeout).await?;
        self.check_may_create(&state, &request)?;
        self.create(Creation::of_index(&state, &request)?, &request).await
    }

    pub(super) fn check_may_create(&self, state: &ClusterState, request: &CreateIndex) -> Result<(), ApiError> {
        let (resolver, name) = (self.resolver(state), evaluated(&request.name)?);
        resolver.check(&name, Purpose::CreateIndex)?;
        for alias in request.aliases.keys() {
            resolver.check(&name, Purpose::Manage).and(resolver.check(&evaluated(alias)?, Purpose::Manage))?;
        }
        Ok(())
    }

    pub async fn create_data_stream(&self, request: CreateIndex) -> Result<IndexCreated, ApiError> {
        let state = self.state_within(request.master_timeout).await?;
        let name = evaluated(&request.name)?;
        self.resolver(&state).check(&name, Purpose::CreateIndex)?;
        self.create(Creation::of_stream(&state, &name)?, &request).await
    }

    /// Waits as the request says.
    pub(super) async fn create(&self, creation: Creation, request: &CreateIndex) -> Result<IndexCreated, ApiError> {
        let name = creation.name.clone();
        let acknowledged = self.submit(creation.into_command(), request.master_timeout).await?;
        let is_active = |state: &ClusterState| {
            Some(has_active_copies(state, state.index_named(&name)?, request.wait_for_active_shards))
        };
        // An index that is deleted meanwhile is waited for no longer.
        waiting::within(request.timeout, self.0.control.watch(), |state| is_active(state) != Some(false)).await;
        let shards_acknowledged = is_active(&self.0.control.state()) == Some(true);
        Ok(IndexCreated { name, acknowledged, shards_acknowledged })
    }

    /// Creates what a write names. Losing a race to create it is no failure.
    pub(super) async fn create_for_write(&self, name: Arc<str>, must_be_stream: bool) -> Result<(), ApiError> {
        let (state, request, name) = (self.0.control.state(), CreateIndex::named(&*name), evaluated(&name)?);
        if state.catalog.knows(&name) {
            return Ok(());
        }
        let template = self.check_auto_creation(&state, &name)?;
        let creation = match template.and_then(|template| template.data_stream) {
            Some(_) => Creation::of_stream(&state, &name)?,
            None if must_be_stream => return Err(not_the_required("data_stream", &name)),
            None => Creation::of_index(&state, &request)?,
        };
        match self.submit(creation.into_command(), request.master_timeout).await {
            Err(error) if !self.0.control.state().catalog.knows(&name) => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether a write may create something of this name. Returns the index template that would apply.
    pub(super) fn check_auto_creation(
        &self,
        state: &ClusterState,
        name: &str,
    ) -> Result<Option<IndexTemplate>, ApiError> {
        self.resolver(state).check(name, Purpose::AutoCreate)?;
        let template = Library::of(state).winner(name, false)?.map(|(_, template)| template);
        check_auto_creation_is_on(state, name, template.as_ref()).map(|()| template)
    }
}

impl Creation {
    pub fn of_index(state: &ClusterState, request: &CreateIndex) -> Result<Self, ApiError> {
        let (name, library) = (evaluated(&request.name)?.into_owned(), Library::of(state));
        validate_index_name(&name)?;
        let mut own = Content {
            settings: changes_in(&request.settings)?,
            mappings: parse(&request.mappings)?,
            aliases: request.aliases.clone(),
        };
        // Rollover works the next name out from the one that was given.
        own.settings.insert("index.provided_name".to_owned(), Some(request.name.clone()).filter(|it| *it != name));
        let is_hidden = own.settings.get("index.hidden").is_some_and(|text| text.as_deref() == Some("true"));
        let (mut content, precedence) = match library.winner(&name, is_hidden)? {
            Some((template, IndexTemplate { data_stream: Some(_), .. })) => {
                return Err(ErrorKind::IllegalArgument.because(format!(
                    "cannot create index with name [{name}], because it matches with template [{template}] that \
                     creates data streams only, use create data stream api instead"
                )));
            }
            Some((_, template)) => (library.composed(&template)?, Precedence::Composable),
            None => (library.legacy(&name, is_hidden)?, Precedence::Legacy),
        };
        content.overlay(own, precedence);
        let (settings, mapping) = schema_of(&content)?;
        check_awaited_copies(&settings, request.wait_for_active_shards)?;
        Ok(Self { changes: added_aliases(content.aliases, &name)?, name, settings, mapping, documents: None })
    }

    /// An index that starts with another's documents. No template applies to it.
    pub fn of_copy(copy: IndexRecord, request: &CreateIndex) -> Result<Self, ApiError> {
        let (name, settings) = (evaluated(&request.name)?.into_owned(), Arc::unwrap_or_clone(copy.settings));
        validate_index_name(&name)?;
        Schema::check(&copy.mapping, &settings)?;
        check_awaited_copies(&settings, request.wait_for_active_shards)?;
        let changes = added_aliases(request.aliases.clone(), &name)?;
        Ok(Self {
            name,
            settings,
            mapping: Arc::unwrap_or_clone(copy.mapping),
            changes,
            documents: copy.origin.map(FirstDocuments::OfIndex),
        })
    }

    pub fn of_restored(index: RestoredIndex, from: Restoring) -> Self {
        let RestoredIndex { name, settings, mapping, changes } = index;
        let (mapping, documents) = (Arc::unwrap_or_clone(mapping), Some(FirstDocuments::OfSnapshot(from)));
        Self { name, settings, mapping, changes, documents }
    }

    fn of_stream(state: &ClusterState, name: &str) -> Result<Self, ApiError> {
        validate_index_name(name)?;
        if name.starts_with(BACKING_PREFIX) {
            let reason = format!("data_stream [{name}] must not start with '{BACKING_PREFIX}'");
            return Err(ErrorKind::IllegalArgument.because(reason));
        }
        if state.catalog.knows(name) {
            return Err(ErrorKind::IndexAlreadyExists.because(format!("data_stream [{name}]: the name is in use")));
        }
        let (mut creation, generation, template) = Self::of_backing_index(state, name, 0)?;
        let options = template.data_stream.unwrap_or_default();
        let stream = DataStream {
            indices: vec![creation.name.clone()],
            generation,
            hidden: options.hidden,
            allow_custom_routing: options.allow_custom_routing,
            meta: template._meta.map(Into::into),
        };
        creation.changes.insert(0, NameChange::CreateStream { name: name.to_owned(), stream });
        Ok(creation)
    }

    /// A stream's next index, with its generation and the template. The changes add the stream's aliases.
    pub fn of_backing_index(
        state: &ClusterState,
        stream: &str,
        last_generation: u64,
    ) -> Result<(Self, u64, IndexTemplate), ApiError> {
        let library = Library::of(state);
        let Some((_, template)) = library.winner(stream, false)?.filter(|(_, it)| it.data_stream.is_some()) else {
            let reason = format!("no matching index template with [data_stream] found for data stream [{stream}]");
            return Err(ErrorKind::IllegalArgument.because(reason));
        };
        let mut content = library.composed(&template)?;
        content.settings.insert("index.hidden".to_owned(), Some("true".to_owned()));
        let (settings, mapping) = schema_of(&content)?;
        let today = evaluate_date_math("<{now/d}>", wall_clock_ms() as i64)?;
        let name = |generation| format!("{BACKING_PREFIX}{stream}-{today}-{generation:06}");
        let generation = (last_generation + 1..).find(|&it| !state.catalog.knows(&name(it))).unwrap_or_default();
        let name = name(generation);
        validate_index_name(&name)?;
        Ok((
            Self { name, settings, mapping, changes: added_aliases(content.aliases, stream)?, documents: None },
            generation,
            template,
        ))
    }

    pub fn into_command(self) -> Command {
        let Self { name, settings, mapping, changes, documents } = self;
        let given = settings.text("index.creation_date").and_then(|text| text.parse().ok());
        let created_ms = given.unwrap_or_else(wall_clock_ms);
        Command::CreateIndex {
            name,
            settings: settings.into(),
            mapping: mapping.into(),
            created_ms,
            changes,
            documents,
        }
    }
}

/// The settings and mapping that some content comes to, checked against each other.
pub(super) fn schema_of(content: &Content) -> Result<(IndexSettings, Mapping), ApiError> {
    let settings = IndexSettings::parse(&json!(content.settings))?;
    let mapping = Mapping::default().merged(&json!(content.mappings), &settings)?;
    Schema::check(&mapping, &settings)?;
    Ok((settings, mapping))
}

/// Puts an index's name in the place of `{index}`, and works out date math.
pub(super) fn named_aliases(aliases: Aliases, index: &str) -> Result<Aliases, ApiError> {
    let named = |(name, alias): (String, _)| Ok((evaluated(&name.replace("{index}", index))?.into_owned(), alias));
    aliases.into_iter().map(named).collect()
}

fn added_aliases(aliases: Aliases, target: &str) -> Result<Vec<NameChange>, ApiError> {
    let add = |(name, alias): (String, _)| {
        check_alias(&name, &alias).map(|()| NameChange::AddAlias { name, target: target.to_owned(), alias })
    };
    named_aliases(aliases, target)?.into_iter().map(add).collect()
}

/// A template's word outranks the cluster's setting, of whose patterns the first that matches counts.
fn check_auto_creation_is_on(
    state: &ClusterState,
    name: &str,
    template: Option<&IndexTemplate>,
) -> Result<(), ApiError> {
    let setting = state.catalog.settings.effective().auto_create_index;
    let verdict =
        |rule: &str| wildcard_match(rule.trim_start_matches(['+', '-']), name).then(|| !rule.starts_with('-'));
    let by_setting = || setting.parse().ok().or_else(|| setting.split(',').map(str::trim).find_map(verdict));
    let why_not = match template.and_then(|template| template.allow_auto_create) {
        Some(true) => return Ok(()),
        None if by_setting() == Some(true) => return Ok(()),
        Some(false) => "its template has [allow_auto_create] set to false".to_owned(),
        None => format!("[action.auto_create_index] is [{setting}]"),
    };
    Err(ErrorKind::IndexNotFound.because(format!("no such index [{name}] and {why_not}")).in_index(name))
}

fn check_awaited_copies(settings: &IndexSettings, wanted: Option<ActiveShards>) -> Result<(), ApiError> {
    let copies = settings.number_of_replicas.saturating_add(1);
    let awaited = wanted.map_or(0, |wanted| wanted.required(copies));
    if awaited > copies && settings.auto_expand_replicas.is_none() {
        return Err(ErrorKind::IllegalArgument.because(format!(
            "invalid wait_for_active_shards[{awaited}]: cannot be greater than number of shard copies [{copies}]"
        )));
    }
    Ok(())
}

pub(super) fn has_active_copies(state: &ClusterState, index: &IndexRecord, wanted: Option<ActiveShards>) -> bool {
    let needed = wanted.unwrap_or(index.settings.wait_for_active_shards).required(index.wanted_copies() as u32);
    index.layout.shards.iter().all(|shard| state.shard_health(index, shard).active >= needed)
}
