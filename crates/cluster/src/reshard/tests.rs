use bytes::Bytes;
use skerry_model::log::{Change, Content, Stamp, StoredDocument};
use skerry_model::routing::Division;
use skerry_model::{IndexUuid, LayoutId, MappingVersion, Position, SeqNo, Term};

use super::*;
use crate::state::{IndexRecord, Seal, Stage};

const STAMP: Stamp = Stamp { version: 2, seq_no: SeqNo(7), primary_term: Term(1) };
/// The middle of three shards, which takes a part of each of two.
const SHARE: Share = Share {
    from: Division { routing_shards: 1024, shards: 2 },
    to: Division { routing_shards: 1024, shards: 3 },
    number: 1,
};

/// A routing value that moves between these two shards.
fn moving(from: u32, to: u32) -> Option<String> {
    (0..).map(|n| format!("r{n}")).find(|it| (SHARE.from.shard_of(it), SHARE.to.shard_of(it)) == (from, to))
}

#[test]
fn a_target_logs_what_a_change_means_for_its_own_share() {
    let source = || Content::Source { source: Bytes::new(), mapping_version: MappingVersion(1) };
    let deleted = |at_ms| Content::Deleted { at_ms };
    let (ours, theirs, ours_from_another) = (moving(0, 1), moving(0, 0), moving(1, 1));
    for (case, routing, content, held, expected) in [
        ("a new document", &ours, source(), None, Ok(Some((source(), false)))),
        ("an update", &ours, source(), Some(&ours), Ok(Some((source(), true)))),
        ("a delete", &ours, deleted(5), Some(&ours), Ok(Some((deleted(5), true)))),
        ("a delete of nothing keeps its version", &ours, deleted(5), None, Ok(Some((deleted(5), false)))),
        ("another target's document", &theirs, source(), None, Ok(None)),
        ("a new routing takes the document away", &theirs, source(), Some(&ours), Ok(Some((deleted(9), true)))),
        ("a delete spares a namesake", &ours, deleted(5), Some(&ours_from_another), Ok(None)),
        ("a namesake arrives", &ours, source(), Some(&ours_from_another), Err(Collision("id".into()))),
    ] {
        let change = Change { id: "id".into(), routing: routing.clone(), stamp: STAMP, replaces: true, content };
        let held = held.map(|routing| StoredDocument { routing: routing.clone(), stamp: STAMP, source: Bytes::new() });
        let logged = SHARE.translate(0, &change, held.as_ref(), 9);
        assert!(logged.iter().flatten().all(|logged| logged.stamp == STAMP), "{case}");
        assert_eq!(logged.map(|logged| logged.map(|it| (it.content, it.replaces))), expected, "{case}");
    }
}

#[test]
fn a_target_is_complete_only_when_every_source_has_ended_under_the_present_seal() {
    let seal = |number, is_lifted| Seal { number, is_lifted };
    let (open, sealed, earlier) = (seal(1, true), seal(2, false), seal(1, false));
    let pull = |is_at_end, ends_under| Pulled {
        source: 0,
        after: Position(1),
        changes: Vec::new(),
        through: Position(1),
        is_at_end,
        ends_under,
    };
    for (case, second, under, recorded, expected) in [
        ("one source has more", pull(false, None), open, Stage::Behind, None),
        ("both are at their ends", pull(true, None), open, Stage::Behind, Some(Stage::CaughtUp)),
        ("the master knows", pull(true, None), open, Stage::CaughtUp, None),
        ("one source has not seen the seal", pull(true, None), sealed, Stage::CaughtUp, None),
        ("one source is behind on seals", pull(true, Some(earlier)), sealed, Stage::CaughtUp, None),
        ("both have ended", pull(true, Some(sealed)), sealed, Stage::CaughtUp, Some(Stage::Complete)),
    ] {
        let report = next_report(&[pull(true, Some(sealed)), second], under, recorded);
        assert_eq!(report, expected.map(|stage| Report::Reached(stage, under)), "{case}");
    }
}

#[test]
fn a_switch_that_nobody_acted_on_gives_way_to_the_layout_that_was_confirmed_since() {
    let mut old = IndexRecord::new(IndexUuid(1), "a".to_owned(), Default::default(), Default::default(), 0);
    let switched = Plan::default().target_of(&old).unwrap();
    assert_eq!(old.merged(&switched).layout.id, LayoutId(1));
    old.layout.shards[0].confirmed_after = 1;
    assert_eq!([old.merged(&switched), switched.merged(&old)].map(|merged| merged.layout.id), [LayoutId(0); 2]);
    assert!(!switched.covers(&old));
}
