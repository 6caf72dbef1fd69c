//! The tables of indices and of shard copies.

use jiff::Timestamp;
use skerry_model::ApiError;
use skerry_model::api::{ExpandWildcards, Figures};
use skerry_node::reports::{CopyReport, IndexStats, NodeReport};

use super::cluster::ip;
use super::table::{Cell, Column, Table};
use crate::rest::cluster::STATUSES;
use crate::rest::{Reply, Request};

const INDICES: &[Column<IndexStats>] = &[
    Column::shown("health,h", "green, yellow or red", |it| Cell::text(it.health.name())),
    Column::shown("status,s", "open or closed", |it| Cell::text(if it.index.closed { "close" } else { "open" })),
    Column::shown("index,i,idx", "index name", |it| Cell::text(&it.index.name)),
    Column::shown("uuid,id", "index uuid", |it| Cell::text(it.index.uuid)),
    Column::shown("pri,p,shards.primary", "primary shards", |it| Cell::count(it.index.settings.number_of_shards)),
    Column::shown("rep,r,shards.replica", "replicas of each", |it| Cell::count(it.index.settings.number_of_replicas)),
    Column::shown("docs.count,dc,docsCount", "searchable documents", |it| Cell::Count(it.primaries().docs)),
    Column::shown("docs.deleted,dd,docsDeleted", "deleted documents", |it| Cell::Count(it.primaries().deleted_docs)),
    Column::shown("store.size,ss,storeSize", "size of all copies", |it| Cell::Bytes(it.total().store_bytes)),
    Column::shown("pri.store.size", "size of the primaries", |it| Cell::Bytes(it.primaries().store_bytes)),
    Column::optional("segments.count,sc,segmentsCount", "segments", |it| Cell::Count(it.total().segments)),
    Column::optional("creation.date,cd", "when it was created, in milliseconds", |it| Cell::Count(it.index.created_ms)),
    Column::optional("creation.date.string,cds", "when it was created", |it| {
        Cell::maybe(Timestamp::from_millisecond(it.index.created_ms.cast_signed()).ok(), Cell::text)
    }),
];

pub async fn indices(mut request: Request) -> Result<Reply, ApiError> {
    let (table, indices) = (Table::new(INDICES, &mut request)?, request.indices()?);
    let health = request.params.choice("health", &STATUSES)?;
    // It adds a primaries-only twin of columns that this table lacks.
    request.params.ignore(&["pri"]);
    let mut rows = request.node()?.stats(&indices.expanding(ExpandWildcards::VISIBLE)).await?.indices;
    rows.retain(|row| health.is_none_or(|wanted| row.health == wanted));
    Ok(table.reply(rows))
}

struct CopyRow {
    index: String,
    copy: CopyReport,
}

impl CopyRow {
    fn figure(&self, cell: fn(Figures) -> Cell) -> Cell {
        Cell::maybe(self.copy.figures, cell)
    }

    fn node(&self, cell: fn(&NodeReport) -> Cell) -> Cell {
        Cell::maybe(self.copy.node.as_ref(), cell)
    }
}

const SHARDS: &[Column<CopyRow>] = &[
    Column::shown("index,i,idx", "index name", |it| Cell::text(&it.index)),
    Column::shown("shard,s,sh", "shard number", |it| Cell::count(it.copy.shard)),
    Column::shown("prirep,p,pr", "primary or replica", |it| Cell::text(if it.copy.primary { "p" } else { "r" })),
    Column::shown("state,st", "state of the copy", |it| Cell::text(it.copy.state.name())),
    Column::shown("docs,d,dc", "searchable documents", |it| it.figure(|figures| Cell::Count(figures.docs))),
    Column::shown("store,sto", "size", |it| it.figure(|figures| Cell::Bytes(figures.store_bytes))),
    Column::shown("ip", "address of its node", |it| it.node(ip)),
    Column::optional("id", "id of its node", |it| it.node(|node| Cell::text(node.id))),
    Column::shown("node,n", "name of its node", |it| it.node(|node| Cell::text(&node.info.name))),
    Column::optional("segments.count,sc", "segments", |it| it.figure(|figures| Cell::Count(figures.segments))),
];

pub async fn shards(mut request: Request) -> Result<Reply, ApiError> {
    let (table, indices) = (Table::new(SHARDS, &mut request)?, request.indices()?);
    let rows =
        request.node()?.stats(&indices.expanding(ExpandWildcards::ALL)).await?.indices.into_iter().flat_map(|stats| {
            stats.copies.into_iter().map(move |copy| CopyRow { index: stats.index.name.clone(), copy })
        });
    Ok(table.reply(rows.collect()))
}
