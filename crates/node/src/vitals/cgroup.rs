//! The memory limit that Linux's control groups, of either version, put on this process.

use std::path::{Path, PathBuf};

use super::Memory;
use super::host::labelled;

/// Where one version keeps its groups, and what it calls their files.
struct Version {
    root: &'static str,
    limit: &'static str,
    usage: &'static str,
    droppable: &'static str,
}

const V1: Version = Version {
    root: "/sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    droppable: "total_inactive_file ",
};
const V2: Version =
    Version { root: "/sys/fs/cgroup", limit: "memory.max", usage: "memory.current", droppable: "inactive_file " };

/// Of the process's own group and those above it, the one with the lowest limit. Use is counted as the kubelet does:
/// without the cached files that are first to be dropped.
pub(super) fn memory(read: impl Fn(&Path) -> String) -> Option<Memory> {
    let membership = read(Path::new("/proc/self/cgroup"));
    let (version, own) = own_group(&membership)?;
    let number = |group: &Path, file| read(&group.join(file)).trim().parse::<u64>().ok();
    // A container may see its own group at the root, whatever path it is told.
    let groups = own.ancestors().take_while(|group| group.starts_with(version.root));
    let (total_bytes, group) = groups.filter_map(|group| Some((number(group, version.limit)?, group))).min()?;
    let droppable = labelled(&read(&group.join("memory.stat")), version.droppable).unwrap_or(0);
    Some(Memory { total_bytes, used_bytes: number(group, version.usage)?.saturating_sub(droppable) })
}

/// Each line is `id:controllers:path`. Version 2 names no controller, and has memory only if version 1 does not.
fn own_group(membership: &str) -> Option<(Version, PathBuf)> {
    let path_of = |controller| {
        let mut groups = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        groups.find(|(controllers, _)| controllers.split(',').any(|it| it == controller)).map(|(_, path)| path)
    };
    let (version, path) = path_of("memory").map(|path| (V1, path)).or_else(|| Some((V2, path_of("")?)))?;
    let group = Path::new(version.root).join(path.trim_start_matches('/'));
    Some((version, group))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_on_the_way_up_from_the_own_group_counts() {
        let files = [
            ("a/b/memory.max", "max\n"),
            ("a/memory.max", "900\n"),
            ("a/memory.current", "500\n"),
            ("a/memory.stat", "active_file 7\ninactive_file 100\n"),
            ("memory/c/memory.limit_in_bytes", "600\n"),
            ("memory/c/memory.usage_in_bytes", "60\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
            ("memory/memory.usage_in_bytes", "70\n"),
        ];
        for (case, membership, expected) in [
            ("version 2, limited by a parent", "0::/a/b\n", Some((900, 400))),
            ("version 2, unlimited", "0::/\n", None),
            ("version 1 beside 2", "4:cpu,memory:/c\n0::/a\n", Some((600, 60))),
            ("version 1 in a container", "4:memory:/not/mounted\n", Some((700, 70))),
            ("not Linux", "", None),
        ] {
            let read = |path: &Path| match path.strip_prefix("/sys/fs/cgroup") {
                Ok(path) => files.iter().find(|(name, _)| path == Path::new(name)).map_or("", |it| it.1).to_owned(),
                Err(_) => membership.to_owned(),
            };
            assert_eq!(memory(read).map(|it| (it.total_bytes, it.used_bytes)), expected, "{case}");
        }
    }
}
