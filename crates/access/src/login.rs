//! From a request's headers to its caller.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, Method, Uri, header};
use quick_cache::sync::Cache;
use serde::de::DeserializeOwned;
use skerry_cluster::state::{ClusterState, ResourceId, ResourceKind};
use skerry_model::{ApiError, ErrorKind};
use skerry_node::Node;
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use crate::keys::ApiKey;
use crate::role::{Role, SUPERUSER};
use crate::secret::{Passwords, quick_hash};
use crate::users::User;
use crate::{Caller, Vault, browser, invalid, now_ms};

const PARSED_RECORDS: usize = 4096;

#[derive(Clone)]
pub struct Access(Mode);

#[derive(Clone)]
enum Mode {
    /// Open to local programs, but not to pages in a local browser.
    Open(Arc<Caller>),
    Guarded(Arc<Accounts>),
}

/// The user whose password the node is given in a file. It works whatever state the cluster is in.
pub struct Admin {
    caller: Arc<Caller>,
    password_hash: String,
}

impl Admin {
    pub fn new(username: &str, password: &str) -> Self {
        Self { caller: Arc::new(Caller::reserved(username, None)), password_hash: quick_hash(password) }
    }
}

/// The users, keys and roles of a node that has credentials.
pub struct Accounts {
    pub(crate) node: Node,
    pub(crate) vault: Vault,
    pub(crate) passwords: Passwords,
    admin: watch::Receiver<Admin>,
    pub(crate) users: Records<User>,
    pub(crate) roles: Records<Role>,
    pub(crate) keys: Records<ApiKey>,
}

/// Reads the resources of one kind, each version once.
pub(crate) struct Records<T> {
    kind: ResourceKind,
    parsed: Cache<ResourceId, Arc<T>>,
}

impl<T: DeserializeOwned> Records<T> {
    fn new(kind: ResourceKind) -> Self {
        Self { kind, parsed: Cache::new(PARSED_RECORDS) }
    }

    /// A record that cannot be read grants nothing.
    pub fn get(&self, state: &ClusterState, name: &str) -> Option<Arc<T>> {
        let resource = state.resource(self.kind, name)?;
        self.parsed.get_or_insert_with(&resource.id, || T::deserialize(&resource.body).map(Arc::new)).ok()
    }

    pub fn all<'a>(&'a self, state: &'a ClusterState) -> impl Iterator<Item = (&'a str, Arc<T>)> {
        state.resources(self.kind).filter_map(|(name, _)| Some((name, self.get(state, name)?)))
    }
}

impl Access {
    /// For a node on loopback that has no credentials.
    pub fn open() -> Self {
        Self(Mode::Open(Arc::new(Caller::reserved("_anonymous", None))))
    }

    pub fn guarded(node: Node, admin: watch::Receiver<Admin>, vault: Vault) -> Self {
        let accounts = Arc::new(Accounts {
            node,
            vault,
            passwords: Passwords::default(),
            admin,
            users: Records::new(ResourceKind::User),
            roles: Records::new(ResourceKind::Role),
            keys: Records::new(ResourceKind::ApiKey),
        });
        let followed = accounts.clone();
        tokio::spawn(async move { followed.vault.follow(followed.node.watch_state()).await });
        Self(Mode::Guarded(accounts))
    }

    pub async fn authenticate(&self, method: &Method, uri: &Uri, headers: &HeaderMap) -> Result<Arc<Caller>, ApiError> {
        browser::check_not_from_another_site(method, headers)?;
        match &self.0 {
            Mode::Open(anyone) => browser::check_not_from_a_web_page(uri, headers).map(|()| anyone.clone()),
            Mode::Guarded(accounts) => match offered(headers)? {
                Offered::Password { user, password } => accounts.log_in(&user, &password).await,
                Offered::Key { id, secret } => accounts.use_key(id, &secret).await,
            },
        }
    }

    /// A node that checks nobody refuses to keep users, lest someone think that they protect it.
    pub fn accounts(&self) -> Result<&Accounts, ApiError> {
        match &self.0 {
            Mode::Open(_) => {
                Err(invalid("this node is open: start it with --credentials-dir to use users, roles and keys"))
            }
            Mode::Guarded(accounts) => Ok(accounts),
        }
    }
}

