//! A cc1 job. An exact build runs it as clang would, in one process. An incremental build takes one
//! with ordinary flags apart, so that an edit costs as little as it can.

mod compilation;
mod front_end;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod headers;
mod incremental;
mod ir;
mod leading;
mod preamble;

use cache::{DependencyTracker, Uncacheable};
use job::Role;

pub(crate) use compilation::Compile;
use front_end::Workspace;
use headers::Seen;

use crate::cached_job::{CachedJob, Context, Done};
use crate::scan;

pub(crate) fn run(
    compile: &Compile,
    job: &CachedJob<'_>,
    watch: &mut DependencyTracker,
    context: &Context<'_>,
) -> Option<Done> {
    if compile.line.language() == "ir" {
        let output = job.call.run_as(Role::Compile, &compile.line.words(), context)?;
        return Some(Done::new(output, compile.observe_named(job, watch)));
    }
    compile.announce_searches(watch);
    let folder = tempfile::tempdir_in(&job.shared.scratch).ok()?;
    let is_clock_known = compile.line.has(&["-source-date-epoch"])
        || compile.text.as_deref().is_some_and(scan::names_clock);
    // A compile that trips the guard runs twice, so one that did so last time goes without.
    let (store, habit) = (job.shared.cache.store(), job.name("clock").digest());
    let read_clock = !is_clock_known && store.get(&habit) == Some(true);
    let workspace = Workspace {
        call: job.call,
        context,
        folder,
        lists_system: compile.lists_system(),
        guards_clock: !is_clock_known && !read_clock,
    };
    let mut done = match compile.is_incremental(job.shared) {
        true => incremental::run(compile, job, &workspace, watch)?,
        false => {
            let pass = workspace.run(Role::Compile, &compile.line)?;
            let seen = compile.observe(job, &pass, &Seen::default(), watch);
            pass.done(seen)
        }
    };
    let reads_clock = done.is_observed.as_ref().is_err_and(headers::is_about_the_clock);
    if reads_clock != read_clock && done.output.status.success() {
        store.put(&habit, &reads_clock).ok();
    }
    if read_clock && done.is_observed.is_ok() {
        done.is_observed = Err(Uncacheable("its last version used the date or the time".into()));
    }
    if done.output.status.success() {
        compile.write_depfile(&done.prerequisites)?;
    }
    Some(done)
}
