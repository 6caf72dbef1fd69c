//! The tables of segments and of recoveries.

use serde_json::json;
use skerry_model::ApiError;
use skerry_node::reports::{CopyReport, StatsResponse};
use skerry_node::shards::{CopyDetails, Recovery, SegmentDetails};

use super::cluster::ip;
use super::nodes::millis;
use super::table::{Cell, Column, Table};
use crate::rest::{Reply, Request};

struct Row<T> {
    index: String,
    copy: CopyReport,
    item: T,
}

fn rows<T>(stats: StatsResponse, items: impl Fn(CopyDetails) -> Vec<T>) -> Vec<Row<T>> {
    let mut rows = Vec::new();
    for index in stats.indices {
        for mut copy in index.copies {
            let items = copy.details.take().map(&items).unwrap_or_default();
            rows.extend(items.into_iter().map(|item| Row {
                index: index.index.name.clone(),
                copy: copy.clone(),
                item,
            }));
        }
    }
    rows
}

const SEGMENTS: &[Column<Row<SegmentDetails>>] = &[
    Column::shown("index,i,idx", "index name", |it| Cell::text(&it.index)),
    Column::shown("shard,s,sh", "shard number", |it| Cell::count(it.copy.shard)),
    Column::shown("prirep,p,pr", "primary or replica", |it| Cell::text(if it.copy.primary { "p" } else { "r" })),
    Column::shown("ip", "address of its node", |it| Cell::maybe(it.copy.node.as_ref(), ip)),
    Column::optional("id", "id of its node", |it| Cell::maybe(it.copy.node.as_ref(), |node| Cell::text(node.id))),
    Column::shown("segment,seg", "segment name", |it| Cell::text(&it.item.name)),
    Column::shown("docs.count,dc,docsCount", "documents", |it| Cell::count(it.item.docs)),
    Column::shown("docs.deleted,dd,docsDeleted", "deleted documents", |it| Cell::count(it.item.deleted_docs)),
    Column::shown("size,si", "size", |it| Cell::Bytes(it.item.bytes)),
];

pub async fn segments(mut request: Request) -> Result<Reply, ApiError> {
    let (table, indices) = (Table::new(SEGMENTS, &mut request)?, request.indices()?);
    Ok(table.reply(rows(request.node()?.copy_details(&indices).await?, |details| details.segments)))
}

const RECOVERIES: &[Column<Row<Recovery>>] = &[
    Column::shown("index,i,idx", "index name", |it| Cell::text(&it.index)),
    Column::shown("shard,s,sh", "shard number", |it| Cell::count(it.copy.shard)),
    Column::optional("start_time_millis,start_millis", "its start", |it| Cell::Count(it.item.started_ms)),
    Column::optional("stop_time_millis,stop_millis", "its end", |it| Cell::maybe(it.item.finished_ms, Cell::Count)),
    Column::shown("time,t,ti", "how long it took", |it| {
        Cell::maybe(it.item.finished_ms, |end| millis(end.saturating_sub(it.item.started_ms)))
    }),
    Column::shown("type,ty", "where the data came from", |it| {
        Cell::maybe(json!(it.item.source).as_str().map(str::to_lowercase), Cell::Text)
    }),
    Column::shown("stage,st", "index or done", |it| Cell::text(it.item.finished_ms.map_or("index", |_| "done"))),
    Column::shown("target_host,thost", "address of its node", |it| Cell::maybe(it.copy.node.as_ref(), ip)),
    Column::shown("target_node,tnode", "name of its node", |it| {
        Cell::maybe(it.copy.node.as_ref(), |node| Cell::text(&node.info.name))
    }),
    Column::shown("files_recovered,fr", "new files", |it| Cell::Count(it.item.files.files - it.item.reused.files)),
    Column::shown("files_total,tf", "all files", |it| Cell::Count(it.item.files.files)),
    Column::shown("bytes_recovered,br", "new bytes", |it| Cell::Bytes(it.item.files.bytes - it.item.reused.bytes)),
    Column::shown("bytes_total,tb", "all bytes", |it| Cell::Bytes(it.item.files.bytes)),
];

pub async fn recovery(mut request: Request) -> Result<Reply, ApiError> {
    request.params.only("detailed", "false")?;
    let (table, indices) = (Table::new(RECOVERIES, &mut request)?, request.indices()?);
    let active_only = request.params.flag("active_only")?;
    let mut rows = rows(request.node()?.copy_details(&indices).await?, |details| vec![details.recovery]);
    rows.retain(|row| !active_only || row.item.finished_ms.is_none());
    Ok(table.reply(rows))
}
