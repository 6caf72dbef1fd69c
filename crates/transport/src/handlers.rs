//! The handlers that a node has registered, found by the name of what they take.

use std::any::Any;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::RwLock;
use skerry_model::NodeId;

use crate::frame::{Encoded, Frame, Kind};
use crate::{Call, CallError, Message};

#[derive(Default)]
pub(crate) struct Handlers(RwLock<HashMap<&'static [u8], Arc<dyn Handler>>>);

/// A handler as a connection sees it, without its types.
trait Handler: Any + Send + Sync {
    /// Handles a message, or returns the work of answering a call.
    fn take(self: Arc<Self>, from: NodeId, frame: Frame) -> Option<BoxFuture<'static, Encoded>>;
}

type CallFn<C> = dyn Fn(NodeId, C) -> BoxFuture<'static, <C as Call>::Reply> + Send + Sync;

struct CallHandler<C: Call>(Box<CallFn<C>>);

struct MessageHandler<M>(Box<dyn Fn(NodeId, M) + Send + Sync>);

impl Handlers {
    pub fn on_call<C: Call>(&self, handler: Box<CallFn<C>>) {
        self.0.write().insert(C::NAME.as_bytes(), Arc::new(CallHandler(handler)));
    }

    pub fn on_message<M: Message>(&self, handler: Box<dyn Fn(NodeId, M) + Send + Sync>) {
        self.0.write().insert(M::NAME.as_bytes(), Arc::new(MessageHandler(handler)));
    }

    /// Handlers usually hold the transport, so neither is freed until they are let go.
    pub fn clear(&self) {
        let handlers = std::mem::take(&mut *self.0.write());
        drop(handlers);
    }

    pub async fn call_directly<C: Call>(&self, from: NodeId, call: C) -> Result<C::Reply, CallError> {
        let handler = self.typed::<CallHandler<C>>(C::NAME).ok_or_else(|| CallError::NotSent(unhandled(C::NAME)))?;
        handler.run(from, call).await.map_err(CallError::Unknown)
    }

    pub fn deliver_directly<M: Message>(&self, from: NodeId, message: M) {
        if let Some(handler) = self.typed::<MessageHandler<M>>(M::NAME) {
            handler.run(from, message);
        }
    }

    pub fn deliver(&self, from: NodeId, frame: Frame) {
        if let Some(handler) = self.named(&frame.name) {
            handler.take(from, frame);
        }
    }

    /// The work of answering a call, or the answer that declines it.
    pub fn answer(&self, from: NodeId, frame: Frame) -> Result<BoxFuture<'static, Encoded>, Encoded> {
        let call = frame.call;
        let declined = |name: &[u8]| Encoded::notice(Kind::Declined, call, &unhandled(&String::from_utf8_lossy(name)));
        let handler = self.named(&frame.name).ok_or_else(|| declined(&frame.name))?;
        handler.take(from, frame).ok_or_else(|| Encoded::notice(Kind::Broken, call, "a call was taken for a message"))
    }

    fn named(&self, name: &[u8]) -> Option<Arc<dyn Handler>> {
        self.0.read().get(name).cloned()
    }

    fn typed<H: Handler>(&self, name: &str) -> Option<Arc<H>> {
        let handler: Arc<dyn Any + Send + Sync> = self.named(name.as_bytes())?;
        handler.downcast().ok()
    }
}

fn unhandled(name: &str) -> String {
    format!("the node is not serving [{name}]")
}

impl<C: Call> CallHandler<C> {
    async fn run(&self, from: NodeId, call: C) -> Result<C::Reply, String> {
        let work = AssertUnwindSafe(async { (self.0)(from, call).await });
        work.catch_unwind().await.map_err(|_| format!("the handler of [{}] panicked", C::NAME))
    }
}

impl<C: Call> Handler for CallHandler<C> {
    fn take(self: Arc<Self>, from: NodeId, frame: Frame) -> Option<BoxFuture<'static, Encoded>> {
        Some(Box::pin(async move {
            let (number, decoded) = (frame.call, frame.decode());
            drop(frame);
            let reply = match decoded {
                Ok(call) => self.run(from, call).await,
                Err(reason) => return Encoded::notice(Kind::Declined, number, &reason),
            };
            reply
                .and_then(|reply| Encoded::new(Kind::Reply, number, "", &reply))
                .unwrap_or_else(|reason| Encoded::notice(Kind::Broken, number, &reason))
        }))
    }
}

impl<M: Message> MessageHandler<M> {
    fn run(&self, from: NodeId, message: M) {
        if catch_unwind(AssertUnwindSafe(|| (self.0)(from, message))).is_err() {
            tracing::error!(name = M::NAME, "a message handler panicked");
        }
    }
}

impl<M: Message> Handler for MessageHandler<M> {
    fn take(self: Arc<Self>, from: NodeId, frame: Frame) -> Option<BoxFuture<'static, Encoded>> {
        match frame.decode() {
            Ok(message) => self.run(from, message),
            Err(reason) => tracing::warn!(name = M::NAME, %from, reason, "dropped a message"),
        }
        None
    }
}
