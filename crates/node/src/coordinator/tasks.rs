//! Reaching the tasks of every node.

use futures::future::join_all;
use serde_json::Value;
use skerry_model::api::Purpose;
use skerry_model::{ApiError, ErrorKind};
use tokio::time::timeout;

use super::{READ_PATIENCE, wall_clock_ms};
use crate::Node;
use crate::reports::NodeReport;
use crate::tasks::{
    Controls, LISTING, TaskAction, TaskId, TaskLabel, TaskOutcome, TaskReport, TaskRequest, task_not_found,
};

/// One node's tasks, or why it did not tell.
pub type NodeTasks = (NodeReport, Result<Vec<TaskReport>, ApiError>);

impl Node {
    /// Runs work that cannot be cancelled as a task, whose outcome can be asked for later.
    pub fn spawn_task(
        &self,
        label: TaskLabel,
        work: impl Future<Output = TaskOutcome> + Send + 'static,
    ) -> Result<TaskId, ApiError> {
        Ok(self
            .0
            .tasks
            .begin(label, self.owner(), wall_clock_ms(), Controls::default(), || Value::Null)?
            .spawn(work)
            .id)
    }

    /// Asks the nodes that the selectors choose, or with none every node.
    pub async fn tasks(
        &self,
        request: &TaskRequest,
        nodes: &[String],
        opaque_id: Option<String>,
    ) -> Result<Vec<NodeTasks>, ApiError> {
        let label = TaskLabel { action: LISTING.to_owned(), opaque_id, ..TaskLabel::default() };
        let _listed_itself = (request.action == TaskAction::Report)
            .then(|| self.0.tasks.begin(label, self.owner(), wall_clock_ms(), Controls::default(), || Value::Null));
        let state = self.current_state().await?;
        let asked = self.select_nodes(&state, nodes).into_iter();
        let asked = asked.filter(|node| request.id.is_none_or(|task| task.node == node.id));
        // Another's task can name any index.
        let owner = self.owner().filter(|_| self.resolver(&state).check("*", Purpose::Monitor).is_err());
        let request = TaskRequest { owner, ..request.clone() };
        let answers = join_all(asked.map(|node| self.tasks_on(node, request.clone()))).await;
        match request.id {
            Some(id) if answers.iter().all(|(_, tasks)| tasks.as_ref().is_ok_and(Vec::is_empty)) => {
                Err(task_not_found(id))
            }
            _ => Ok(answers),
        }
    }

    async fn tasks_on(&self, node: NodeReport, request: TaskRequest) -> NodeTasks {
        let patience = READ_PATIENCE.saturating_add(request.wait.unwrap_or_default());
        let reply = timeout(patience, self.ask(node.id, request)).await.ok().and_then(Result::ok);
        let reason = format!("node [{}] did not answer", node.info.name);
        (node, reply.ok_or_else(|| ErrorKind::NoShardAvailable.because(reason)))
    }
}
