//! How much memory is left for one more job, on the machine and in our control groups.

use std::fs;
use std::path::Path;

/// The typical peak of a compile of GPU code. Jobs that have just started will still grow to it.
const BYTES_PER_JOB: u64 = 512 << 20;

/// The names of a control group's files, in one of the two versions.
struct Controller {
    root: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// The line of `memory.stat` with the part of the usage that the kernel can simply drop.
    page_cache: [&'static str; 2],
}

const VERSION_1: Controller = Controller {
    root: "/sys/fs/cgroup/memory",
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    page_cache: ["total_inactive_file", "total_active_file"],
};

const VERSION_2: Controller = Controller {
    root: "/sys/fs/cgroup",
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    page_cache: ["inactive_file", "active_file"],
};

/// Whether that many jobs of ours could run at once.
pub(crate) fn suffices_for(jobs: usize) -> bool {
    let machine = field(&read("/proc/meminfo"), "MemAvailable:").map(|kibibytes| kibibytes << 10);
    let groups = read("/proc/self/cgroup");
    let groups = memory_groups(&groups).filter_map(|(version, group)| version.room_in(group));
    groups.chain(machine).all(|room| room >= jobs as u64 * BYTES_PER_JOB)
}

/// The groups in the text of `/proc/self/cgroup` that may limit memory.
fn memory_groups(text: &str) -> impl Iterator<Item = (&'static Controller, &str)> {
    text.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
        ("", group) => Some((&VERSION_2, group)),
        (names, group) if names.split(',').any(|it| it == "memory") => Some((&VERSION_1, group)),
        _ => None,
    })
}

impl Controller {
    /// The limits of parent groups apply too. In a container, only the root group has files.
    fn room_in(&self, group: &str) -> Option<u64> {
        let room = |group: &Path| {
            let dir = Path::new(self.root).join(group);
            let number = |name: &str| read(dir.join(name)).trim().parse::<u64>().ok();
            let limit = self.limits.iter().filter_map(|name| number(name)).min()?;
            let statistics = read(dir.join("memory.stat"));
            let cached: u64 = self.page_cache.iter().filter_map(|it| field(&statistics, it)).sum();
            Some(limit.saturating_sub(number(self.usage)?.saturating_sub(cached)))
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(room).min()
    }
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The number after `name`, at the start of a line.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut fields = line.split_whitespace();
        (fields.next()? == name).then(|| fields.next()?.parse().ok())?
    })
}

/// Whatever comes before it, a line of the kernel's is read.
#[cfg(feature = "fuzzing")]
pub fn check_reports(text: &str) {
    let first = field(text, "active_file");
    assert_eq!(field(&format!("{text}\nactive_file 7\n"), "active_file"), first.or(Some(7)));
    let groups = format!("{text}\n4:cpu,memory:/a:b\n");
    assert_eq!(memory_groups(&groups).last().map(|(_, group)| group), Some("/a:b"));
}
