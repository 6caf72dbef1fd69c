//! Keeps the CRD files equal to the Rust types. `UPDATE_GENERATED=1 cargo test` rewrites them.

use std::path::Path;
use std::{env, fs};

use kube::{CustomResourceExt, ResourceExt};
use skerry_kubernetes::{SearchCluster, SearchState};

const FOLDERS: [&str; 2] = ["crds", "charts/skerry-operator/crds"];

#[test]
fn the_crd_files_are_those_of_the_rust_types() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let crds = [SearchCluster::crd(), SearchState::crd()];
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
