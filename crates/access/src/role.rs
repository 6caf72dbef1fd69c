//! A role, as the REST API takes and shows it.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use skerry_model::ApiError;
use skerry_model::api::Purpose;
use skerry_model::names::wildcard_match;

use crate::invalid;
use crate::privilege::{CLUSTER_NAMES, INDEX_NAMES, Names, Privilege, granted_by};

pub(crate) const SUPERUSER: &str = "superuser";

/// What would grant or withhold something in Elasticsearch, and so is refused unless it is empty.
const UNSUPPORTED: [&str; 7] =
    ["run_as", "applications", "global", "remote_indices", "remote_cluster", "restriction", "transient_metadata"];
const UNSUPPORTED_FOR_INDICES: [&str; 2] = ["query", "field_security"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Role {
    cluster: Vec<String>,
    #[serde(alias = "index")]
    indices: Vec<IndexGrant>,
    metadata: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct IndexGrant {
    #[serde(deserialize_with = "one_or_many")]
    pub names: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub privileges: Vec<String>,
    /// Skerry has no restricted indices.
    #[serde(default)]
    allow_restricted_indices: bool,
}

/// The body of `_has_privileges`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrivilegeQuestion {
    pub(crate) cluster: Vec<String>,
    pub(crate) index: Vec<IndexGrant>,
}

pub(crate) fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(one) => Ok(vec![one]),
        many => Vec::deserialize(many).map_err(serde::de::Error::custom),
    }
}

impl Role {
    pub fn superuser() -> Arc<Self> {
        static ROLE: LazyLock<Arc<Role>> = LazyLock::new(|| {
            let (names, all) = (vec!["*".to_owned()], vec!["all".to_owned()]);
            let indices = vec![IndexGrant { names, privileges: all.clone(), allow_restricted_indices: true }];
            let metadata = Map::from_iter([("_reserved".to_owned(), true.into())]);
            Arc::new(Role { cluster: all, indices, metadata, description: None })
        });
        ROLE.clone()
    }

    pub fn parse(mut json: Value) -> Result<Self, ApiError> {
        remove_unsupported(&mut json, &UNSUPPORTED)?;
        for key in ["indices", "index"] {
            for grant in json.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten() {
                remove_unsupported(grant, &UNSUPPORTED_FOR_INDICES)?;
            }
        }
        let role = Self::deserialize(json).map_err(|error| invalid(format!("failed to parse role: {error}")))?;
        role.cluster.iter().try_for_each(|name| known(CLUSTER_NAMES, "cluster", name).map(drop))?;
        for grant in &role.indices {
            if grant.names.is_empty() || grant.privileges.is_empty() {
                return Err(invalid("each of a role's [indices] needs [names] and [privileges]"));
            }
            if let Some(name) =
                grant.names.iter().find(|name| name.starts_with(['/', '-']) || name.contains(['?', ',']))
            {
                return Err(invalid(format!("[{name}] in a role must be one name, in which only [*] is special")));
            }
            grant.privileges.iter().try_for_each(|name| known(INDEX_NAMES, "index", name).map(drop))?;
        }
        Ok(role)
    }

    pub fn to_json(&self) -> Value {
        let mut json = json!(self);
        (json["applications"], json["run_as"]) = (json!([]), json!([]));
        json["transient_metadata"] = json!({"enabled": true});
        json
    }

    pub fn grants(&self, privilege: Privilege) -> bool {
        includes(CLUSTER_NAMES, &self.cluster, &privilege)
    }

    /// If `name` is itself a pattern, this says whether one of the role's patterns covers all of it.
    pub fn grants_on(&self, name: &str, purpose: Purpose) -> bool {
        self.indices.iter().any(|grant| {
            grant.names.iter().any(|pattern| wildcard_match(pattern, name))
                && includes(INDEX_NAMES, &grant.privileges, &purpose)
        })
    }
}

fn includes<T: PartialEq>(names: Names<T>, held: &[String], wanted: &T) -> bool {
    held.iter().any(|name| granted_by(names, name).is_some_and(|granted| granted.contains(wanted)))
}

pub(crate) fn known<T>(names: Names<T>, scope: &str, name: &str) -> Result<&'static [T], ApiError> {
    granted_by(names, name).ok_or_else(|| {
        let names: Vec<_> = names.iter().map(|(name, _)| *name).collect();
        invalid(format!("unknown {scope} privilege [{name}]: Skerry has [{}]", names.join(",")))
    })
}

fn remove_unsupported(json: &mut Value, keys: &[&str]) -> Result<(), ApiError> {
    for key in keys {
        let value = json.as_object_mut().and_then(|object| object.shift_remove(*key)).unwrap_or_default();
        // What `GET` adds may be sent back.
        if !(value.is_null() || value == json!([]) || *key == "transient_metadata") {
            return Err(invalid(format!("Skerry does not support [{key}] in a role")));
        }
    }
    Ok(())
}
