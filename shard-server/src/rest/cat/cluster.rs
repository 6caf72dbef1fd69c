//! The tables of nodes, and the one-line summaries.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use jiff::Timestamp;
use skerry_dsl::{Query, SearchRequest};
use skerry_model::ApiError;
use skerry_model::api::SearchScope;
use skerry_node::reports::{ClusterHealth, HealthRequest, NodeReport};

use super::table::{Cell, Column, Table};
use crate::rest::{Reply, Request, search};

const SHORT_ID_LENGTH: usize = 4;

/// A cluster of one has no address for peers: it is reached where it runs.
pub fn ip(node: &NodeReport) -> Cell {
    Cell::text(ip_of(node))
}

pub fn ip_of(node: &NodeReport) -> IpAddr {
    node.info.address.map_or(Ipv4Addr::LOCALHOST.into(), |address| address.ip())
}

fn role_letters(node: &NodeReport) -> Cell {
    let mut letters: Vec<_> = node.info.roles.iter().map(|role| &role.name()[..1]).collect();
    letters.sort_unstable();
    Cell::text(if letters.is_empty() { "-".to_owned() } else { letters.concat() })
}

/// Each with its id as it is to be shown.
const NODES: &[Column<(String, NodeReport)>] = &[
    Column::optional("id,nodeId", "node id", |(id, _)| Cell::text(id)),
    Column::shown("ip,i", "address for peers", |(_, it)| ip(it)),
    Column::optional("port,po", "port for peers", |(_, it)| Cell::maybe(it.info.address, |at| Cell::count(at.port()))),
    Column::shown("node.role,r,role,nodeRole", "d: data, i: ingest, m: may be master, s: search", |(_, it)| {
        role_letters(it)
    }),
    Column::shown("master,m,cluster_manager", "*: the master", |(_, it)| {
        Cell::text(if it.is_master { "*" } else { "-" })
    }),
    Column::shown("name,n", "node name", |(_, it)| Cell::text(&it.info.name)),
    Column::optional("zone", "zone", |(_, it)| Cell::maybe(it.info.zone.as_ref(), Cell::text)),
    Column::optional("host", "Kubernetes node", |(_, it)| Cell::maybe(it.info.host.as_ref(), Cell::text)),
    Column::optional("tier", "tier", |(_, it)| Cell::maybe(it.info.tier.as_ref(), Cell::text)),
];

pub async fn nodes(mut request: Request) -> Result<Reply, ApiError> {
    let table = Table::new(NODES, &mut request)?;
    let id_length = if request.params.flag("full_id")? { usize::MAX } else { SHORT_ID_LENGTH };
    let row = |node: NodeReport| (node.id.to_string().chars().take(id_length).collect(), node);
    Ok(table.reply(request.node()?.nodes().await?.into_iter().map(row).collect()))
}

const MASTER: &[Column<NodeReport>] = &[
    Column::shown("id", "node id", |it| Cell::text(it.id)),
    Column::shown("host,h", "address for peers", ip),
    Column::shown("ip", "address for peers", ip),
    Column::shown("node,n", "node name", |it| Cell::text(&it.info.name)),
];

pub async fn master(mut request: Request) -> Result<Reply, ApiError> {
    let table = Table::new(MASTER, &mut request)?;
    Ok(table.reply(request.node()?.nodes().await?.into_iter().filter(|node| node.is_master).collect()))
}

const fn epoch<T>() -> Column<(Timestamp, T)> {
    Column::shown("epoch,t,time", "seconds since 1970", |(now, _)| Cell::text(now.as_second()))
}

const fn time_of_day<T>() -> Column<(Timestamp, T)> {
    Column::shown("timestamp,ts,hms", "time in UTC", |(now, _)| Cell::text(now.strftime("%H:%M:%S")))
}

const HEALTH: &[Column<(Timestamp, ClusterHealth)>] = &[
    epoch(),
    time_of_day(),
    Column::shown("cluster,cl", "cluster name", |(_, it)| Cell::text(&it.cluster_name)),
    Column::shown("status,st", "green, yellow or red", |(_, it)| Cell::text(it.health.status.name())),
    Column::shown("node.total,nt,nodeTotal", "nodes", |(_, it)| Cell::count(it.nodes)),
    Column::shown("node.data,nd,nodeData", "nodes that hold data", |(_, it)| Cell::count(it.data_nodes)),
    Column::shown("shards,sh", "active copies", |(_, it)| Cell::count(it.health.active)),
    Column::shown("pri,p", "active primaries", |(_, it)| Cell::count(it.health.active_primaries)),
    Column::shown("relo,r", "copies that are moving", |(_, it)| Cell::count(it.health.relocating)),
    Column::shown("init,i", "copies that are being built", |(_, it)| Cell::count(it.health.initializing)),
    Column::shown("unassign,u", "copies without a node", |(_, it)| Cell::count(it.health.unassigned)),
    Column::shown("active_shards_percent,asp", "share of copies that are active", |(_, it)| {
        Cell::text(format_args!("{:.1}%", it.active_shards_percent()))
    }),
];

pub async fn health(mut request: Request) -> Result<Reply, ApiError> {
    let with_time = request.params.boolean("ts")?.unwrap_or(true);
    let table = Table::new(if with_time { HEALTH } else { &HEALTH[2..] }, &mut request)?;
    let health = request.node()?.health(&HealthRequest::default()).await?;
    Ok(table.reply(vec![(Timestamp::now(), health)]))
}

const COUNT: &[Column<(Timestamp, u64)>] = &[
    epoch(),
    time_of_day(),
    Column::shown("count,dc,docs.count,docsCount", "searchable documents", |(_, count)| Cell::Count(*count)),
];

pub async fn count(mut request: Request) -> Result<Reply, ApiError> {
    let table = Table::new(COUNT, &mut request)?;
    // The table has nowhere to say that a shard is missing.
    let scope = SearchScope { allow_partial_results: false, ..request.indices()?.into() };
    let response = request.node()?.search(&scope, Arc::new(SearchRequest::counting(Query::default()))).await?;
    Ok(table.reply(vec![(Timestamp::now(), search::matches(&response))]))
}
