//! The tables of repositories and of snapshots.

use jiff::Timestamp;
use serde_json::Value;
use skerry_model::ApiError;
use skerry_snapshot::Ended;

use super::nodes::millis;
use super::table::{Cell, Column, Table};
use crate::rest::params::split_list;
use crate::rest::snapshots::{Listed, list};
use crate::rest::{Reply, Request};

const REPOSITORIES: &[Column<(String, Value)>] = &[
    Column::shown("id,repoId", "repository name", |(name, _)| Cell::text(name)),
    Column::shown("type,t", "its type", |(_, body)| Cell::maybe(body["type"].as_str(), Cell::text)),
];

pub async fn repositories(mut request: Request) -> Result<Reply, ApiError> {
    let table = Table::new(REPOSITORIES, &mut request)?;
    Ok(table.reply(request.node()?.repositories(&[]).await?.into_iter().collect()))
}

fn time_of_day(time_ms: u64) -> Cell {
    Cell::maybe(Timestamp::from_millisecond(time_ms as i64).ok(), |time| Cell::text(time.strftime("%H:%M:%S")))
}

fn shards(ended: &Ended, which: usize) -> Cell {
    Cell::count(ended.shard_counts()[which])
}

const SNAPSHOTS: &[Column<Listed>] = &[
    Column::shown("id,snapshot", "snapshot name", |it| Cell::text(&it.begun.name)),
    Column::shown("status,s", "how it went", |it| Cell::text(it.ended.state.name())),
    Column::shown("start_epoch,ste,startEpoch", "start, in seconds since 1970", |it| {
        Cell::Count(it.begun.started_ms / 1000)
    }),
    Column::shown("start_time,sti,startTime", "start, in UTC", |it| time_of_day(it.begun.started_ms)),
    Column::shown("end_epoch,ete,endEpoch", "end, in seconds since 1970", |it| Cell::Count(it.ended.ended_ms / 1000)),
    Column::shown("end_time,eti,endTime", "end, in UTC", |it| time_of_day(it.ended.ended_ms)),
    Column::shown("duration,dur", "how long it took", |it| millis(it.duration_ms())),
    Column::shown("indices,i", "indices", |it| Cell::Count(it.ended.indices.len() as u64)),
    Column::shown("successful_shards,ss", "shards that it holds", |it| shards(&it.ended, 1)),
    Column::shown("failed_shards,fs", "shards that it lacks", |it| shards(&it.ended, 2)),
    Column::shown("total_shards,ts", "all shards", |it| shards(&it.ended, 0)),
    Column::shown("reason,r", "why it failed", |it| Cell::maybe(it.ended.reason.as_ref(), Cell::text)),
];

pub async fn snapshots(mut request: Request) -> Result<Reply, ApiError> {
    let table = Table::new(SNAPSHOTS, &mut request)?;
    request.params.flag("ignore_unavailable")?;
    Ok(table.reply(list(request.node()?, &split_list(&request.path.id), &[], false).await?))
}
