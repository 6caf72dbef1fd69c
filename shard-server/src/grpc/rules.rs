//! What each call asks of its caller. One that is not here is denied.

use skerry_access::Privilege::{Lifecycles, Pipelines, ReadLifecycles, ReadPipelines};
use skerry_access::Privilege::{Manage, Monitor, Templates};
use skerry_access::Rule::{self, Anyone, Cluster, Everywhere, Indices};

const ADMIN: &str = "skerry.v1.Admin";
const INGEST: &str = "skerry.v1.Ingest";

const RULES: &[(&str, &[&str], Rule)] = &[
    ("skerry.v1.Documents", &["Write", "Bulk", "StreamBulk", "Get", "MultiGet"], Indices),
    ("skerry.v1.Search", &["Search", "Count", "Scan", "OpenPointInTime", "ClosePointInTime"], Indices),
    (ADMIN, &["CreateIndex", "GetIndices", "DeleteIndices", "PutMapping", "PutSettings"], Indices),
    (ADMIN, &["Refresh", "Flush", "Stats", "Analyze"], Indices),
    (ADMIN, &["Reshard", "GetReshard", "CancelReshard", "ThrottleReshard"], Indices),
    (ADMIN, &["ChangeAliases", "GetAliases"], Indices),
    (ADMIN, &["PutTemplate", "GetTemplates", "DeleteTemplates", "SimulateIndex"], Cluster(Templates)),
    (ADMIN, &["Health", "ListNodes", "GetClusterSettings"], Cluster(Monitor)),
    (ADMIN, &["PutClusterSettings"], Cluster(Manage)),
    (ADMIN, &["ExplainAllocation"], Everywhere(Monitor)),
    (ADMIN, &["MoveCopy", "AllocatePrimary"], Everywhere(Manage)),
    (INGEST, &["GetPipelines", "SimulatePipeline", "GetPlugins"], Cluster(ReadPipelines)),
    (INGEST, &["PutPipeline", "DeletePipelines"], Cluster(Pipelines)),
    (INGEST, &["PutPlugin", "DeletePlugin"], Cluster(Manage)),
    (INGEST, &["GetLifecyclePolicies"], Cluster(ReadLifecycles)),
    (INGEST, &["PutLifecyclePolicy", "DeleteLifecyclePolicy"], Cluster(Lifecycles)),
    (INGEST, &["ExplainLifecycle"], Indices),
    ("grpc.reflection.v1.ServerReflection", &["ServerReflectionInfo"], Anyone),
    ("grpc.reflection.v1alpha.ServerReflection", &["ServerReflectionInfo"], Anyone),
];

/// Its names are the table's, so that there are only so many.
#[derive(Clone, Copy)]
pub struct Call {
    pub service: &'static str,
    pub method: &'static str,
    pub rule: Rule,
}

pub fn find(path: &str) -> Option<Call> {
    let (service, method) = path.strip_prefix('/')?.split_once('/')?;
    RULES.iter().filter(|(known, ..)| *known == service).find_map(|&(service, methods, rule)| {
        Some(Call { service, method: methods.iter().find(|known| **known == method)?, rule })
    })
}
