//! What Elasticsearch's names for privileges grant.

use skerry_model::api::Purpose;

/// Something that is done to the cluster rather than to an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    Monitor,
    Manage,
    Templates,
    ReadPipelines,
    Pipelines,
    ReadLifecycles,
    Lifecycles,
    ReadSnapshots,
    TakeSnapshots,
    ReadSnapshotPolicies,
    SnapshotPolicies,
    ReadSecurity,
    ManageSecurity,
    AllKeys,
    OwnKeys,
}

/// Each name with what it grants.
pub(crate) type Names<T> = &'static [(&'static str, &'static [T])];

#[rustfmt::skip]
pub(crate) const CLUSTER_NAMES: Names<Privilege> = {
    use Privilege::*;
    &[
        ("none", &[]),
        ("monitor", &[Monitor]),
        ("manage_index_templates", &[Templates]),
        ("manage", &[
            Monitor, Manage, Templates, ReadPipelines, Pipelines, ReadLifecycles, Lifecycles,
            ReadSnapshots, TakeSnapshots, ReadSnapshotPolicies, SnapshotPolicies,
        ]),
        ("manage_own_api_key", &[OwnKeys]),
        ("manage_api_key", &[AllKeys, OwnKeys]),
        ("read_security", &[ReadSecurity]),
        ("manage_security", &[ReadSecurity, ManageSecurity, AllKeys, OwnKeys]),
        ("all", &[
            Monitor, Manage, Templates, ReadPipelines, Pipelines, ReadLifecycles, Lifecycles,
            ReadSnapshots, TakeSnapshots, ReadSnapshotPolicies, SnapshotPolicies,
            ReadSecurity, ManageSecurity, AllKeys, OwnKeys,
        ]),
        ("monitor_snapshot", &[ReadSnapshots]),
        ("create_snapshot", &[ReadSnapshots, TakeSnapshots]),
        ("read_slm", &[ReadSnapshotPolicies]),
        ("manage_slm", &[ReadSnapshotPolicies, SnapshotPolicies]),
        ("read_ilm", &[ReadLifecycles]),
        ("manage_ilm", &[ReadLifecycles, Lifecycles]),
        ("read_pipeline", &[ReadPipelines]),
        ("manage_pipeline", &[ReadPipelines, Pipelines]),
        ("manage_ingest_pipelines", &[ReadPipelines, Pipelines]),
    ]
};

#[rustfmt::skip]
pub(crate) const INDEX_NAMES: Names<Purpose> = {
    use Purpose::*;
    &[
        ("none", &[]),
        ("read", &[Read]),
        ("create_doc", &[CreateDocument]),
        ("create", &[CreateDocument, Index]),
        ("index", &[CreateDocument, Index]),
        ("delete", &[DeleteDocument]),
        ("write", &[CreateDocument, Index, DeleteDocument]),
        ("view_index_metadata", &[ViewMetadata]),
        ("monitor", &[Monitor]),
        ("maintenance", &[Maintain]),
        ("auto_configure", &[AutoCreate]),
        ("create_index", &[CreateIndex, AutoCreate]),
        ("delete_index", &[DeleteIndex]),
        ("manage", &[ViewMetadata, Monitor, Maintain, Manage, CreateIndex, AutoCreate, DeleteIndex]),
        ("all", &[
            Read, CreateDocument, Index, DeleteDocument,
            ViewMetadata, Monitor, Maintain, Manage, CreateIndex, AutoCreate, DeleteIndex,
        ]),
    ]
};

pub(crate) fn granted_by<T>(names: Names<T>, name: &str) -> Option<&'static [T]> {
    names.iter().find(|(known, _)| *known == name).map(|(_, granted)| *granted)
}

/// The names that would grant it, for a refusal to list.
pub(crate) fn granting<T: PartialEq>(names: Names<T>, wanted: &T) -> String {
    let names = names.iter().filter(|(_, granted)| granted.contains(wanted));
    names.map(|(name, _)| *name).collect::<Vec<_>>().join(",")
}
