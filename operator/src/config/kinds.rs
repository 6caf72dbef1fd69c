//! The kinds of thing that a `SearchConfig` declares, and where REST keeps each.

use serde_json::Value;

use crate::admin::segment;

#[derive(Debug, PartialEq)]
pub struct Kind {
    /// Its field in the spec.
    pub field: &'static str,
    path: &'static str,
    /// Where the answer to a GET has the definition, without the parts that change by themselves. `{}` is the name.
    definition: &'static [&'static str],
}

pub const SETTINGS: &str = "settings";
pub const USERS: &str = "users";

/// A kind may refer only to those above it.
pub static KINDS: [Kind; 10] = [
    Kind { field: SETTINGS, path: "/_cluster/settings?flat_settings=true", definition: &["persistent", "{}"] },
    Kind { field: "snapshotRepositories", path: "/_snapshot/{}", definition: &["{}"] },
    Kind { field: "snapshotPolicies", path: "/_slm/policy/{}", definition: &["{}", "policy"] },
    Kind { field: "lifecyclePolicies", path: "/_ilm/policy/{}", definition: &["{}", "policy"] },
    Kind { field: "plugins", path: "/_ingest/plugin/{}", definition: &["{}"] },
    Kind { field: "pipelines", path: "/_ingest/pipeline/{}", definition: &["{}"] },
    Kind { field: "componentTemplates", path: "/_component_template/{}", definition: &["component_templates"] },
    Kind { field: "indexTemplates", path: "/_index_template/{}", definition: &["index_templates"] },
    Kind { field: "roles", path: "/_security/role/{}", definition: &["{}"] },
    Kind { field: USERS, path: "/_security/user/{}", definition: &["{}"] },
];

impl Kind {
    pub fn path(&self, name: &str) -> String {
        self.path.replace("{}", &segment(name).to_string())
    }

    /// Null if the answer has none.
    pub fn definition_in<'a>(&self, answer: &'a Value, name: &str) -> &'a Value {
        self.definition.iter().fold(answer, |part, &key| &part[if key == "{}" { name } else { key }])
    }
}
