//! Keeps the CRD files equal to the Rust types. `UPDATE_GENERATED=1 cargo test` rewrites them.

use std::path::Path;
use std::{env, fs};

use kube::{CustomResourceExt, ResourceExt};
use serde_json::{Value, json};
use skerry_kubernetes::{SearchCluster, SearchConfig, SearchIndex, SearchState};

const FOLDERS: [&str; 2] = ["crds", "charts/skerry-operator/crds"];

#[test]
fn the_crd_files_are_those_of_the_rust_types() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let crds = [SearchCluster::crd(), SearchConfig::crd(), SearchIndex::crd(), SearchState::crd()];
    for folder in FOLDERS.map(|folder| root.join(folder)) {
        for crd in &crds {
            let path = folder.join(format!("{}.yaml", crd.name_any()));
            let yaml = serde_saphyr::to_string(crd).unwrap();
            let wanted = format!("# Generated from crates/kubernetes by `UPDATE_GENERATED=1 cargo test`.\n{yaml}");
            if env::var_os("UPDATE_GENERATED").is_some() {
                fs::write(&path, &wanted).unwrap();
            }
            let found = fs::read_to_string(&path).unwrap_or_default();
            assert!(found == wanted, "{} is out of date: run this test with UPDATE_GENERATED=1", path.display());
        }
        assert_eq!(fs::read_dir(&folder).unwrap().count(), crds.len(), "{} has a stray file", folder.display());
    }
}

#[test]
fn kubectl_can_explain_every_field() {
    fn undocumented(schema: &Value, path: &str) -> Vec<String> {
        let fields = schema["properties"].as_object().into_iter().flatten();
        let mut found = Vec::new();
        for (name, field) in fields {
            let path = format!("{path}.{name}");
            found.extend(field["description"].is_null().then(|| path.clone()));
            for inner in [field, &field["items"], &field["additionalProperties"]] {
                found.extend(undocumented(inner, &path));
            }
        }
        found
    }
    for crd in [SearchCluster::crd(), SearchConfig::crd(), SearchIndex::crd()] {
        let schema = &json!(crd)["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        assert_eq!(undocumented(schema, &crd.name_any()), Vec::<String>::new());
    }
}
