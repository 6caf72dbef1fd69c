//! Who may do what: the cluster's Secrets, and what its pods may ask of Kubernetes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::cluster::credentials::{Credentials, PUBLIC_ENTRIES, TLS_ENTRIES};
use crate::cluster::names::{Key, Names};

/// The authority's key has a Secret to itself, which no pod mounts.
pub fn secrets(names: &Names, credentials: &Credentials) -> [(Key, Value); 3] {
    let Credentials { authority, node, public, username, password, .. } = credentials;
    let mut for_pods: Vec<_> =
        TLS_ENTRIES.into_iter().zip([&node.certificate, &node.key, &authority.certificate]).collect();
    let mut trusted = authority.certificate.clone();
    if let Some((own, own_authority)) = public {
        for_pods.extend(PUBLIC_ENTRIES.into_iter().zip([&own.certificate, &own.key].into_iter().chain(own_authority)));
        trusted.extend(own_authority.as_deref());
    }
    let tls = "kubernetes.io/tls";
    let for_clients = [("username", username), ("password", password), ("ca.crt", &trusted)];
    [
        (names.authority_secret(), secret(tls, &[("tls.crt", &authority.certificate), ("tls.key", &authority.key)])),
        (names.tls_secret(), secret(tls, &for_pods)),
        (names.admin_secret(), secret("kubernetes.io/basic-auth", &for_clients)),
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
            "verbs": ["get", "update", "patch"],
        },
        // RBAC cannot limit `create` by name.
        { "apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["create"] },
        {
            "apiGroups": ["skerry.dev"],
            "resources": ["searchstates"],
            "verbs": ["get", "list", "create", "update", "delete"],
        },
        {
            "apiGroups": [""],
            "resources": ["secrets"],
            "resourceNames": [names.hashes_secret().name],
            "verbs": ["get", "list", "watch", "update", "patch"],
        },
    ]});
    let binding = json!({
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": names.role().name },
        "subjects": [{ "kind": "ServiceAccount", "name": names.service_account().name, "namespace": names.namespace }],
    });
    [(names.service_account(), json!({})), (names.role(), role), (names.role_binding(), binding)]
}
