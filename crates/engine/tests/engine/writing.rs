//! What writing costs in files, bytes and memory.

use serde_json::json;

use crate::checks::Checker;
use crate::history::{GC_DELETES_MS, Primary};

#[test]
fn small_refreshes_and_merges_touch_neither_the_disk_nor_keep_a_buffer() {
    let mut primary = Primary::new();
    primary.fs.stop_after(0);
    for id in 0..60 {
        assert_eq!(primary.writer.buffered_bytes(), 0);
        primary.index(id, &json!({"text": "a few words"}));
        assert!(primary.writer.buffered_bytes() > 0);
        primary.refresh();
        assert!(primary.merge_all().segments().len() < 6);
    }
}

#[test]
fn a_rare_field_costs_far_less_than_a_byte_for_each_document() {
    let bytes = |rare_fields: u32| {
        let mut primary = Primary::new();
        for id in 0..4000 {
            primary.index(id, &if id < rare_fields { json!({format!("rare{id}"): "word"}) } else { json!({}) });
        }
        primary.refresh().stats().bytes
    };
    let for_each_field = (bytes(20) - bytes(0)) / 20;
    assert!(for_each_field < 400, "a text and its keyword took {for_each_field} bytes");
}

#[test]
fn deletions_keep_their_versions_in_few_files_until_they_expire() {
    let mut primary = Primary::new();
    for batch in (1..60).rev() {
        (0..batch).for_each(|number| primary.delete(format!("{batch}-{number}")));
        assert!(primary.refresh().manifest().tombstones.len() <= 10);
    }
    primary.history.now_ms += GC_DELETES_MS;
    Checker::default().check(&primary.refresh(), &primary.history);
    primary.history.now_ms += 1;
    let expired = primary.refresh();
    assert_eq!((expired.latest("1-0").unwrap(), expired.stats().bytes), (None, 0));
}

#[test]
fn merging_reclaims_deleted_documents() {
    let (mut primary, mut rng) = (Primary::new(), fastrand::Rng::with_seed(0));
    (0..1500).for_each(|id| primary.index(id, &json!({"tag": rng.u64(..).to_string()})));
    let whole = primary.refresh().stats();
    (0..1500).step_by(2).for_each(|id| primary.delete(id));
    assert_eq!(primary.refresh().stats().deleted_docs, 750);
    let merged = primary.merge_all();
    Checker::default().check(&merged, &primary.history);
    assert_eq!(merged.stats().deleted_docs, 0);
    assert!(merged.manifest().segments[0].file.length < whole.bytes * 6 / 10);
}

#[test]
fn a_merge_whose_inputs_are_all_deleted_meanwhile_leaves_nothing() {
    let mut primary = Primary::new();
    for id in 0..6 {
        primary.index(id, &json!({}));
        primary.refresh();
    }
    let merge = primary.writer.plan_merge().unwrap();
    assert!(primary.writer.plan_merge().is_none());
    (0..6).for_each(|id| primary.delete(id));
    primary.refresh();
    let merged = merge.run(&false.into()).unwrap();
    assert!(primary.writer.finish_merge(merged).unwrap().segments().is_empty());
}

#[test]
fn a_forced_merge_leaves_as_few_segments_as_asked_and_no_deleted_documents() {
    for (max_segments, only_expunge_deletes, expected) in [(1, false, 1), (3, false, 3), (1, true, 40)] {
        let mut primary = Primary::new();
        for id in 0..40 {
            [id, id + 100].into_iter().for_each(|id| primary.index(id, &json!({"part": [{"label": "a"}]})));
            primary.refresh();
        }
        (0..40).step_by(7).for_each(|id| primary.delete(id));
        primary.refresh();
        while let Some(merge) = primary.writer.plan_forced_merge(max_segments, only_expunge_deletes) {
            assert!(primary.writer.is_merging());
            primary.writer.finish_merge(merge.run(&false.into()).unwrap()).unwrap();
        }
        let merged = primary.writer.snapshot();
        Checker::default().check(merged, &primary.history);
        assert_eq!((merged.segments().len(), merged.stats().deleted_docs), (expected, 0));
    }
}
