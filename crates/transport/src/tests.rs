//! Real connections over loopback.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::*;

#[derive(Serialize, Deserialize)]
struct Echo(String);

impl Call for Echo {
    const NAME: &'static str = "echo";
    const LANE: Lane = Lane::Request;
    type Reply = (NodeId, String);
}

#[derive(Serialize, Deserialize)]
struct Count(u32);

impl Message for Count {
    const NAME: &'static str = "count";
    const LANE: Lane = Lane::Control;
}

async fn member(cluster: &str, id: u64) -> Transport {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let advertise = listener.local_addr().unwrap();
    Transport::start(cluster, NodeId(id), Some(Network { listener, advertise, tls: None }))
}

async fn pair() -> (Transport, Transport) {
    (member("c", 1).await, member("c", 2).await)
}

fn echoing(transport: &Transport) -> Peer {
    transport.on_call(|from, Echo(text)| async move { (from, text) });
    transport.local_peer()
}

fn hello() -> Echo {
    Echo("hello".to_owned())
}

#[tokio::test]
async fn calls_of_any_size_run_side_by_side_and_each_gets_its_own_reply() {
    let (caller, callee) = pair().await;
    let texts: Vec<_> = [0, 1, 100, 5 << 20, 7].map(|length| "x".repeat(length)).into();
    for peer in [echoing(&callee), echoing(&caller)] {
        let calls = texts.iter().map(|text| caller.call(&peer, Echo(text.clone())));
        let replies = futures::future::try_join_all(calls).await.unwrap();
        assert!(replies.into_iter().eq(texts.iter().map(|text| (NodeId(1), text.clone()))));
    }
}

#[tokio::test]
async fn messages_of_one_lane_arrive_in_order() {
    let (sender, receiver) = pair().await;
    let (arrivals, mut arrived) = mpsc::unbounded_channel();
    receiver.on_message(move |_, Count(number)| arrivals.send(number).unwrap());
    (0..1000).for_each(|number| sender.send(&receiver.local_peer(), Count(number)));
    for number in 0..1000 {
        assert_eq!(arrived.recv().await, Some(number));
    }
}

#[tokio::test]
async fn a_call_that_no_handler_took_is_known_not_to_have_run() {
    let (caller, idle) = pair().await;
    let (stranger, successor) = (member("other", 3).await, member("c", 4).await);
    for (peer, reason) in [
        (idle.local_peer(), "not serving [echo]"),
        (echoing(&stranger), "belongs to cluster [other]"),
        (Peer { id: Some(NodeId(5)), ..echoing(&successor) }, "now has its address"),
    ] {
        let failure = caller.call(&peer, hello()).await.unwrap_err();
        assert!(matches!(&failure, CallError::NotSent(text) if text.contains(reason)), "{failure:?}");
    }
}

#[tokio::test]
async fn a_call_whose_handler_broke_has_an_unknown_outcome_and_is_not_repeated() {
    let (caller, callee) = pair().await;
    let runs = Arc::new(AtomicUsize::new(0));
    let counted = runs.clone();
    callee.on_call(move |from, Echo(text)| {
        let is_first = counted.fetch_add(1, Ordering::Relaxed) == 0;
        async move { if is_first { panic!("on purpose") } else { (from, text) } }
    });
    assert!(matches!(caller.call(&callee.local_peer(), hello()).await, Err(CallError::Unknown(_))));
    assert!(caller.call(&callee.local_peer(), hello()).await.is_ok());
    assert_eq!(runs.load(Ordering::Relaxed), 2);
}

#[tokio::test]
async fn a_caller_that_gives_up_cancels_the_handler() {
    let (caller, callee) = pair().await;
    let (started, mut starts) = mpsc::unbounded_channel();
    callee.on_call(move |_, _: Echo| {
        let (running, ended) = tokio::sync::oneshot::channel::<()>();
        started.send(ended).unwrap();
        async move {
            let _running = running;
            std::future::pending().await
        }
    });
    let peer = callee.local_peer();
    let ended = tokio::select! {
        ended = starts.recv() => ended.unwrap(),
        _ = caller.call(&peer, hello()) => panic!("the handler never answers"),
    };
    assert!(ended.await.is_err());
}

#[tokio::test]
async fn a_node_that_closes_answers_what_it_began_and_is_then_reported_unreachable() {
    let (caller, callee) = pair().await;
    let (peer, mut reports) = (callee.local_peer(), caller.unreachable());
    let closing = callee.clone();
    callee.on_call(move |from, Echo(text)| {
        let closing = closing.clone();
        tokio::spawn(async move { closing.close().await });
        async move {
            tokio::task::yield_now().await;
            (from, text)
        }
    });
    assert!(caller.call(&peer, hello()).await.is_ok());
    assert_eq!(reports.recv().await, Ok(peer));
    assert!(matches!(caller.call(&peer, hello()).await, Err(CallError::NotSent(_))));
}
