//! What each call asks of its caller. One that is not here is denied.

use skerry_access::Privilege::{Lifecycles, Pipelines, ReadLifecycles, ReadPipelines};
use skerry_access::Privilege::{Manage, Monitor, Templates};
use skerry_access::Rule::{self, Anyone, Cluster, Everywhere, Indices};

pub fn rule_for(path: &str) -> Option<Rule> {
    Some(match path.strip_prefix('/')?.split_once('/')? {
        ("skerry.v1.Documents", "Write" | "Bulk" | "StreamBulk" | "Get" | "MultiGet") => Indices,
        ("skerry.v1.Search", "Search" | "Count" | "Scan" | "OpenPointInTime" | "ClosePointInTime") => Indices,
        ("skerry.v1.Admin", call) => match call {
            "CreateIndex" | "GetIndices" | "DeleteIndices" | "PutMapping" | "PutSettings" => Indices,
            "Refresh" | "Flush" | "Stats" | "Analyze" => Indices,
            "Reshard" | "GetReshard" | "CancelReshard" | "ThrottleReshard" => Indices,
            "ChangeAliases" | "GetAliases" => Indices,
            "PutTemplate" | "GetTemplates" | "DeleteTemplates" | "SimulateIndex" => Cluster(Templates),
            "Health" | "ListNodes" | "GetClusterSettings" => Cluster(Monitor),
            "PutClusterSettings" => Cluster(Manage),
            "ExplainAllocation" => Everywhere(Monitor),
            "MoveCopy" | "AllocatePrimary" => Everywhere(Manage),
            _ => return None,
        },
        ("skerry.v1.Ingest", call) => match call {
            "GetPipelines" | "SimulatePipeline" | "GetPlugins" => Cluster(ReadPipelines),
            "PutPipeline" | "DeletePipelines" => Cluster(Pipelines),
            "PutPlugin" | "DeletePlugin" => Cluster(Manage),
            "GetLifecyclePolicies" => Cluster(ReadLifecycles),
            "PutLifecyclePolicy" | "DeleteLifecyclePolicy" => Cluster(Lifecycles),
            "ExplainLifecycle" => Indices,
            _ => return None,
        },
        ("grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection", _) => Anyone,
        _ => return None,
    })
}
