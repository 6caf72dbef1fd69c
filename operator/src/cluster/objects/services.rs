//! The Service for clients, and the headless one that gives each pod a DNS name.

use serde_json::{Value, json};

use crate::cluster::names::{CLUSTER_LABEL, GRPC_PORT, HTTP_PORT, Key, Names, SERVING_LABEL};

pub fn services(names: &Names) -> [(Key, Value); 2] {
    let ports = json!([
        { "name": "https", "port": HTTP_PORT, "targetPort": HTTP_PORT },
        { "name": "grpc", "port": GRPC_PORT, "targetPort": GRPC_PORT, "appProtocol": "tls" },
    ]);
    let clients = json!({ "spec": {
        "selector": { CLUSTER_LABEL: names.cluster, SERVING_LABEL: "true" },
        "ports": ports,
    }});
    let headless = json!({ "spec": {
        "clusterIP": "None",
        "publishNotReadyAddresses": true,
        "selector": { CLUSTER_LABEL: names.cluster },
        "ports": ports,
    }});
    [(names.service(), clients), (names.headless_service(), headless)]
}
