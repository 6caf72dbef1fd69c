//! The writes that a plan is made of.

use std::fmt;

use serde_json::Value;

use crate::cluster::names::Key;
use crate::conditions::list;

/// Each names the version or the identity of the object that it was planned on, and fails on any other.
pub enum Step {
    Create { key: Key, object: Value },
    Update { key: Key, object: Value, version: String },
    Delete { key: Key, version: String },
    Pod { name: String, uid: String, action: PodAction },
    Claim { name: String, version: String, action: ClaimAction },
}

pub enum PodAction {
    /// A pod cannot read its Kubernetes node's labels, so the operator copies the zone to it.
    SetZone(String),
    RefreshSecrets(String),
    /// Through the disruption budget, so that a roll and a `kubectl drain` cannot each take a pod at once.
    Evict {
        downtime: Vec<String>,
    },
    Delete,
}

pub enum ClaimAction {
    Expand(String),
    MarkDrained,
    Unmark,
    Delete,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create { key, .. } => write!(f, "create {key}"),
            Self::Update { key, .. } => write!(f, "update {key}"),
            Self::Delete { key, .. } => write!(f, "delete {key}"),
            Self::Pod { name, action, .. } => match action {
                PodAction::SetZone(zone) => write!(f, "label Pod {name} with zone {zone}"),
                PodAction::RefreshSecrets(_) => write!(f, "refresh the Secrets of Pod {name}"),
                PodAction::Evict { downtime } if downtime.is_empty() => write!(f, "evict Pod {name}"),
                PodAction::Evict { downtime } => write!(f, "evict Pod {name}, the only one with {}", list(downtime)),
                PodAction::Delete => write!(f, "delete Pod {name}"),
            },
            Self::Claim { name, action, .. } => match action {
                ClaimAction::Expand(size) => write!(f, "expand PersistentVolumeClaim {name} to {size}"),
                ClaimAction::MarkDrained => write!(f, "mark PersistentVolumeClaim {name} as drained"),
                ClaimAction::Unmark => write!(f, "keep PersistentVolumeClaim {name}"),
                ClaimAction::Delete => write!(f, "delete PersistentVolumeClaim {name}"),
            },
        }
    }
}
