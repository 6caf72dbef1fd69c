//! Checks that each document's history is linearizable, as the answers come.
//!
//! The committed log gives the order of the writes, so there is no order to search for. Every entry must be what
//! its request makes of the state before it. Every other answer must fit some committed state that is no older than
//! any that had been shown to a client when the request began. A write with an unknown outcome needs no rule of its
//! own: it is in the log once, or not at all.

use std::collections::BTreeMap;
use std::rc::Rc;

use skerry_model::log::{Change, LogEntry};
use skerry_model::write::{RefreshPolicy, Write, WriteResult, Written};
use skerry_model::{ErrorKind, Position};

use super::ledger::Ledger;
use super::model::{Expected, expected};
use crate::coverage::{Coverage, Path};
use crate::request::{Answer, Freshness, Kind, Request, RequestId};
use crate::workload::places;

/// What clients had been shown when a request began.
struct Invoked {
    request: Rc<Request>,
    /// For each of its documents.
    floors: Vec<Position>,
    acknowledged: Position,
    visible: Position,
    was_refused: bool,
}

#[derive(Default)]
pub struct History {
    invoked: BTreeMap<RequestId, Invoked>,
    /// Each committed write, by its request and its place there.
    applied: BTreeMap<(RequestId, usize), (Position, Written)>,
    /// The newest state of each document that any client has been shown.
    floors: BTreeMap<String, Position>,
    acknowledged: Position,
    /// A client has been told that searches show the log up to here.
    pub visible: Position,
}

/// Each write's routing value names it, which shows the request behind every log entry, deletes included.
/// It routes as the document's id does.
pub fn label(request: RequestId, place: usize, id: &str) -> String {
    let wanted = places(id);
    (0..).map(|salt| format!("{}.{place}.{salt}", request.0)).find(|label| places(label) == wanted).unwrap_or_default()
}

fn author(change: &Change) -> Option<(RequestId, usize)> {
    let mut numbers = change.routing.as_ref()?.split('.').map(str::parse);
    Some((RequestId(numbers.next()?.ok()?), numbers.next()?.ok()?))
}

impl History {
    pub fn on_invoked(&mut self, id: RequestId, request: Rc<Request>) {
        let floor = |id: &String| self.floors.get(id).copied().unwrap_or_default();
        let floors = match &request.kind {
            Kind::Write(writes, _) => writes.iter().map(|write| floor(&write.id)).collect(),
            Kind::Get(id) => vec![floor(id)],
            Kind::Search | Kind::Refresh | Kind::Flush => Vec::new(),
        };
        let (acknowledged, visible) = (self.acknowledged, self.visible);
        self.invoked.insert(id, Invoked { request, floors, acknowledged, visible, was_refused: false });
    }

    /// Whether a client asked this shard for the change, rather than one that this shard was made from.
    pub fn has_asked_for(&self, change: &Change) -> bool {
        author(change).is_some_and(|(id, _)| self.invoked.contains_key(&id))
    }

    /// From now on, reads and searches must show all that is committed.
    pub fn promise_all(&mut self, ledger: &Ledger) {
        for change in ledger.last_changes() {
            let (position, _) = ledger.states(&change.id).next_back().unwrap_or_default();
            self.show(&change.id, position);
            self.visible = self.visible.max(position);
        }
    }

    /// `entry` is the next after those in `ledger`.
    pub fn on_committed(&mut self, entry: &LogEntry, ledger: &Ledger) {
        let Some(change) = entry.change().filter(|change| self.has_asked_for(change)) else { return };
        let (id, place) = author(change).expect("every write has a label");
        let invoked = &self.invoked[&id];
        assert!(!invoked.was_refused, "invariant 9: {id} was refused, and is applied");
        assert!(!self.applied.contains_key(&(id, place)), "invariant 9: {id} is applied twice");
        let Kind::Write(writes, _) = &invoked.request.kind else { panic!("{id} is not a write") };
        let before = ledger.state_at(&change.id, ledger.end());
        let expected = expected(&writes[place], before);
        let result = match &expected {
            Expected::Changed { result, version, source }
                if *version == change.stamp.version
                    && source.as_ref() == change.source()
                    && change.replaces == matches!(result, WriteResult::Updated | WriteResult::Deleted) =>
            {
                *result
            }
            _ => panic!("not linearizable: {id} logged {change:?} after {before:?}, where {expected:?} was due"),
        };
        self.applied.insert((id, place), (entry.point.position, Written { result, stamp: change.stamp, source: None }));
    }

