//! Keeping users and roles. The endpoint's rule has admitted the caller, unless a function takes one.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use skerry_cluster::state::{Replacing, ResourceKind};
use skerry_model::api::DEFAULT_ADMIN_TIMEOUT as TIMEOUT;
use skerry_model::{ApiError, ErrorKind};

use crate::role::{Role, SUPERUSER};
use crate::secret::Password;
use crate::{Accounts, Caller, KeyFilter, Privilege, invalid};

const MAX_NAME_LENGTH: usize = 507;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct User {
    pub profile: Profile,
    /// The id of a hash in the vault.
    pub password: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub roles: Vec<String>,
    pub full_name: Option<String>,
    pub email: Option<String>,
    pub metadata: Map<String, Value>,
    pub enabled: bool,
}

impl Default for Profile {
    fn default() -> Self {
        Self { roles: Vec::new(), full_name: None, email: None, metadata: Map::new(), enabled: true }
    }
}

impl Profile {
    pub fn to_json(&self, name: &str) -> Value {
        let Self { roles, full_name, email, metadata, enabled } = self;
        json!({
            "username": name, "roles": roles, "full_name": full_name, "email": email, "metadata": metadata, "enabled": enabled,
        })
    }
}

/// The body of a request that puts a user or changes a password.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserChange {
    username: Option<String>,
    password: Option<Password>,
    roles: Option<Vec<String>>,
    full_name: Option<String>,
    email: Option<String>,
    metadata: Option<Map<String, Value>>,
    enabled: Option<bool>,
}

fn check_name(what: &str, name: &str) -> Result<(), ApiError> {
    let is_allowed = |byte: u8| (byte.is_ascii_graphic() || byte == b' ') && !b",:*".contains(&byte);
    if (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.bytes().all(is_allowed) && name.trim() == name {
        return Ok(());
    }
    Err(invalid(format!(
        "a {what}'s name must have 1 to {MAX_NAME_LENGTH} printable ASCII characters, none of [,:*], and no space at an end"
    )))
}

/// Those that return a `bool` say whether they created something, or found something to delete.
impl Accounts {
    pub async fn put_role(&self, name: &str, definition: Value) -> Result<bool, ApiError> {
        check_changeable_role(name)?;
        let body = json!(Role::parse(definition)?);
        let is_new = self.node.current_state().await?.resource(ResourceKind::Role, name).is_none();
        self.node.put_resource(ResourceKind::Role, name, body, Replacing::Anything, TIMEOUT).await.map(|_| is_new)
    }

    /// No name means all.
    pub async fn roles(&self, names: &[String]) -> Result<Map<String, Value>, ApiError> {
        let state = self.node.current_state().await?;
        let all = self.roles.all(&state).chain([(SUPERUSER, Role::superuser())]);
        Ok(only(names, all.map(|(name, role)| (name.to_owned(), role.to_json()))))
    }

    pub async fn delete_role(&self, name: &str) -> Result<bool, ApiError> {
        check_changeable_role(name)?;
        self.delete(ResourceKind::Role, name).await
    }

    pub async fn put_user(&self, name: &str, change: UserChange) -> Result<bool, ApiError> {
        let UserChange { username, password, roles, full_name, email, metadata, enabled } = change;
        if username.is_some_and(|username| username != name) {
            return Err(invalid("[username] in the body differs from that in the path"));
        }
        let roles = roles.ok_or_else(|| invalid("[roles] is missing"))?;
        let (metadata, enabled) = (metadata.unwrap_or_default(), enabled.unwrap_or(true));
        self.change_user(name, password, |_| Ok(Profile { roles, full_name, email, metadata, enabled })).await
    }

    /// Users may change their own, though not with a key.
    pub async fn change_password(&self, caller: &Caller, name: &str, change: UserChange) -> Result<(), ApiError> {
        if caller.name != name || caller.key.is_some() {
            caller.require(Privilege::ManageSecurity)?;
        }
        let UserChange { password: Some(password), roles: None, enabled: None, .. } = change else {
            return Err(invalid("the body must have [password] and nothing else"));
        };
        self.change_user(name, Some(password), |profile| profile.ok_or_else(|| no_user(name))).await.map(drop)
    }

    pub async fn set_enabled(&self, name: &str, enabled: bool) -> Result<(), ApiError> {
        let change = |profile: Option<Profile>| Ok(Profile { enabled, ..profile.ok_or_else(|| no_user(name))? });
        self.change_user(name, None, change).await.map(drop)
    }

    pub async fn users(&self, names: &[String]) -> Result<Map<String, Value>, ApiError> {
        let (state, admin) = (self.node.current_state().await?, self.admin());
        let all = self.users.all(&state).chain([(admin.name(), admin.user.clone())]);
        Ok(only(names, all.map(|(name, user)| (name.to_owned(), user.profile.to_json(name)))))
    }

    /// The user's keys go first, so that a later user of the same name does not bring them back to life.
    pub async fn delete_user(&self, name: &str) -> Result<bool, ApiError> {
        self.check_changeable_user(name)?;
        self.invalidate_keys(&self.admin(), KeyFilter { username: Some(name.to_owned()), ..KeyFilter::default() })
            .await?;
        self.delete(ResourceKind::User, name).await
    }

    /// Giving the password that the user already has changes nothing.
    async fn change_user(
        &self,
        name: &str,
        password: Option<Password>,
        change: impl FnOnce(Option<Profile>) -> Result<Profile, ApiError>,
    ) -> Result<bool, ApiError> {
        self.check_changeable_user(name)?;
        let state = self.node.current_state().await?;
        let old = self.users.get(&state, name);
        let profile = change(old.as_ref().map(|user| user.profile.clone()))?;
        let password = match (password, &old) {
            (None, None) => return Err(invalid("[password] must be given for a new user")),
            (None, Some(old)) => old.password.clone(),
            (Some(new), Some(old)) if self.passwords.verify(&new.0, self.vault.held(&old.password)).await? => {
                old.password.clone()
            }
            (Some(new), _) => self.vault.add(self.passwords.hash(&new.0).await?, &state).await?,
        };
        let version = state.resource(ResourceKind::User, name).map(|resource| resource.id);
        let replacing = version.map_or(Replacing::Nothing, Replacing::Version);
        self.node.put_resource(ResourceKind::User, name, json!(User { profile, password }), replacing, TIMEOUT).await?;
        Ok(version.is_none())
    }

    async fn delete(&self, kind: ResourceKind, name: &str) -> Result<bool, ApiError> {
        let exists = self.node.current_state().await?.resource(kind, name).is_some();
        self.node.delete_resources(kind, vec![name.to_owned()], TIMEOUT).await.map(|_| exists)
    }

    fn check_changeable_user(&self, name: &str) -> Result<(), ApiError> {
        if self.is_admin(name) {
            return Err(invalid(format!("user [{name}] is reserved: change it in the files of --credentials-dir")));
        }
        check_name("user", name)
    }
}

fn check_changeable_role(name: &str) -> Result<(), ApiError> {
    if name == SUPERUSER {
        return Err(invalid(format!("role [{name}] is reserved and cannot be changed")));
    }
    check_name("role", name)
}

fn only(names: &[String], all: impl Iterator<Item = (String, Value)>) -> Map<String, Value> {
    all.filter(|(name, _)| names.is_empty() || names.contains(name)).collect()
}

fn no_user(name: &str) -> ApiError {
    ErrorKind::ResourceNotFound.because(format!("user [{name}] does not exist"))
}
