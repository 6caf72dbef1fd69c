//! `_cat`: tables for people.

mod cluster;
mod copies;
mod indices;
mod names;
mod nodes;
mod snapshots;
mod table;
mod tasks;

use skerry_model::ApiError;

pub use self::cluster::{count, health, ip_of, master, nodes};
pub use self::copies::{recovery, segments};
pub use self::indices::{indices, shards};
pub use self::names::{aliases, templates};
pub use self::nodes::{allocation, node_attributes, pending_tasks, plugins, thread_pool};
pub use self::snapshots::{repositories, snapshots};
pub use self::tasks::tasks;
use super::{Reply, Request, routes};

pub async fn list(mut request: Request) -> Result<Reply, ApiError> {
    request.params.ignore(&["help"]);
    request.node()?;
    Ok(Reply::text(routes::paths_under("/_cat/").fold("=^.^=\n".to_owned(), |text, path| text + &path + "\n")))
}
