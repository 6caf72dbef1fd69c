//! The REST test suite that `SKERRY_E2E_CONFORMANCE` names, through one member of three.

use skerry_e2e::{Processes, command, setting};

#[test]
#[ignore = "needs Kubernetes and a conformance suite"]
fn the_suite_passes_through_a_member_that_is_not_the_master() {
    let members = Processes::members("conformance");
    let connection = members.connect(0);
    connection.await_green();
    let follower = members.connect(usize::from(connection.master() == "node-0"));
    let suite = command(&setting("SKERRY_E2E_CONFORMANCE")).arg(follower.url()).status();
    assert!(suite.unwrap().success());
}
