use std::{env, fs};

use skerry_e2e::operator::CHART;
use skerry_e2e::{command, run, try_run};

#[test]
#[ignore = "needs helm"]
fn the_chart_passes_lint_and_the_plain_manifests_are_its_rendering() {
    run(&format!("helm lint --strict {CHART}"));
    let rendering = run(&format!("helm template skerry {CHART} --namespace skerry-system"));
    let wanted = format!("# Generated from {CHART} by the e2e tests, with UPDATE_GENERATED=1.\n{rendering}");
    let path = "../manifests/operator.yaml";
    if env::var_os("UPDATE_GENERATED").is_some() {
        fs::write(path, &wanted).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == wanted,
        "{path} is out of date: run this test with UPDATE_GENERATED=1"
    );
}

#[test]
#[ignore = "needs helm"]
fn the_chart_refuses_unknown_values_and_can_do_without_a_cluster_role() {
    let render = |values: &str| try_run(&mut command(&format!("helm template skerry {CHART} --set {values}")), "");
    assert!(render("image.repo=skerry").unwrap_err().contains("repo"));
    assert!(!render("watchNamespace=shop,readNodes=false").unwrap().contains("ClusterRole"));
}
