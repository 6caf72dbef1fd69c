//! The master's hold on the Lease. A master that cannot renew it carries on: the Lease only saves two from trying.

use crate::control::CallId;
use crate::control::context::Context;
use crate::control::timing::{LEASE_RENEWAL, RENEWAL_TIMEOUT};
use crate::store::{Lease, LeaseCall, LeaseReply, Version};
use crate::time::Moment;

pub(super) struct Tenure {
    name: String,
    version: Version,
    call: Option<CallId>,
    /// This and `renewed_at` are in real time.
    tried_at: Moment,
    renewed_at: Moment,
    is_releasing: bool,
    is_failing: bool,
}

impl Tenure {
    pub fn new(name: String, version: Version, cx: &Context) -> Self {
        Self {
            name,
            version,
            call: None,
            tried_at: cx.real_now,
            renewed_at: cx.real_now,
            is_releasing: false,
            is_failing: false,
        }
    }

    /// The last moment at which the Lease is known to have named this master.
    pub fn renewed_at(&self) -> Moment {
        self.renewed_at
    }

    pub fn release(&mut self) {
        self.is_releasing = true;
    }

    pub fn awaits(&self, id: CallId) -> bool {
        self.call == Some(id)
    }

    pub fn advance(&mut self, party: impl FnOnce() -> u32, cx: &mut Context) {
        let is_due = cx.real_now.since(self.tried_at) >= LEASE_RENEWAL || (self.is_releasing && !self.is_failing);
        if self.call.is_none() && is_due {
            let lease = Lease {
                holder: (!self.is_releasing).then_some(cx.me),
                holder_name: self.name.clone(),
                epoch: cx.epoch,
                party: party(),
            };
            let call = LeaseCall::Write { lease, expected: Some(self.version.clone()) };
            self.call = Some(cx.call_lease(call, RENEWAL_TIMEOUT));
            self.tried_at = cx.real_now;
        }
    }

    /// Says whether the Lease may still be this master's.
    pub fn on_reply(&mut self, reply: LeaseReply, cx: &mut Context) -> bool {
        self.call = None;
        match (std::mem::replace(&mut self.is_failing, reply.is_err()), &reply) {
            (false, Err(error)) => cx.warn(format!("cannot renew the Lease, so changes of state will wait: {error}")),
            (true, Ok(_)) => cx.inform("the Kubernetes API answers again".to_owned()),
            _ => {}
        }
        match reply {
            Ok(Some(lease)) if lease.value.holder == Some(cx.me) && lease.value.epoch == cx.epoch => {
                (self.version, self.renewed_at) = (lease.version, self.tried_at);
                true
            }
            Ok(_) => false,
            Err(_) => true,
        }
    }
}
