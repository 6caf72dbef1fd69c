//! The tables of nodes, and the one-line summaries.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use jiff::Timestamp;
use skerry_dsl::{Query, SearchRequest};
use skerry_model::ApiError;
use skerry_model::api::SearchScope;
use skerry_node::reports::{ClusterHealth, HealthRequest, NodeReport};
use skerry_node::vitals::Vitals;

use super::nodes::{millis, used_bytes};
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

struct NodeRow {
    /// As it is to be shown.
    id: String,
    node: NodeReport,
    vitals: Option<Vitals>,
}

impl NodeRow {
    fn vital(&self, cell: fn(&Vitals) -> Option<Cell>) -> Cell {
        self.vitals.as_ref().and_then(cell).unwrap_or(Cell::Empty)
    }

    fn load(&self, at: usize) -> Cell {
        let loads = self.vitals.as_ref().and_then(|vitals| vitals.host.load_average);
        Cell::maybe(loads, |loads| Cell::Text(format!("{:.2}", loads[at])))
    }
}

const NODES: &[Column<NodeRow>] = &[
    Column::optional("id,nodeId", "node id", |it| Cell::text(&it.id)),
    Column::shown("ip,i", "address for peers", |it| ip(&it.node)),
    Column::optional("port,po", "port for peers", |it| Cell::maybe(it.node.info.address, |at| Cell::count(at.port()))),
    Column::shown("node.role,r,role,nodeRole", "d: data, i: ingest, m: may be master, s: search", |it| {
        role_letters(&it.node)
    }),
    Column::shown("master,m,cluster_manager", "*: the master", |it| {
        Cell::text(if it.node.is_master { "*" } else { "-" })
    }),
    Column::shown("name,n", "node name", |it| Cell::text(&it.node.info.name)),
    Column::optional("zone", "zone", |it| Cell::maybe(it.node.info.zone.as_ref(), Cell::text)),
    Column::optional("host", "Kubernetes node", |it| Cell::maybe(it.node.info.host.as_ref(), Cell::text)),
    Column::optional("tier", "tier", |it| Cell::maybe(it.node.info.tier.as_ref(), Cell::text)),
    Column::optional("version,v", "Skerry's version", |it| Cell::text(&it.node.info.version)),
    Column::optional("pid,p", "process id", |it| it.vital(|it| Some(Cell::count(it.host.pid)))),
    Column::optional("http_address,http", "REST address", |it| it.vital(|it| Some(Cell::text(it.http_address)))),
    Column::optional("uptime,u", "time since its start", |it| it.vital(|it| Some(millis(it.host.uptime_ms)))),
    Column::optional("cpu", "its recent share of the CPU", |it| it.vital(|it| it.host.cpu_percent.map(Cell::Count))),
    Column::optional("load_1m,l", "load over 1 minute", |it| it.load(0)),
    Column::optional("load_5m", "load over 5 minutes", |it| it.load(1)),
    Column::optional("load_15m", "load over 15 minutes", |it| it.load(2)),
    Column::optional("ram.current,rc,ramCurrent", "memory in use", |it| {
        it.vital(|it| Some(Cell::Bytes(it.host.memory?.used_bytes)))
    }),
    Column::optional("ram.percent,rp,ramPercent", "share of memory in use", |it| {
        it.vital(|it| Some(Cell::Count(it.host.memory?.used_percent())))
    }),
    Column::optional("ram.max,rm,ramMax", "memory", |it| it.vital(|it| Some(Cell::Bytes(it.host.memory?.total_bytes)))),
    Column::optional("file_desc.current,fdc,fileDescriptorCurrent", "open files", |it| {
        it.vital(|it| it.host.open_files.map(Cell::Count))
    }),
    Column::optional("file_desc.max,fdm,fileDescriptorMax", "limit on open files", |it| {
        it.vital(|it| it.host.max_open_files.map(Cell::Count))
    }),
    Column::optional("disk.total,dt,diskTotal", "size of the disk", |it| {
        it.vital(|it| Some(Cell::Bytes(it.host.disk?.total_bytes)))
    }),
    Column::optional("disk.used,du,diskUsed", "disk in use", |it| {
        it.vital(|it| Some(Cell::Bytes(used_bytes(it.host.disk?))))
    }),
    Column::optional("disk.avail,d,da,disk,diskAvail", "disk left", |it| {
        it.vital(|it| Some(Cell::Bytes(it.host.disk?.available_bytes)))
    }),
    Column::optional("disk.used_percent,dup,diskUsedPercent", "share of the disk in use", |it| {
        let percent = it.vitals.as_ref().and_then(|vitals| vitals.host.disk);
        let percent = percent.map(|disk| 100.0 * used_bytes(disk) as f64 / disk.total_bytes.max(1) as f64);
        Cell::maybe(percent, |percent| Cell::Text(format!("{percent:.2}")))
    }),
];

pub async fn nodes(mut request: Request) -> Result<Reply, ApiError> {
    // The default columns come from the state, so they do not wait for a node that is frozen.
    let needs_vitals = request.params.has("h") || request.params.has("s");
    let table = Table::new(NODES, &mut request)?;
    let id_length = if request.params.flag("full_id")? { usize::MAX } else { SHORT_ID_LENGTH };
    let row = |node: NodeReport, vitals: Option<Vitals>| NodeRow {
        id: node.id.to_string().chars().take(id_length).collect(),
        node,
        vitals,
    };
    let rows = match needs_vitals {
        true => request.node()?.vitals(&[]).await?.into_iter().map(|(node, vitals)| row(node, vitals.ok())).collect(),
        false => request.node()?.nodes().await?.into_iter().map(|node| row(node, None)).collect(),
    };
    Ok(table.reply(rows))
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