    pub fn on_answered(&mut self, id: RequestId, answer: &Answer, ledger: &Ledger, coverage: &mut Coverage) {
        let Invoked { request, acknowledged, visible, .. } = &self.invoked[&id];
        let (request, acknowledged, visible) = (request.clone(), *acknowledged, *visible);
        match (&request.kind, answer) {
            (Kind::Write(writes, refresh), Answer::Written(results)) => {
                assert_eq!(writes.len(), results.len(), "{id} has an answer for each write");
                for (place, (write, result)) in writes.iter().zip(results).enumerate() {
                    let position = self.place_write((id, place), write, result, ledger, coverage);
                    self.show(&write.id, position);
                    self.acknowledged = self.acknowledged.max(position);
                    if *refresh != RefreshPolicy::No {
                        coverage.hit(Path::RefreshAcknowledged);
                        self.visible = self.visible.max(position);
                    }
                }
            }
            (Kind::Get(document), Answer::Document(found, freshness)) => {
                let fits = |state: Option<&Change>| state.and_then(Change::document) == *found;
                match first_fit(ledger, document, self.invoked[&id].floors[0], fits) {
                    Some(position) => self.show(document, position),
                    None if *freshness == Freshness::Current => panic!("not linearizable: {id} read {found:?}"),
                    None => {
                        let was_committed = first_fit(ledger, document, Position(0), fits).is_some();
                        assert!(was_committed, "invariant 7: {id} read {found:?}, which is not committed");
                        coverage.hit(Path::StaleRead);
                    }
                }
            }
            (Kind::Search, Answer::Hits(contents, freshness)) => {
                ledger.assert_matches(contents);
                let is_fresh = contents.position() >= visible || *freshness == Freshness::MayBeStale;
                assert!(
                    is_fresh,
                    "invariant 7: {id} searched up to {}, after a refresh to {visible}",
                    contents.position()
                );
            }
            (Kind::Refresh, Answer::Done) => self.visible = self.visible.max(acknowledged),
            (Kind::Write(..), Answer::Unknown) => coverage.hit(Path::WriteUnknown),
            (_, Answer::Refused(_)) => {
                let is_applied = self.applied.range((id, 0)..(id, usize::MAX)).next().is_some();
                assert!(!is_applied, "invariant 9: {id} is applied, and was refused");
                self.invoked.entry(id).and_modify(|invoked| invoked.was_refused = true);
            }
            (Kind::Flush, Answer::Done) => {}
            (kind, answer) => panic!("{answer:?} does not answer {kind:?}"),
        }
    }

    /// The position in the committed log at which an acknowledged write took effect.
    fn place_write(
        &self,
        (id, place): (RequestId, usize),
        write: &Write,
        result: &Result<Written, ErrorKind>,
        ledger: &Ledger,
        coverage: &mut Coverage,
    ) -> Position {
        if let Some((position, written)) = self.applied.get(&(id, place)) {
            assert_eq!(result.as_ref(), Ok(written), "not linearizable: the answer to {id} is not what it did");
            coverage.hit(Path::WriteAcknowledged);
            return *position;
        }
        let logs_nothing = result.as_ref().ok().is_none_or(|written| written.result == WriteResult::Noop);
        assert!(logs_nothing, "invariant 4: {id} was acknowledged, and is not committed");
        coverage.hit(Path::AnswerWithoutEntry);
        let fits = |state: Option<&Change>| expected(write, state) == Expected::Unchanged(result.clone());
        let position = first_fit(ledger, &write.id, self.invoked[&id].floors[place], fits);
        position.unwrap_or_else(|| panic!("not linearizable: no state explains {result:?} for {id}"))
    }

    fn show(&mut self, document: &str, position: Position) {
        let floor = self.floors.entry(document.to_owned()).or_default();
        *floor = position.max(*floor);
    }
}

/// The oldest state that fits leaves the most room for the requests that follow.
fn first_fit(ledger: &Ledger, id: &str, floor: Position, fits: impl Fn(Option<&Change>) -> bool) -> Option<Position> {
    ledger.states(id).find(|&(at, state)| at >= floor && fits(state)).map(|(at, _)| at)
}
