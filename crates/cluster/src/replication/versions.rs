//! Elasticsearch's rules for a document's version, and for the conditions that a write may put on it.

use std::time::Duration;

use skerry_model::log::Latest;
use skerry_model::write::{Action, Condition, Write};
use skerry_model::{ApiError, ErrorKind};

/// Clients hold versions in signed 64-bit integers.
const MAX_VERSION: u64 = i64::MAX as u64;

/// Forgets a delete that is older than `gc_deletes`.
pub(super) fn remembered(latest: Option<Latest>, now_ms: u64, gc_deletes: Duration) -> Option<Latest> {
    let is_recent = |at_ms| u128::from(now_ms.saturating_sub(at_ms)) <= gc_deletes.as_millis();
    latest.filter(|latest| latest.deleted_at_ms.is_none_or(is_recent))
}

/// The version that a write gives its document, or the conflict that stops it.
pub(super) fn next_version(write: &Write, latest: Option<Latest>) -> Result<u64, ApiError> {
    let conflict =
        |why: String| Err(ErrorKind::VersionConflict.because(format!("[{}]: version conflict, {why}", write.id)));
    let live = latest.filter(|latest| latest.deleted_at_ms.is_none()).map(|latest| latest.stamp);
    if let (Action::Create(_), Some(stamp)) = (&write.action, live) {
        return conflict(format!("document already exists (current version [{}])", stamp.version));
    }
    if let Condition::Unchanged { seq_no, primary_term } = write.condition
        && live.is_none_or(|stamp| (stamp.seq_no, stamp.primary_term) != (seq_no, primary_term))
    {
        let found = match live {
            Some(stamp) => {
                format!("current document has seqNo [{}] and primary term [{}]", stamp.seq_no, stamp.primary_term)
            }
            None => "but no document was found".to_owned(),
        };
        return conflict(format!("required seqNo [{seq_no}], primary term [{primary_term}]. {found}"));
    }
    match (write.condition, latest.map(|latest| latest.stamp.version)) {
        (Condition::VersionAbove(given), Some(current)) if given <= current => {
            conflict(format!("current version [{current}] is higher or equal to the one provided [{given}]"))
        }
        (Condition::VersionAtLeast(given), Some(current)) if given < current => {
            conflict(format!("current version [{current}] is higher than the one provided [{given}]"))
        }
        (Condition::VersionAbove(given) | Condition::VersionAtLeast(given), _) => Ok(given),
        (_, Some(MAX_VERSION..)) => conflict(format!("current version [{MAX_VERSION}] is the highest there is")),
        (_, current) => Ok(current.unwrap_or(0) + 1),
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use skerry_model::log::Stamp;
    use skerry_model::{SeqNo, Term};

    use super::*;

    const STAMP: Stamp = Stamp { version: 5, seq_no: SeqNo(9), primary_term: Term(2) };
    const LIVE: Option<Latest> = Some(Latest { stamp: STAMP, deleted_at_ms: None });
    const DELETED: Option<Latest> = Some(Latest { stamp: STAMP, deleted_at_ms: Some(1_000) });

    #[test]
    fn a_write_takes_the_version_that_elasticsearch_gives_it() {
        let unchanged = |seq_no, term| Condition::Unchanged { seq_no: SeqNo(seq_no), primary_term: Term(term) };
        let (index, create) = (Action::Index(Bytes::new()), Action::Create(Bytes::new()));
        let highest = Some(Latest { stamp: Stamp { version: MAX_VERSION, ..STAMP }, deleted_at_ms: None });
        for (case, action, condition, latest, expected) in [
            ("a new document", &index, Condition::None, None, Some(1)),
            ("a replacement", &index, Condition::None, LIVE, Some(6)),
            ("a create over a live document", &create, Condition::None, LIVE, None),
            ("a create after a delete", &create, Condition::None, DELETED, Some(6)),
            ("an unchanged document", &Action::Delete, unchanged(9, 2), LIVE, Some(6)),
            ("the same seq_no in another term", &index, unchanged(9, 1), LIVE, None),
            ("a condition on a deleted document", &index, unchanged(9, 2), DELETED, None),
            ("an equal external version", &index, Condition::VersionAbove(5), LIVE, None),
            ("an equal version with external_gte", &index, Condition::VersionAtLeast(5), LIVE, Some(5)),
            ("a slow write after its delete", &index, Condition::VersionAbove(4), DELETED, None),
            ("a first external version of zero", &index, Condition::VersionAbove(0), None, Some(0)),
            ("no version is left", &index, Condition::None, highest, None),
        ] {
            let write =
                Write { id: "a".into(), id_is_generated: false, routing: None, condition, action: action.clone() };
            let version = next_version(&write, latest).map_err(|error| error.kind);
            assert_eq!(version, expected.ok_or(ErrorKind::VersionConflict), "{case}");
        }
    }

    #[test]
    fn a_delete_is_remembered_for_gc_deletes() {
        let minute = Duration::from_secs(60);
        assert_eq!(remembered(DELETED, 61_000, minute), DELETED);
        assert_eq!(remembered(DELETED, 61_001, minute), None);
        assert_eq!(remembered(LIVE, u64::MAX, minute), LIVE);
    }
}