enum Offered {
    Password { user: String, password: String },
    Key { id: String, secret: String },
}

fn offered(headers: &HeaderMap) -> Result<Offered, ApiError> {
    let refuse = |reason| ErrorKind::Unauthenticated.because(reason);
    if headers.contains_key("es-security-runas-user") {
        return Err(invalid("Skerry does not support running as another user"));
    }
    let header = headers.get(header::AUTHORIZATION).ok_or_else(|| refuse("missing authentication credentials"))?;
    let read = || {
        let (scheme, encoded) = header.to_str().ok()?.split_once(' ')?;
        let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded.trim_ascii()).ok()?).ok()?;
        let (name, secret) = decoded.split_once(':').map(|(name, secret)| (name.to_owned(), secret.to_owned()))?;
        match scheme {
            _ if scheme.eq_ignore_ascii_case("basic") => Some(Offered::Password { user: name, password: secret }),
            _ if scheme.eq_ignore_ascii_case("apikey") => Some(Offered::Key { id: name, secret }),
            _ => None,
        }
    };
    read().ok_or_else(|| refuse("the Authorization header must use Basic or ApiKey authentication"))
}

fn is_hash_of(secret: &str, hash: &str) -> bool {
    quick_hash(secret).as_bytes().ct_eq(hash.as_bytes()).into()
}

impl Accounts {
    pub(crate) fn is_admin(&self, name: &str) -> bool {
        self.admin.borrow().caller.name == name
    }

    pub(crate) fn admin(&self) -> Arc<Caller> {
        self.admin.borrow().caller.clone()
    }

    async fn log_in(&self, name: &str, password: &str) -> Result<Arc<Caller>, ApiError> {
        let wrong = || ErrorKind::Unauthenticated.because("unable to authenticate: wrong username or password");
        if self.is_admin(name) {
            if is_hash_of(password, &self.admin.borrow().password_hash) {
                return Ok(self.admin());
            }
            // A wrong guess takes as long as one at any other password.
            return self.passwords.verify(password, None).await.and(Err(wrong()));
        }
        let state = self.node.state_for_reading(|state| state.resource(ResourceKind::User, name).is_some()).await?;
        let hash = match self.users.get(&state, name) {
            Some(user) => Some(self.vault.hash(&user.password).await?),
            None => None,
        };
        let is_right = self.passwords.verify(password, hash).await?;
        self.caller(&state, name, None).filter(|_| is_right).ok_or_else(wrong)
    }

    async fn use_key(&self, id: String, secret: &str) -> Result<Arc<Caller>, ApiError> {
        let wrong = || {
            ErrorKind::Unauthenticated.because("unable to authenticate: the API key is wrong, expired or invalidated")
        };
        let state = self.node.state_for_reading(|state| state.resource(ResourceKind::ApiKey, &id).is_some()).await?;
        let key = self.keys.get(&state, &id).filter(|key| key.works_at(now_ms())).ok_or_else(wrong)?;
        if !is_hash_of(secret, &self.vault.hash(&id).await?) {
            return Err(wrong());
        }
        self.caller(&state, &key.username.clone(), Some((id, key))).ok_or_else(wrong)
    }

    /// None if the user is gone or disabled.
    fn caller(&self, state: &ClusterState, name: &str, key: Option<(String, Arc<ApiKey>)>) -> Option<Arc<Caller>> {
        if key.as_ref().is_some_and(|(_, key)| key.is_admins) {
            return self.is_admin(name).then(|| Arc::new(Caller::reserved(name, key)));
        }
        let user = self.users.get(state, name).filter(|user| user.profile.enabled)?;
        let roles = user.profile.roles.iter().filter_map(|role| self.role(state, role)).collect();
        Some(Arc::new(Caller::new(name, user, roles, key)))
    }

    pub(crate) fn role(&self, state: &ClusterState, name: &str) -> Option<Arc<Role>> {
        if name == SUPERUSER { Some(Role::superuser()) } else { self.roles.get(state, name) }
    }
}
