//! API keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use skerry_cluster::state::{ClusterState, Replacing, ResourceKind};
use skerry_model::ApiError;
use skerry_model::api::DEFAULT_ADMIN_TIMEOUT as TIMEOUT;
use skerry_model::names::wildcard_match;
use skerry_model::units::parse_duration;

use crate::role::{Role, one_or_many};
use crate::secret::{quick_hash, random_text};
use crate::{Accounts, Caller, Privilege, invalid, now_ms};

/// Each has a record in the cluster's state, and all their hashes must fit in one Secret.
const MAX_KEYS: usize = 5000;
const MAX_NAME_BYTES: usize = 1024;
/// How long a key is still listed once it no longer works.
const RETENTION_MS: i64 = 7 * 24 * 60 * 60 * 1000;

/// Times are in milliseconds since 1970.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ApiKey {
    pub name: String,
    pub username: String,
    /// Whether the owner is the reserved user, who may later have the name that another has now.
    pub is_admins: bool,
    pub creation: i64,
    pub expiration: Option<i64>,
    pub invalidation: Option<i64>,
    pub metadata: Map<String, Value>,
    pub role_descriptors: BTreeMap<String, Role>,
}

impl ApiKey {
    pub fn works_at(&self, now_ms: i64) -> bool {
        self.invalidation.is_none() && self.expiration.is_none_or(|expiration| now_ms < expiration)
    }

    fn to_json(&self, id: &str) -> Value {
        let roles: Map<_, _> =
            self.role_descriptors.iter().map(|(name, role)| (name.clone(), role.to_json())).collect();
        without_nulls(json!({
            "id": id, "name": self.name, "type": "rest", "creation": self.creation, "expiration": self.expiration,
            "invalidated": self.invalidation.is_some(), "invalidation": self.invalidation, "username": self.username,
            "realm": if self.is_admins { "reserved" } else { "native" }, "metadata": self.metadata, "role_descriptors": roles,
        }))
    }
}

fn without_nulls(mut json: Value) -> Value {
    json.as_object_mut().into_iter().for_each(|object| object.retain(|_, value| !value.is_null()));
    json
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    name: String,
    expiration: Option<String>,
    #[serde(default)]
    role_descriptors: Map<String, Value>,
    #[serde(default)]
    metadata: Map<String, Value>,
}

/// Selects the keys that meet all of its conditions.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeyFilter {
    #[serde(alias = "id", deserialize_with = "one_or_many")]
    pub ids: Vec<String>,
    /// It may have a `*`.
    pub name: Option<String>,
    pub username: Option<String>,
    /// Only the caller's own.
    pub owner: bool,
    pub active_only: bool,
}

impl Accounts {
    /// The answer is the only place where the key's secret ever appears.
    pub async fn create_key(&self, caller: &Caller, new: NewKey) -> Result<Value, ApiError> {
        if caller.key.is_some() {
            return Err(caller.refusal("an API key cannot create another"));
        }
        if new.name.is_empty() || new.name.len() > MAX_NAME_BYTES {
            return Err(invalid(format!("an API key's [name] must have 1 to {MAX_NAME_BYTES} bytes")));
        }
        let creation = now_ms();
        let lifetime = new.expiration.map(|text| parse_duration("expiration", &text)).transpose()?;
        let roles = new.role_descriptors.into_iter().map(|(name, role)| Ok((name, Role::parse(role)?)));
        let key = ApiKey {
            name: new.name,
            username: caller.name.clone(),
            is_admins: self.is_admin(&caller.name),
            creation,
            expiration: lifetime.map(|it| creation.saturating_add(it.as_millis().try_into().unwrap_or(i64::MAX))),
            invalidation: None,
            metadata: new.metadata,
            role_descriptors: roles.collect::<Result<_, ApiError>>()?,
        };
        let state = self.node.current_state().await?;
        self.make_room(&state, creation).await?;
        let secret = random_text(16)?;
        let id = self.vault.add(quick_hash(&secret), &state).await?;
        self.node.put_resource(ResourceKind::ApiKey, &id, json!(key), Replacing::Nothing, TIMEOUT).await?;
        let encoded = BASE64_STANDARD.encode(format!("{id}:{secret}"));
        Ok(without_nulls(
            json!({"id": id, "name": key.name, "expiration": key.expiration, "api_key": secret, "encoded": encoded}),
        ))
    }

