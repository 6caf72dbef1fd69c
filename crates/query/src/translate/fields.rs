//! One text in several fields.

use serde_json::Value;
use skerry_dsl::{MatchKind, MultiMatchKind, MultiMatchQuery, SearchedFields, TextOptions};
use skerry_model::ApiError;
use skerry_model::mapping::{Field, FieldKind};

use super::terms::has_words;
use super::text::{Reading, Words, without_words};
use super::{Analysed, Target, Translated, Translator};
use crate::clause::{Clause, FieldRef};

/// Mapped fields, each once and with its boost.
pub type Targets<'a> = Vec<(Target<'a>, f32)>;

pub fn default_tie_breaker(kind: MultiMatchKind) -> f32 {
    if matches!(kind, MultiMatchKind::MostFields | MultiMatchKind::BoolPrefix) { 1.0 } else { 0.0 }
}

/// One text's search of several fields.
#[derive(Clone, Copy)]
pub struct Across<'q> {
    pub kind: MultiMatchKind,
    pub tie_breaker: Option<f32>,
    pub options: &'q TextOptions,
    pub is_lenient: bool,
    pub ignores_holes: bool,
}

impl<'a> Translator<'a> {
    pub fn multi_match(&self, query: &MultiMatchQuery) -> Translated<'a> {
        let MultiMatchQuery { query, fields, options } = query;
        let names = self.names_or_default(&fields.boosts)?;
        let is_lenient = options.lenient.unwrap_or_else(|| names.iter().any(|(name, _)| name == "*"));
        let across =
            Across { kind: fields.kind, tie_breaker: fields.tie_breaker, options, is_lenient, ignores_holes: false };
        Ok(self
            .across(&self.targets(&names, None), query, across)?
            .unwrap_or_else(|| without_words(options.zero_terms)))
    }

    pub fn names_or_default(&self, names: &[(String, f32)]) -> Result<Vec<(String, f32)>, ApiError> {
        if !names.is_empty() {
            return Ok(names.to_vec());
        }
        let defaults = self.shard.schema.settings.list("index.query.default_field");
        defaults.iter().map(|name| SearchedFields::boosted(name)).collect()
    }

    /// Expands patterns. A field with the `suffix` after its name stands in for one without.
    pub fn targets(&self, names: &[(String, f32)], suffix: Option<&str>) -> Targets<'a> {
        let (mut targets, mut places) = (Targets::new(), foldhash::HashMap::<FieldRef, usize>::default());
        let mut add = |name: &str, target: Target<'a>, boost: f32| {
            let stand_in = suffix.and_then(|suffix| self.field(&format!("{name}{suffix}")));
            let target = stand_in.map_or(target, Target::Field);
            let place = match &target {
                Target::Field(field) => *places.entry(field.clone()).or_insert(targets.len()),
                Target::Id | Target::Index => targets.len(),
                Target::Unmapped => return,
            };
            if place == targets.len() { targets.push((target, boost)) } else { targets[place].1 *= boost }
        };
        for (pattern, boost) in names {
            if !pattern.contains('*') {
                add(pattern, self.target(pattern), *boost);
                continue;
            }
            for (name, field) in self.shard.schema.mapping.fields_matching(pattern) {
                // An alias would count its field twice.
                let is_repeated = name != field.path && skerry_model::names::wildcard_match(pattern, &field.path);
                if takes_text(field) && !is_repeated {
                    add(name, Target::Field(FieldRef::Mapped(field)), *boost);
                }
            }
        }
        targets
    }

    pub fn across(&self, targets: &[(Target<'a>, f32)], literal: &Value, across: Across) -> Analysed<'a> {
        let Across { kind, tie_breaker, options, is_lenient, ignores_holes } = across;
        if targets.is_empty() {
            return Ok(Some(Clause::Nothing));
        }
        let tie_breaker = tie_breaker.unwrap_or(default_tie_breaker(kind));
        let groups = match kind {
            MultiMatchKind::CrossFields => by_analyzer(targets, options.analyzer.is_some()),
            _ => targets.iter().map(|target| vec![target.clone()]).collect(),
        };
        let kind = match kind {
            MultiMatchKind::Phrase => MatchKind::Phrase,
            MultiMatchKind::PhrasePrefix => MatchKind::PhrasePrefix,
            MultiMatchKind::BoolPrefix => MatchKind::BoolPrefix,
            _ => MatchKind::Words,
        };
        let (reading, mut clauses) = (Reading { kind, options, is_lenient, ignores_holes }, Vec::new());
        for mut fields in groups {
            // A field that is searched alone is boosted as a whole, and not word by word.
            let boost = if let [(_, boost)] = &mut fields[..] { std::mem::replace(boost, 1.0) } else { 1.0 };
            let found = Words { translator: self, fields: &fields, tie_breaker, reading }.find(literal)?;
            let found =
                found.or_else(|| (options.zero_terms != Default::default()).then(|| without_words(options.zero_terms)));
            clauses.extend(found.map(|clause| clause.at_least(options.minimum_should_match.as_ref()).boosted(boost)));
        }
        Ok(Clause::best_of(clauses, tie_breaker))
    }
}

fn takes_text(field: &Field) -> bool {
    let by_value = field.kind.is_numeric() || matches!(field.kind, FieldKind::Ip | FieldKind::Range(_));
    field.is_searchable() && (has_words(field) || by_value)
}

fn by_analyzer<'a>(targets: &[(Target<'a>, f32)], share_one: bool) -> Vec<Targets<'a>> {
    let analysis = |target: &Target| match target {
        Target::Field(field) if !share_one => {
            let name = field.search_analyzer.as_ref().or(field.analyzer.as_ref()).or(field.normalizer.as_ref());
            (field.kind == FieldKind::Text, name.cloned(), field.shingles, field.split_queries_on_whitespace)
        }
        _ => Default::default(),
    };
    let mut groups: Vec<(_, Targets)> = Vec::new();
    for target in targets {
        let own = analysis(&target.0);
        match groups.iter_mut().find(|(shared, _)| *shared == own) {
            Some((_, group)) => group.push(target.clone()),
            None => groups.push((own, vec![target.clone()])),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}
