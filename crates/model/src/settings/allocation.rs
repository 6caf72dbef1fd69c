//! Settings that say on which nodes copies may be.

use std::collections::BTreeMap;

use super::{MAX_INTEGER, invalid, parse_integer};
use crate::ApiError;
use crate::names::wildcard_match;

/// What a filter can ask of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeAttribute {
    Name,
    Id,
    Host,
    Ip,
    Tier,
    Zone,
}

/// The `routing.allocation.*` settings of an index, or of the whole cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AllocationRules {
    require: Patterns,
    include: Patterns,
    exclude: Patterns,
    /// The first of these tiers that has a node takes the copies. With none, any tier does.
    pub tier_preference: Vec<String>,
    pub total_shards_per_node: Option<u32>,
}

type Patterns = BTreeMap<NodeAttribute, Vec<String>>;

impl AllocationRules {
    /// `rule` is what follows `routing.allocation.` in the setting's `name`.
    pub fn set(&mut self, rule: &str, name: &str, text: &str) -> Result<(), ApiError> {
        let values = text.split(',').map(str::trim).filter(|value| !value.is_empty());
        let (patterns, attribute) = match rule.split_once('.').unwrap_or((rule, "")) {
            ("total_shards_per_node", "") => {
                let limit = (text != "-1").then(|| parse_integer(name, text, 0..=MAX_INTEGER)).transpose()?;
                self.total_shards_per_node = limit.filter(|&limit| limit > 0);
                return Ok(());
            }
            ("include", "_tier_preference") => {
                self.tier_preference = values.map(|tier| plain_tier(tier).to_owned()).collect();
                return Ok(());
            }
            ("require", attribute) => (&mut self.require, attribute),
            ("include", attribute) => (&mut self.include, attribute),
            ("exclude", attribute) => (&mut self.exclude, attribute),
            _ => return Err(invalid(format!("unknown setting [{name}]: Skerry does not support it"))),
        };
        let attribute = NodeAttribute::parse(attribute).ok_or_else(|| {
            invalid(format!("unknown setting [{name}]: a node has only _name, _id, _host, _ip, _tier and zone"))
        })?;
        let plain = |value| if attribute == NodeAttribute::Tier { plain_tier(value) } else { value };
        patterns.insert(attribute, values.map(|value| plain(value).to_owned()).collect());
        patterns.retain(|_, values| !values.is_empty());
        Ok(())
    }

    /// Whether the filters let a node with these attributes hold a copy.
    pub fn admit(&self, attribute_of: impl Fn(NodeAttribute) -> Option<String>) -> bool {
        let hits = |patterns: &Patterns| -> Vec<bool> {
            let each = patterns.iter().flat_map(|(&attribute, values)| values.iter().map(move |one| (attribute, one)));
            each.map(|(attribute, one)| attribute_of(attribute).is_some_and(|has| wildcard_match(one, &has))).collect()
        };
        !hits(&self.require).contains(&false)
            && (self.include.is_empty() || hits(&self.include).contains(&true))
            && !hits(&self.exclude).contains(&true)
    }
}

/// Elasticsearch's `data_hot` is the tier `hot`.
pub fn plain_tier(tier: &str) -> &str {
    tier.strip_prefix("data_").unwrap_or(tier)
}

impl NodeAttribute {
    fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "_name" => Self::Name,
            "_id" => Self::Id,
            "_host" | "k8s_node_name" => Self::Host,
            "_ip" | "_host_ip" | "_publish_ip" => Self::Ip,
            "_tier" | "tier" => Self::Tier,
            "zone" => Self::Zone,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_must_match_all_that_is_required_one_that_is_included_and_none_that_is_excluded() {
        let node = |attribute| match attribute {
            NodeAttribute::Name => Some("demo-1".to_owned()),
            NodeAttribute::Tier => Some("hot".to_owned()),
            _ => None,
        };
        for (settings, is_admitted) in [
            (&[("require._name", "demo-*"), ("require._tier", "data_hot")][..], true),
            (&[("require._name", "demo-*"), ("require.zone", "a")], false),
            (&[("include._name", "other"), ("include._tier", "warm, hot")], true),
            (&[("include._name", "other")], false),
            (&[("include._name", "")], true),
            (&[("include._name", "demo-1"), ("exclude._tier", "hot")], false),
        ] {
            let mut rules = AllocationRules::default();
            settings.iter().for_each(|(rule, text)| rules.set(rule, rule, text).unwrap());
            assert_eq!(rules.admit(node), is_admitted, "{settings:?}");
        }
    }
}
