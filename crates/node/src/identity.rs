//! Who a data directory belongs to.

use std::path::Path;

use serde::{Deserialize, Serialize};
use skerry_model::{ApiError, ErrorKind, NodeId};
use skerry_storage::{DirectoryLock, OsFileSystem, lock_directory, read_record, write_record};

const FILE_NAME: &str = "identity";

#[derive(Serialize, Deserialize)]
struct Identity {
    node: NodeId,
    /// `None` for a node that runs alone.
    cluster: Option<String>,
}

/// Locks the directory and returns its node's id, which is drawn on first use.
///
/// A directory serves one cluster for life: a member that ran alone would write a history of its own.
pub(crate) fn claim(data_dir: &Path, cluster: Option<String>) -> Result<(NodeId, DirectoryLock), ApiError> {
    let lock = lock_directory(data_dir)?;
    let path = data_dir.join(FILE_NAME);
    match read_record::<Identity>(&OsFileSystem, &path)? {
        Some(identity) if identity.cluster == cluster => Ok((identity.node, lock)),
        Some(identity) => Err(ErrorKind::IllegalArgument.because(format!(
            "{} holds the data of {}, and cannot be used by {}",
            data_dir.display(),
            describe(identity.cluster),
            describe(cluster)
        ))),
        None => {
            let node = NodeId(random_u64());
            write_record(&OsFileSystem, &path, &Identity { node, cluster })?;
            Ok((node, lock))
        }
    }
}

/// Drawn from the system's generator, so that pods started at the same instant still differ.
pub(crate) fn random_u64() -> u64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}

fn describe(cluster: Option<String>) -> String {
    cluster.map_or_else(|| "a node that runs alone".to_owned(), |name| format!("a member of cluster [{name}]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_keeps_its_node_and_serves_one_process_of_one_cluster() {
        let directory = tempfile::tempdir().unwrap();
        let claim = |cluster: Option<&str>| claim(directory.path(), cluster.map(str::to_owned));
        let refusal = |cluster| claim(cluster).err().unwrap().reason.clone();

        let (node, lock) = claim(Some("a")).unwrap();
        assert!(refusal(Some("a")).contains("in use by another process"));
        drop(lock);

        assert!(refusal(Some("b")).contains("a member of cluster [a]"));
        assert!(refusal(None).contains("a node that runs alone"));
        assert_eq!(claim(Some("a")).unwrap().0, node);
    }
}