    /// Forgets the keys that stopped working long ago, or all that have stopped if there is no other room.
    async fn make_room(&self, state: &ClusterState, now_ms: i64) -> Result<(), ApiError> {
        let is_full = state.resources(ResourceKind::ApiKey).count() >= MAX_KEYS;
        let horizon = if is_full { now_ms } else { now_ms - RETENTION_MS };
        let has_ended = |key: &ApiKey| key.invalidation.or(key.expiration).is_some_and(|end| end <= horizon);
        let ended: Vec<_> =
            self.keys.all(state).filter(|(_, key)| has_ended(key)).map(|(id, _)| id.to_owned()).collect();
        match ended.is_empty() {
            true if is_full => Err(invalid(format!("the cluster has {MAX_KEYS} API keys already: invalidate some"))),
            true => Ok(()),
            false => self.node.delete_resources(ResourceKind::ApiKey, ended, TIMEOUT).await.map(drop),
        }
    }

    pub async fn keys(&self, caller: &Caller, filter: KeyFilter) -> Result<Value, ApiError> {
        let sees_all = caller.may(Privilege::AllKeys) || caller.may(Privilege::ReadSecurity);
        let keys = self.select_keys(caller, sees_all, &filter).await?;
        Ok(json!({"api_keys": keys.iter().map(|(id, key)| key.to_json(id)).collect::<Value>()}))
    }

    pub async fn invalidate_keys(&self, caller: &Caller, filter: KeyFilter) -> Result<Value, ApiError> {
        if filter.ids.is_empty() && filter.name.is_none() && filter.username.is_none() && !filter.owner {
            return Err(invalid("one of [ids], [name], [username] and [owner] must say which API keys to invalidate"));
        }
        let (mut invalidated, mut previously) = (Vec::new(), Vec::new());
        for (id, key) in self.select_keys(caller, caller.may(Privilege::AllKeys), &filter).await? {
            if key.invalidation.is_some() {
                previously.push(id);
                continue;
            }
            let body = json!(ApiKey { invalidation: Some(now_ms()), ..ApiKey::clone(&key) });
            self.node.put_resource(ResourceKind::ApiKey, &id, body, Replacing::Anything, TIMEOUT).await?;
            invalidated.push(id);
        }
        Ok(
            json!({"invalidated_api_keys": invalidated, "previously_invalidated_api_keys": previously, "error_count": 0}),
        )
    }

    /// Unless `reaches_all`, a user reaches their own keys, and a key only itself.
    async fn select_keys(
        &self,
        caller: &Caller,
        reaches_all: bool,
        filter: &KeyFilter,
    ) -> Result<Vec<(String, Arc<ApiKey>)>, ApiError> {
        if !reaches_all {
            caller.require(Privilege::OwnKeys)?;
        }
        let (state, now_ms) = (self.node.current_state().await?, now_ms());
        let is_selected = |(id, key): &(&str, Arc<ApiKey>)| {
            let is_own = key.username == caller.name;
            (reaches_all || is_own && caller.key.as_ref().is_none_or(|(own, _)| own == id))
                && (is_own || !filter.owner)
                && (filter.ids.is_empty() || filter.ids.iter().any(|wanted| wanted == id))
                && filter.name.as_ref().is_none_or(|pattern| wildcard_match(pattern, &key.name))
                && filter.username.as_ref().is_none_or(|username| *username == key.username)
                && (key.works_at(now_ms) || !filter.active_only)
        };
        Ok(self.keys.all(&state).filter(is_selected).map(|(id, key)| (id.to_owned(), key)).collect())
    }
}
