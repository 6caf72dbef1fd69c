//! Routes a client's request by this node's state, and tries again while nothing can have been logged.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use skerry_model::{NodeId, Term};

use super::{Context, Input};
use crate::network::{Attempt, Packet};
use crate::request::{Answer, Kind, Request, RequestId};
use crate::world::Sabotage;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// Each pause is twice the last, so a request is tried for some six seconds.
const MAX_ATTEMPTS: u32 = 9;
const REPLY_TIMEOUT: Duration = Duration::from_secs(8);

struct Pending {
    request: Rc<Request>,
    attempts: u32,
}

#[derive(Default)]
pub struct Coordinator(BTreeMap<RequestId, Pending>);

impl Coordinator {
    pub fn on_request(&mut self, cx: &mut Context, id: RequestId, request: Rc<Request>) {
        self.0.insert(id, Pending { request, attempts: 0 });
        self.attempt(cx, id);
    }

    pub fn attempt(&mut self, cx: &mut Context, id: RequestId) {
        let Some(Pending { request, attempts }) = self.0.get(&id) else { return };
        let attempt = Attempt { request: id, number: *attempts };
        let Some((node, term)) = route(cx, request) else {
            return self.on_reply(cx, attempt, Answer::Refused("no copy is available".to_owned()));
        };
        cx.send(node, Packet::Request { attempt, term, request: request.clone() });
        cx.later(REPLY_TIMEOUT, Input::Expired(attempt));
    }

    pub fn on_reply(&mut self, cx: &mut Context, attempt: Attempt, answer: Answer) {
        let id = attempt.request;
        let Some(pending) = self.0.get_mut(&id).filter(|pending| pending.attempts == attempt.number) else { return };
        pending.attempts += 1;
        if matches!(answer, Answer::Refused(_)) && pending.attempts < MAX_ATTEMPTS && !pending.request.only_local {
            return cx.later(FIRST_PAUSE * (1 << attempt.number), Input::Retry(id));
        }
        self.0.remove(&id);
        cx.world.answer(cx.host, id, answer);
    }

    pub fn on_expired(&mut self, cx: &mut Context, attempt: Attempt) {
        let answer = match self.0.get(&attempt.request).map(|pending| &pending.request.kind) {
            Some(Kind::Write(..)) if !cx.world.is_sabotaged(Sabotage::RetryUnknown) => Answer::Unknown,
            _ => Answer::Refused("there was no reply".to_owned()),
        };
        self.on_reply(cx, attempt, answer);
    }
}

fn route(cx: &mut Context, request: &Request) -> Option<(NodeId, Term)> {
    let record = cx.state.shard(request.shard)?;
    let node = match request.kind {
        _ if request.only_local => cx.volume.node,
        Kind::Write(..) | Kind::Refresh => record.primary_node()?,
        Kind::Get(_) | Kind::Search | Kind::Flush => cx.world.rng.choice(record.copies.values())?.node,
    };
    Some((node, record.term))
}
