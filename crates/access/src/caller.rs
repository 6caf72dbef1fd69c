//! Who a request is from, and what they may do.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use skerry_model::api::Purpose;
use skerry_model::{ApiError, ErrorKind};
use skerry_node::{Node, Permit};

use crate::keys::ApiKey;
use crate::privilege::{CLUSTER_NAMES, INDEX_NAMES, Privilege, granted_by, granting};
use crate::role::{PrivilegeQuestion, Role, SUPERUSER, known};
use crate::users::{Profile, User};

/// What an endpoint asks of its caller. Whatever the rule, each name that the request resolves is checked too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// It tells nothing of any index. For what concerns another user, [`Accounts`](crate::Accounts) asks more.
    Anyone,
    /// It reaches only what it resolves.
    Indices,
    Cluster(Privilege),
    /// It can name any index, so it also needs `monitor` on `*`.
    Everywhere(Privilege),
}

#[derive(Debug)]
pub struct Caller {
    pub(crate) name: String,
    pub(crate) user: Arc<User>,
    roles: Vec<Arc<Role>>,
    /// The id and record of the key that stands in for the user.
    pub(crate) key: Option<(String, Arc<ApiKey>)>,
    is_unlimited: bool,
}

impl Caller {
    pub(crate) fn new(name: &str, user: Arc<User>, roles: Vec<Arc<Role>>, key: Option<(String, Arc<ApiKey>)>) -> Self {
        let mut caller = Self { name: name.to_owned(), user, roles, key, is_unlimited: false };
        caller.is_unlimited = caller.may(Privilege::Manage)
            && granted_by(INDEX_NAMES, "all").into_iter().flatten().all(|purpose| caller.may_on("*", *purpose));
        caller
    }

    /// A user who has no record, and may do anything.
    pub(crate) fn reserved(name: &str, key: Option<(String, Arc<ApiKey>)>) -> Self {
        let metadata = Map::from_iter([("_reserved".to_owned(), true.into())]);
        let profile = Profile { roles: vec![SUPERUSER.to_owned()], metadata, ..Profile::default() };
        Self::new(name, Arc::new(User { profile, password: String::new() }), vec![Role::superuser()], key)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The handle on the node with which to serve a request under this rule.
    pub fn admit(self: &Arc<Self>, rule: Rule, node: &Node) -> Result<Node, ApiError> {
        self.satisfies(rule)?;
        Ok(if self.is_unlimited { node.clone() } else { node.restricted(self.clone()) })
    }

    pub(crate) fn satisfies(&self, rule: Rule) -> Result<(), ApiError> {
        match rule {
            Rule::Anyone | Rule::Indices => Ok(()),
            Rule::Cluster(privilege) => self.require(privilege),
            Rule::Everywhere(privilege) => self.require(privilege).and_then(|()| self.check("*", Purpose::Monitor)),
        }
    }

    pub(crate) fn require(&self, privilege: Privilege) -> Result<(), ApiError> {
        if self.may(privilege) {
            return Ok(());
        }
        let names = granting(CLUSTER_NAMES, &privilege);
        Err(self.refusal(&format!("this action is granted by the cluster privileges [{names}]")))
    }

    pub(crate) fn may(&self, privilege: Privilege) -> bool {
        self.holds(|role| role.grants(privilege))
    }

    fn may_on(&self, name: &str, purpose: Purpose) -> bool {
        self.holds(|role| role.grants_on(name, purpose))
    }

    /// A key has what both its own roles, if it has any, and its owner's present roles grant.
    fn holds(&self, grants: impl Fn(&Role) -> bool) -> bool {
        let limits = self.key.as_ref().map(|(_, key)| &key.role_descriptors).filter(|limits| !limits.is_empty());
        self.roles.iter().any(|role| grants(role)) && limits.is_none_or(|limits| limits.values().any(grants))
    }

    pub(crate) fn refusal(&self, remedy: &str) -> ApiError {
        let key = self.key.as_ref().map(|(id, _)| format!("API key id [{id}] of ")).unwrap_or_default();
        let (name, roles) = (&self.name, self.user.profile.roles.join(","));
        ErrorKind::Forbidden
            .because(format!("action is unauthorized for {key}user [{name}] with roles [{roles}], {remedy}"))
    }

    /// The answer to `_authenticate`.
    pub fn describe(&self) -> Value {
        let mut json = self.user.profile.to_json(&self.name);
        let realm = match &self.key {
            Some(_) => "_es_api_key",
            None if self.user.password.is_empty() => "reserved",
            None => "native",
        };
        json["authentication_realm"] = json!({"name": realm, "type": realm});
        json["lookup_realm"] = json["authentication_realm"].clone();
        json["authentication_type"] = if self.key.is_some() { "api_key" } else { "realm" }.into();
        if let Some((id, key)) = &self.key {
            (json["roles"], json["api_key"]) = (json!([]), json!({"id": id, "name": key.name}));
        }
        json
    }

    /// The answer to `_has_privileges`.
    pub fn has_privileges(&self, question: &PrivilegeQuestion) -> Result<Value, ApiError> {
        let mut json =
            json!({"username": self.name, "has_all_requested": true, "cluster": {}, "index": {}, "application": {}});
        let mut has_all = true;
        for name in &question.cluster {
            let has = known(CLUSTER_NAMES, "cluster", name)?.iter().all(|privilege| self.may(*privilege));
            (json["cluster"][name], has_all) = (has.into(), has_all && has);
        }
        for grant in &question.index {
            for (index, name) in
                grant.names.iter().flat_map(|index| grant.privileges.iter().map(move |name| (index, name)))
            {
                let has = known(INDEX_NAMES, "index", name)?.iter().all(|purpose| self.may_on(index, *purpose));
                (json["index"][index][name], has_all) = (has.into(), has_all && has);
            }
        }
        json["has_all_requested"] = has_all.into();
        Ok(json)
    }
}

impl Permit for Caller {
    fn check(&self, name: &str, purpose: Purpose) -> Result<(), ApiError> {
        if self.may_on(name, purpose) {
            return Ok(());
        }
        let names = granting(INDEX_NAMES, &purpose);
        Err(self.refusal(&format!("on indices [{name}], this action is granted by the index privileges [{names}]")))
    }

    fn identity(&self) -> String {
        // No user's name has a colon.
        self.key.as_ref().map_or_else(|| self.name.clone(), |(id, _)| format!("key:{id}"))
    }
}
