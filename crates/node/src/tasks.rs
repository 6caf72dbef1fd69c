//! Long work that this node runs for a client, which any node can watch, throttle and cancel.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, ErrorKind, NodeId};
use skerry_transport::{Call, Lane, Transport};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// The action of a request for the list of tasks, which is in that list itself.
pub(crate) const LISTING: &str = "cluster:monitor/tasks/lists";
const MAX_RUNNING: usize = 1000;
/// The outcomes of older tasks are forgotten.
const MAX_FINISHED: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TaskId {
    pub node: NodeId,
    pub number: u64,
}

/// What a finished task answers. Work that was done in part has a body and a status that is not 200.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskResponse {
    pub status: u16,
    pub body: Value,
}

pub type TaskOutcome = Result<TaskResponse, ApiError>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskLabel {
    /// As Elasticsearch names it, such as `indices:data/write/reindex`.
    pub action: String,
    pub description: String,
    /// The request's `X-Opaque-Id`.
    pub opaque_id: Option<String>,
    pub is_cancellable: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskReport {
    pub id: TaskId,
    pub label: TaskLabel,
    pub started_ms: u64,
    pub running_time: Duration,
    pub is_cancelled: bool,
    /// Null if it has none.
    pub status: Value,
    /// `None` while it runs.
    pub outcome: Option<TaskOutcome>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum TaskAction {
    #[default]
    Report,
    Cancel,
    /// To so many documents in a second. `None` is no limit.
    Throttle(Option<f64>),
}

/// What to do with which tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskRequest {
    pub action: TaskAction,
    /// Only by its id is a task found after it has finished.
    pub id: Option<TaskId>,
    /// Patterns of their actions. None at all means any.
    pub actions: Vec<String>,
    /// How long to wait for them to finish.
    pub wait: Option<Duration>,
    /// Only the tasks that this caller began. The coordinator sets it.
    pub owner: Option<String>,
}

impl Call for TaskRequest {
    const NAME: &'static str = "tasks";
    const LANE: Lane = Lane::Request;
    type Reply = Vec<TaskReport>;
}

type Status = Box<dyn Fn() -> Value + Send + Sync>;

pub(crate) struct Task {
    pub id: TaskId,
    label: TaskLabel,
    /// None for a caller who may do anything.
    owner: Option<String>,
    started: (u64, Instant),
    controls: Controls,
    status: Status,
    end: watch::Sender<Option<(Duration, Option<TaskOutcome>)>>,
}

/// How a task is told to stop or to change its pace.
#[derive(Clone, Default)]
pub(crate) struct Controls {
    pub cancelled: CancellationToken,
    pub per_second: watch::Sender<Option<f64>>,
}

pub(crate) struct Tasks {
    node: NodeId,
    table: Mutex<Table>,
}

struct Table {
    next_number: u64,
    running: BTreeMap<u64, Arc<Task>>,
    finished: VecDeque<Arc<Task>>,
}

/// Lists a task as running until it is dropped, however its work ends.
pub(crate) struct Running {
    tasks: Arc<Tasks>,
    task: Arc<Task>,
    /// Kept for those who ask later, if it is set.
    outcome: Option<TaskOutcome>,
}

impl Tasks {
    /// Numbers start at the time, so that an id from before a restart finds no other task.
    pub fn start(transport: &Transport, node: NodeId, now_ms: u64) -> Arc<Self> {
        let table = Table { next_number: now_ms, running: BTreeMap::new(), finished: VecDeque::new() };
        let tasks = Arc::new(Self { node, table: Mutex::new(table) });
        let serving = tasks.clone();
        transport.on_call(move |_, request: TaskRequest| serving.clone().answer(request));
        tasks
    }

    pub fn begin(
        self: &Arc<Self>,
        label: TaskLabel,
        owner: Option<String>,
        now_ms: u64,
        controls: Controls,
        status: impl Fn() -> Value + Send + Sync + 'static,
    ) -> Result<Running, ApiError> {
        let mut table = self.table.lock();
        // Listing stays possible, since that is how the others are found.
        if label.action != LISTING && table.running.len() >= MAX_RUNNING {
            return Err(ErrorKind::Rejected.because(format!("this node already runs {MAX_RUNNING} tasks")));
        }
        table.next_number += 1;
        let id = TaskId { node: self.node, number: table.next_number };
        let (started, status, end) = ((now_ms, Instant::now()), Box::new(status), watch::Sender::new(None));
        let task = Arc::new(Task { id, label, owner, started, controls, status, end });
        table.running.insert(id.number, task.clone());
        Ok(Running { tasks: self.clone(), task, outcome: None })
    }

    async fn answer(self: Arc<Self>, request: TaskRequest) -> Vec<TaskReport> {
        let mut chosen = self.choose(&request);
        chosen.retain(|task| match request.action {
            TaskAction::Report => request.wait.is_none() || task.label.action != LISTING,
            TaskAction::Cancel | TaskAction::Throttle(_) => task.label.is_cancellable,
        });
        for Controls { cancelled, per_second } in chosen.iter().filter(|task| task.is_running()).map(|it| &it.controls)
        {
            match request.action {
                TaskAction::Report => {}
                TaskAction::Cancel => cancelled.cancel(),
                TaskAction::Throttle(rate) => drop(per_second.send_replace(rate)),
            }
        }
        if let Some(limit) = request.wait {
            tokio::time::timeout(limit, futures::future::join_all(chosen.iter().map(|task| task.ended()))).await.ok();
        }
        chosen.iter().map(|task| task.report()).collect()
    }

    fn choose(&self, request: &TaskRequest) -> Vec<Arc<Task>> {
        let is_chosen = |task: &&Arc<Task>| {
            request.id.is_none_or(|id| id == task.id)
                && (request.owner.is_none() || request.owner == task.owner)
                && (request.actions.is_empty()
                    || request.actions.iter().any(|it| wildcard_match(it, &task.label.action)))
        };
        let table = self.table.lock();
        let finished = table.finished.iter().filter(|_| request.id.is_some());
        table.running.values().chain(finished).filter(is_chosen).cloned().collect()
    }
}

impl Task {
    fn is_running(&self) -> bool {
        self.end.borrow().is_none()
    }

    pub async fn ended(&self) -> Option<TaskOutcome> {
        self.end.subscribe().wait_for(Option::is_some).await.ok()?.clone()?.1
    }

    fn report(&self) -> TaskReport {
        let (running_time, outcome) = self.end.borrow().clone().unwrap_or_else(|| (self.started.1.elapsed(), None));
        TaskReport {
            id: self.id,
            label: self.label.clone(),
            started_ms: self.started.0,
            running_time,
            is_cancelled: self.controls.cancelled.is_cancelled(),
            status: (self.status)(),
            outcome,
        }
    }
}

impl Running {
    pub fn id(&self) -> TaskId {
        self.task.id
    }

    pub fn spawn(mut self, work: impl Future<Output = TaskOutcome> + Send + 'static) -> Arc<Task> {
        let task = self.task.clone();
        tokio::spawn(async move {
            self.outcome = Some(work.await);
            drop(self);
        });
        task
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut table = self.tasks.table.lock();
        table.running.remove(&self.task.id.number);
        if self.outcome.is_some() {
            table.finished.push_front(self.task.clone());
            table.finished.truncate(MAX_FINISHED);
        }
        self.task.end.send_replace(Some((self.task.started.1.elapsed(), self.outcome.take())));
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.node, self.number)
    }
}

impl FromStr for TaskId {
    type Err = ApiError;

    fn from_str(text: &str) -> Result<Self, ApiError> {
        let parts = text.split_once(':').and_then(|(node, number)| Some((node, number.parse().ok()?)));
        let (node, number) =
            parts.ok_or_else(|| ErrorKind::IllegalArgument.because(format!("malformed task id {text}")))?;
        Ok(Self { node: node.parse().map_err(|_| task_not_found(text))?, number })
    }
}

pub(crate) fn task_not_found(id: impl fmt::Display) -> ApiError {
    ErrorKind::ResourceNotFound.because(format!("task [{id}] is not running, and no live node has its outcome"))
}
