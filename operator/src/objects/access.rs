//! Who may do what: the cluster's Secrets, and what its pods may ask of Kubernetes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::credentials::Credentials;
use crate::names::{Key, Names};

/// The authority's key has a Secret to itself, which no pod mounts.
pub fn secrets(names: &Names, credentials: &Credentials) -> [(Key, Value); 3] {
    let Credentials { authority, node, username, password } = credentials;
    let ca = ("ca.crt", &authority.certificate);
    let tls = "kubernetes.io/tls";
    [
        (names.authority_secret(), secret(tls, &[("tls.crt", &authority.certificate), ("tls.key", &authority.key)])),
        (names.tls_secret(), secret(tls, &[("tls.crt", &node.certificate), ("tls.key", &node.key), ca])),
        (
            names.admin_secret(),
            secret("kubernetes.io/basic-auth", &[("username", username), ("password", password), ca]),
        ),
    ]
}

fn secret(secret_type: &str, entries: &[(&str, &String)]) -> Value {
    let data = entries.iter().map(|(name, text)| (name.to_string(), json!(BASE64_STANDARD.encode(text))));
    json!({ "type": secret_type, "data": Map::from_iter(data) })
}

pub fn permissions(names: &Names) -> [(Key, Value); 3] {
    let role = json!({ "rules": [
        {
            "apiGroups": ["coordination.k8s.io"],
            "resources": ["leases"],
            "resourceNames": [names.lease().name],
            "verbs": ["get", "update"],
        },
        // RBAC cannot limit `create` by name.
        { "apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["create"] },
        {
            "apiGroups": ["skerry.dev"],
            "resources": ["searchstates"],
            "verbs": ["get", "list", "create", "update", "delete"],
        },
    ]});
    let binding = json!({
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": names.role().name },
        "subjects": [{ "kind": "ServiceAccount", "name": names.service_account().name, "namespace": names.namespace }],
    });
    [(names.service_account(), json!({})), (names.role(), role), (names.role_binding(), binding)]
}
