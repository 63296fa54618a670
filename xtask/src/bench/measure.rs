//! What a command costs, in time and in memory.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use wait4::Wait4;
use xtask::process::{Cost, read, show};

const BYTES_PER_MB: f64 = 1e6;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(1);

/// Runs two commands in turn. Returns the median seconds of each.
pub(super) fn race(commands: [Command; 2], runs: usize) -> Result<[f64; 2]> {
    let mut sides = commands.map(|command| (command, Vec::new()));
    for _ in 0..=runs {
        for (command, times) in &mut sides {
            times.push(seconds(command)?);
        }
    }
    Ok(sides.map(|(_, seconds)| median(seconds)))
}

pub(super) fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    read(command)?;
    Ok(start.elapsed().as_secs_f64())
}

/// The median of all runs but the first.
pub(super) fn median(mut seconds: Vec<f64>) -> f64 {
    median_of_all(seconds.split_off(1))
}

/// The median of the wall times, and that of the CPU times.
pub(super) fn median_cost(costs: impl IntoIterator<Item = Cost>) -> Cost {
    let (walls, cpus) = costs.into_iter().map(|cost| (cost.wall, cost.cpu)).unzip();
    Cost { wall: median_of_all(walls), cpu: median_of_all(cpus) }
}

pub(super) fn median_of_all(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

/// The seconds that a command takes, and the CPU seconds of its process without its children.
pub(super) fn wall_and_own(command: &mut Command) -> Result<(f64, f64)> {
    let start = Instant::now();
    let mut child = command.spawn()?;
    let pid = Pid::from_raw(child.id().try_into()?);
    // A process's clock goes when it is reaped.
    waitid(Id::Pid(pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)?;
    let wall = start.elapsed().as_secs_f64();
    let own = clock_getcpuclockid(pid)?.now()?;
    let status = child.wait()?;
    ensure!(status.success(), "`{}` failed ({status})", show(command));
    Ok((wall, Duration::from(own).as_secs_f64()))
}

/// The seconds that a command takes, and the most MB that it had resident.
pub(super) fn wall_and_resident(command: &mut Command) -> Result<(f64, f64)> {
    // A child's peak starts at its parent's, which the set-up has raised. This resets ours.
    fs::write("/proc/self/clear_refs", "5")?;
    let start = Instant::now();
    let end = command.spawn()?.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(end.status.success(), "`{}` failed ({})", show(command), end.status);
    Ok((seconds, end.rusage.maxrss as f64 / BYTES_PER_MB))
}

/// In MB. The kernel keeps no peak of anonymous memory, so this samples a run that is not timed.
pub(super) fn peak_anonymous(command: &mut Command) -> Result<f64> {
    let mut child = command.spawn()?;
    let mut peak = 0;
    let status = loop {
        let report = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        // A process that has ended has no such line.
        if let Some(size) = report.lines().find_map(|line| line.strip_prefix("RssAnon:")) {
            peak = peak.max(size.trim_end_matches("kB").trim().parse::<u64>()? * 1024);
        }
        match child.try_wait()? {
            Some(status) => break status,
            None => sleep(SAMPLE_INTERVAL),
        }
    };
    ensure!(status.success(), "`{}` failed ({status})", show(command));
    Ok(peak as f64 / BYTES_PER_MB)
}
