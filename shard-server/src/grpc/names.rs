//! Translations for the calls on aliases and templates.

use std::collections::BTreeMap;

use serde_json::json;
use skerry_model::ApiError;
use skerry_model::alias::{Alias, Aliases};
use skerry_model::api::invalid_request;
use skerry_node::AliasAction;
use skerry_node::templates::{Simulation, TemplateKind};
use skerry_proto::v1::{self, alias_action::Action};

use super::convert;

pub fn action(v1::AliasAction { indices, aliases, action }: v1::AliasAction) -> Result<AliasAction, ApiError> {
    Ok(match action.ok_or_else(|| invalid_request("action is missing"))? {
        Action::Add(given) => AliasAction::Add { indices, aliases, terms: terms(given)? },
        Action::Remove(v1::RemoveAlias { must_exist }) => AliasAction::Remove { indices, aliases, must_exist },
        Action::RemoveIndex(_) if aliases.is_empty() => AliasAction::RemoveIndex { indices },
        Action::RemoveIndex(_) => return Err(invalid_request("[remove_index] takes no [aliases]")),
    })
}

pub fn terms(given: v1::Alias) -> Result<Alias, ApiError> {
    let members = [
        ("filter", json!(given.filter.map(|text| convert::json("filter", &text)).transpose()?)),
        ("index_routing", json!(given.index_routing)),
        ("search_routing", json!(given.search_routing.join(","))),
        ("is_write_index", json!(given.is_write_index)),
        ("is_hidden", json!(given.is_hidden)),
    ];
    Alias::parse(&members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

pub fn aliases(aliases: Aliases) -> BTreeMap<String, v1::Alias> {
    let shown = |alias: Alias| v1::Alias {
        filter: alias.filter.map(|filter| filter.to_string()),
        index_routing: alias.index_routing,
        search_routing: alias.search_routing.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect(),
        is_write_index: alias.is_write_index,
        is_hidden: alias.is_hidden,
    };
    aliases.into_iter().map(|(name, alias)| (name, shown(alias))).collect()
}

pub fn template_kind(number: i32) -> Result<TemplateKind, ApiError> {
    Ok(match convert::known("kind", number)? {
        v1::TemplateKind::Unspecified => TemplateKind::Index,
        v1::TemplateKind::Component => TemplateKind::Component,
        v1::TemplateKind::Legacy => TemplateKind::Legacy,
    })
}

pub fn simulation(Simulation { content, overlapping }: Simulation) -> v1::SimulateIndexResponse {
    v1::SimulateIndexResponse {
        json: content.map(|content| json!(content).to_string()),
        overlapping: overlapping.into_iter().map(|(name, _)| name).collect(),
    }
}
