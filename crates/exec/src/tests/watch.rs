//! What the kernel's reports say about a child.

use super::*;
use crate::{Access, Processes};

/// A static program stands for one with another C library, since nothing tells them apart.
#[test]
fn the_time_zone_counts_as_used_where_a_child_could_hide_that() {
    if let Some(dir) = if_alone() {
        let uses_zone = |name| {
            let outcome = Processes::new(&dir, None).watch(&[dir.join(name).into()], "@").unwrap();
            outcome.accesses.unwrap().iter().any(Access::is_of_the_time_zone)
        };
        assert!(!uses_zone("dynamic"));
        assert_eq!(uses_zone("static"), env::var("TZ").is_ok_and(|it| it != ":UTC"));
        return;
    }
    let dir = TestDir::new();
    let source = dir.file("idle.c", "int main() {}");
    for (name, flag) in [("dynamic", "-O0"), ("static", "-static")] {
        let mut cc = process::Command::new("cc");
        assert!(
            cc.arg(flag).arg(&source).arg("-o").arg(dir.path(name)).status().unwrap().success()
        );
    }
    for zone in ["-uTZ", "TZ=", "TZ=UTC", "TZ=JST-9", "TZ=:UTC"] {
        assert_passes(&mut alone(&[zone], source.parent().unwrap()));
    }
}
