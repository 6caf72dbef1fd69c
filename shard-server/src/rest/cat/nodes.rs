//! The tables of what nodes tell of themselves.

use std::convert::Infallible;
use std::time::Duration;

use skerry_model::{ApiError, units};
use skerry_node::reports::{NodeReport, Role};
use skerry_node::vitals::{DiskUsage, PendingChange, PoolVitals};

use super::cluster::ip;
use super::table::{Cell, Column, Table};
use crate::rest::nodes::{Survey, attributes, pending_changes};
use crate::rest::params::split_list;
use crate::rest::{Reply, Request};
use skerry_model::names::is_listed;

pub fn used_bytes(disk: DiskUsage) -> u64 {
    disk.total_bytes.saturating_sub(disk.available_bytes)
}

pub fn millis(millis: u64) -> Cell {
    Cell::text(units::format_duration(Duration::from_millis(millis)))
}

#[derive(Default)]
struct Allocation {
    copies: u64,
    store_bytes: Option<u64>,
    disk: Option<DiskUsage>,
    /// `None` in the row of the unassigned copies.
    node: Option<NodeReport>,
}

const ALLOCATION: &[Column<Allocation>] = &[
    Column::shown("shards,s", "copies on the node", |it| Cell::Count(it.copies)),
    Column::shown("disk.indices,di,diskIndices", "their size", |it| Cell::maybe(it.store_bytes, Cell::Bytes)),
    Column::shown("disk.used,du,diskUsed", "disk in use", |it| Cell::maybe(it.disk.map(used_bytes), Cell::Bytes)),
    Column::shown("disk.avail,da,diskAvail", "disk left", |it| {
        Cell::maybe(it.disk, |disk| Cell::Bytes(disk.available_bytes))
    }),
    Column::shown("disk.total,dt,diskTotal", "size of the disk", |it| {
        Cell::maybe(it.disk, |disk| Cell::Bytes(disk.total_bytes))
    }),
    Column::shown("disk.percent,dp,diskPercent", "share of the disk in use", |it| {
        Cell::maybe(it.disk, |disk| Cell::Count(used_bytes(disk) * 100 / disk.total_bytes.max(1)))
    }),
    Column::shown("host,h", "address for peers", |it| Cell::maybe(it.node.as_ref(), ip)),
    Column::shown("ip", "address for peers", |it| Cell::maybe(it.node.as_ref(), ip)),
    Column::shown("node,n", "node name", |it| {
        Cell::text(it.node.as_ref().map_or("UNASSIGNED", |node| node.info.name.as_str()))
    }),
];

pub async fn allocation(mut request: Request) -> Result<Reply, ApiError> {
    let (table, mut rows) = (Table::new(ALLOCATION, &mut request)?, Vec::new());
    for (node, vitals) in Survey::take(&mut request).await?.answers {
        if node.info.has(Role::Data) || node.info.has(Role::Search) {
            let (copies, store_bytes) = (vitals.copies.len() as u64, Some(vitals.figures().store_bytes));
            rows.push(Allocation { copies, store_bytes, disk: vitals.host.disk, node: Some(node) });
        }
    }
    let unassigned = request.node()?.current_state().await?.health().unassigned;
    rows.extend((unassigned > 0).then(|| Allocation { copies: unassigned.into(), ..Allocation::default() }));
    Ok(table.reply(rows))
}

const ATTRIBUTES: &[Column<(NodeReport, &str, String)>] = &[
    Column::shown("node,name", "node name", |(node, ..)| Cell::text(&node.info.name)),
    Column::optional("id,nodeId", "node id", |(node, ..)| Cell::text(node.id)),
    Column::shown("host,h", "address for peers", |(node, ..)| ip(node)),
    Column::shown("ip,i", "address for peers", |(node, ..)| ip(node)),
    Column::shown("attr,attr.name", "attribute", |(_, name, _)| Cell::text(name)),
    Column::shown("value,attr.value", "its value", |(.., value)| Cell::text(value)),
];

pub async fn node_attributes(mut request: Request) -> Result<Reply, ApiError> {
    let (table, mut rows) = (Table::new(ATTRIBUTES, &mut request)?, Vec::new());
    for node in request.node()?.nodes().await? {
        rows.extend(attributes(&node).into_iter().map(|(name, value)| (node.clone(), name, value)));
    }
    Ok(table.reply(rows))
}

const POOLS: &[Column<(NodeReport, PoolVitals)>] = &[
    Column::shown("node_name,nn", "node name", |(node, _)| Cell::text(&node.info.name)),
    Column::optional("node_id,id", "node id", |(node, _)| Cell::text(node.id)),
    Column::optional("host,h", "address for peers", |(node, _)| ip(node)),
    Column::optional("ip,i", "address for peers", |(node, _)| ip(node)),
    Column::shown("name,n", "pool name", |(_, pool)| Cell::text(&pool.name)),
    Column::optional("type,t", "pool type", |_| Cell::text("fixed")),
    Column::shown("active,a", "jobs that are running", |(_, pool)| Cell::Count(pool.active)),
    Column::optional("pool_size,psz", "threads", |(_, pool)| Cell::Count(pool.threads)),
    Column::shown("queue,q", "jobs that wait", |(_, pool)| Cell::Count(pool.queued)),
    Column::optional("queue_size,qs", "jobs that may wait", |(_, pool)| Cell::Count(pool.max_queued)),
    Column::shown("rejected,r", "jobs that were refused", |(_, pool)| Cell::Count(pool.rejected)),
    Column::optional("completed,c", "jobs that have ended", |(_, pool)| Cell::Count(pool.completed)),
    Column::optional("size,sz", "threads", |(_, pool)| Cell::Count(pool.threads)),
];

pub async fn thread_pool(mut request: Request) -> Result<Reply, ApiError> {
    let (table, mut rows) = (Table::new(POOLS, &mut request)?, Vec::new());
    let mut patterns = split_list(&request.path.names);
    patterns.extend(request.params.list("thread_pool_patterns"));
    for (node, vitals) in Survey::take(&mut request).await?.answers {
        let wanted = vitals.pools.into_iter().filter(|pool| is_listed(&patterns, &pool.name));
        rows.extend(wanted.map(|pool| (node.clone(), pool)));
    }
    Ok(table.reply(rows))
}

const PENDING: &[Column<PendingChange>] = &[
    Column::shown("insertOrder,o", "its number on the node that asked", |it| Cell::Count(it.number)),
    Column::shown("timeInQueue,t", "how long it has waited", |it| millis(it.waited_ms)),
    Column::shown("priority,p", "the same for all", |_| Cell::text("NORMAL")),
    Column::shown("source,s", "kind of change", |it| Cell::text(&it.kind)),
];

pub async fn pending_tasks(mut request: Request) -> Result<Reply, ApiError> {
    let table = Table::new(PENDING, &mut request)?;
    Ok(table.reply(pending_changes(&mut request).await?))
}

/// A column of a table that has no rows.
const fn vacant(names: &'static str, help: &'static str) -> Column<Infallible> {
    Column::shown(names, help, |row| match *row {})
}

const PLUGINS: &[Column<Infallible>] =
    &[vacant("name,n", "node name"), vacant("component,c", "plugin name"), vacant("version,v", "its version")];

/// Skerry's plugins belong to the cluster, and no node has one of its own.
pub async fn plugins(mut request: Request) -> Result<Reply, ApiError> {
    let table = Table::new(PLUGINS, &mut request)?;
    request.node()?;
    Ok(table.reply(Vec::new()))
}
