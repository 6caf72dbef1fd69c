//! The table of running tasks.

use jiff::Timestamp;
use skerry_model::{ApiError, units};
use skerry_node::reports::NodeReport;
use skerry_node::tasks::{TaskAction, TaskReport};

use super::cluster::ip;
use super::table::{Cell, Column, Table};
use crate::rest::{Reply, Request};

/// The last is shown with `detailed`.
const TASKS: &[Column<(NodeReport, TaskReport)>] = &[
    Column::shown("action,ac", "what it does", |(_, task)| Cell::text(&task.label.action)),
    Column::shown("task_id,ti", "task id", |(_, task)| Cell::text(task.id)),
    Column::shown("parent_task_id,pti", "id of its parent", |_| Cell::text("-")),
    Column::shown("type,ty", "task type", |_| Cell::text("transport")),
    Column::shown("start_time,start", "start, in milliseconds", |(_, task)| Cell::Count(task.started_ms)),
    Column::shown("timestamp,ts,hms,hhmmss", "time of day at its start", |(_, task)| {
        Cell::maybe(Timestamp::from_millisecond(task.started_ms.cast_signed()).ok(), |at| Cell::text(at.strftime("%T")))
    }),
    Column::shown("running_time,time", "running time", |(_, task)| {
        Cell::text(units::format_duration(task.running_time))
    }),
    Column::optional("node_id,ni", "id of its node", |(node, _)| Cell::text(node.id)),
    Column::shown("ip,i", "address of its node", |(node, _)| ip(node)),
    Column::shown("node,n", "name of its node", |(node, _)| Cell::text(&node.info.name)),
    Column::optional("x_opaque_id,x", "X-Opaque-Id", |(_, task)| {
        Cell::maybe(task.label.opaque_id.as_ref(), Cell::text)
    }),
    Column::shown("description,desc", "what it works on", |(_, task)| {
        Cell::text(Some(task.label.description.as_str()).filter(|text| !text.is_empty()).unwrap_or("-"))
    }),
];

pub async fn tasks(mut request: Request) -> Result<Reply, ApiError> {
    let columns = if request.params.flag("detailed")? { TASKS } else { &TASKS[..TASKS.len() - 1] };
    let table = Table::new(columns, &mut request)?;
    let answers = crate::rest::tasks::ask(&mut request, TaskAction::Report).await?.into_iter();
    let rows = answers.flat_map(|(node, tasks)| tasks.into_iter().flatten().map(move |task| (node.clone(), task)));
    Ok(table.reply(rows.collect()))
}
