//! Ships a compilation of a source.
//!
//! The preprocessor runs here first, and the kernel reports what it looks up. Those files travel, and
//! clang's virtual file system shows them to the worker's clang at their paths of this machine.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use cache::Uncacheable;
use exec::{Access, Intent, Processes};
use reapi::{Node, Tree};
use reuse::hermetic;
use toolchain::arguments::{contains, joined, possible_paths};
use toolchain::cc1::{Cc1, flags};

use crate::copies;
use crate::digests::{Digests, Hashed};
use crate::mirror::{Entry, Mirror};
use crate::overlays::{self, ACTIONS_DIR, EMBEDDED, ROOT};
use crate::scanned::Scanned;
use crate::shipment::{Shipment, Stay, text};

/// What a front end takes for a byte of headers, roughly.
const FOR_A_BYTE: Duration = Duration::from_nanos(250);

const READS_CLOCK: &str = "it uses the date or the time";
pub(crate) const COMPARES_FILE_TIMES: &str = "it has '#pragma GCC dependency'";

// The names in the action's directory.
const OUTPUT: &str = "output";
const DEPFILE: &str = "output.d";

/// What clang looks up, whatever the source.
const OF_THE_SYSTEM: [&str; 2] = ["/proc/self/exe", "/proc/self/fd"];

/// What the C library opens by itself. Before clang opens a source's file, it tests the directory.
const READ_BY_THE_LIBRARY: [&str; 3] =
    ["/dev/urandom", "/sys/devices/system/cpu", "/sys/kernel/mm"];

/// The scan writes these, since a worker lists its headers in a way of our own.
const LISTINGS: [&str; 2] = ["-dependency-file", "-dependency-dot"];

pub(crate) struct FrontEnd<'a> {
    pub(crate) cc1: &'a Cc1,
    pub(crate) digests: &'a Digests,
    pub(crate) round_trip: Duration,
}

impl FrontEnd<'_> {
    pub(crate) fn ship(&self, processes: &Processes<'_>) -> Result<Shipment, Stay> {
        admit(&without_listings(self.cc1))?;
        let dir = env::current_dir().map_err(|_| Stay("the current directory is gone".into()))?;
        let accesses = self.scan(processes)?;
        let lookups = self.lookups(&accesses)?;
        let mirror = Mirror::new(&dir, lookups.iter().copied()).map_err(|path| {
            Uncacheable::about(path, "would lead elsewhere in clang's virtual file system")
        })?;
        let size =
            mirror.entries().map(|(_, it)| if let Entry::File(file) = it { file.len() } else { 0 });
        Stay::unless_worth(
            FOR_A_BYTE * size.sum::<u64>().try_into().unwrap_or(u32::MAX),
            self.round_trip,
        )?;

        let mut shipment = Shipment::default();
        let copies = self.add_files(&mirror, &mut shipment)?;
        let existing = lookups.iter().filter(|it| it.1).map(|it| it.0);
        let remapped = copies::remap(copies, existing.clone(), &mut shipment)?;
        let cc1 = self.with_embedded(&self.for_a_worker(&dir), &mut shipment)?;
        let cc1 = remapped.iter().fold(cc1, |cc1, (name, copy)| {
            cc1.with_value("-remap-file", format!("{name};{ACTIONS_DIR}/{copy}"))
        });
        for arg in overlays::add(cc1, &mirror, &mut shipment)?.args() {
            shipment.action.arguments.push(text(&arg)?.into());
        }
        shipment.action.outputs = vec![OUTPUT.into(), DEPFILE.into()];
        shipment.outputs = self.cc1.outputs();
        shipment.scanned = Some(Scanned::new(dir, existing, self.scans_depfile()?));
        shipment.accesses = accesses;
        Ok(shipment)
    }

    /// The compilation as a worker runs it, but for its files. It lists all that it reads.
    fn for_a_worker(&self, dir: &Path) -> Cc1 {
        // Clang opens these without regard to `-working-directory`.
        const IGNORE_LIST: &str = "-fsanitize-ignorelist=";
        let lists = self.cc1.paths(&[IGNORE_LIST]).map(|it| joined(IGNORE_LIST, dir.join(it)));
        (without_listings(self.cc1).without(&["-o", "-fsanitize-ignorelist=*"]))
            .with(&Vec::from_iter(lists))
            .with(self.clock_guard().as_slice())
            .with(&["-sys-header-deps"])
            .with_value("-MT", OUTPUT)
            .with_value("-dependency-file", format!("{ACTIONS_DIR}/{DEPFILE}"))
            .with_value("-o", format!("{ACTIONS_DIR}/{OUTPUT}"))
            .with_value("-working-directory", dir)
    }

    fn scans_depfile(&self) -> Result<Vec<u8>, Uncacheable> {
        let path = self.cc1.paths(&["-dependency-file"]).last();
        path.map_or(Ok(Vec::new()), |it| fs::read(it).map_err(Uncacheable::unreadable(it)))
    }

    /// The warning finds a name that is pasted together.
    fn clock_guard(&self) -> Option<&'static str> {
        (!self.has_fixed_clock()).then_some("-Werror=date-time")
    }

    /// A worker has another clock, and the farm would remember its result.
    fn has_fixed_clock(&self) -> bool {
        self.cc1.has(&["-source-date-epoch"])
    }

    fn scan(&self, processes: &Processes<'_>) -> Result<Vec<Access>, Stay> {
        let guard = self.clock_guard();
        if guard.is_some()
            && self.cc1.values(&["-D"]).any(|it| hermetic::reads_times(it.as_encoded_bytes())[0])
        {
            return Err(Stay(READS_CLOCK.into()));
        }
        let scan = processes.watch(&self.cc1.scan().with(guard.as_slice()).command(), "@");
        let scan = scan.map_err(|failure| Stay(failure.to_string()))?;
        let reason = match scan.accesses {
            // A source can turn the guard off, but cannot hide the lookup of the time zone.
            Some(all) if guard.is_some() && all.iter().any(Access::is_of_the_time_zone) => {
                READS_CLOCK
            }
            Some(_) if has_compared_file_times(&scan.output.stderr) => COMPARES_FILE_TIMES,
            Some(all) if scan.output.status.success() => return Ok(all),
            Some(_) if contains(&scan.output.stderr, "date or time macro") => READS_CLOCK,
            Some(_) => "its preprocessing fails",
            None => "the kernel does not report which files it looks up",
        };
        Err(Stay(reason.into()))
    }

    /// Each path that the worker must show as this machine does, and whether anything is there.
    fn lookups<'a>(&'a self, accesses: &'a [Access]) -> Result<Vec<(&'a Path, bool)>, Stay> {
        let named = self.cc1.paths(&flags::READ_AS_HEADERS).filter(|it| it.exists());
        let seen = accesses.iter().filter(|it| self.is_of_the_source(it));
        let all = seen.map(|it| (&*it.path, it.existed)).chain(named.map(|it| (it, true)));
        let all = Vec::from_iter(all);
        match all.iter().find(|(path, _)| is_of_the_kernel(path)) {
            Some((path, _)) => Err(Uncacheable::about(path, "is another file on a worker").into()),
            None => Ok(all),
        }
    }

    /// Clang also looks at itself, at the system and at what it writes.
    fn is_of_the_source(&self, Access { path, intent, .. }: &Access) -> bool {
        let is_among = |starts: &[&str]| starts.iter().any(|start| path.starts_with(start));
        let is_the_librarys = *intent == Intent::Read && is_among(&READ_BY_THE_LIBRARY);
        *intent != Intent::Create
            && !is_among(&OF_THE_SYSTEM)
            && !is_the_librarys
            && path != self.cc1.program()
    }

    /// Returns the files that cannot be in the tree, since too many others equal them.
    fn add_files(&self, mirror: &Mirror, shipment: &mut Shipment) -> Result<Vec<Hashed>, Stay> {
        let (mut names, mut equal) = (HashMap::<_, &Path>::new(), BTreeMap::<_, Vec<_>>::new());
        let libraries = Vec::from_iter(
            self.cc1.paths(&["-mlink-builtin-bitcode"]).flat_map(Path::canonicalize),
        );
        for (path, entry) in mirror.entries() {
            let name = format!("{ROOT}{}", text(path)?);
            let metadata = match entry {
                Entry::File(metadata) => metadata,
                Entry::Directory => {
                    shipment.add(&name, Node::Directory(Tree::default()))?;
                    continue;
                }
                Entry::Link(target) => {
                    shipment.add(&name, link(path, target)?)?;
                    continue;
                }
            };
            // Clang tells files apart by their inodes, as for `#pragma once`.
            let first = *names.entry((metadata.dev(), metadata.ino())).or_insert(path);
            if first != path {
                shipment.add(&name, link(path, first)?)?;
                continue;
            }
            let file = self.digests.of(path)?;
            if file.hazards.may_read_files && !libraries.iter().any(|it| it == path) {
                return Err(Uncacheable::about(path, hermetic::READS_FILES).into());
            }
            if file.hazards.names_the_clock && !self.has_fixed_clock() {
                return Err(Stay(READS_CLOCK.into()));
            }
            if file.hazards.compares_file_times {
                return Err(Uncacheable::about(path, "has '#pragma GCC dependency'").into());
            }
            match metadata.len() == 0 || libraries.iter().any(|it| it == path) {
                true => shipment.add_file(&name, file, false)?,
                false => equal.entry(file.blob.digest.hash).or_default().push((name, file)),
            }
        }
        // A worker may give equal files one inode, but not if their modes differ.
        let (few, many): (Vec<_>, Vec<_>) = equal.into_values().partition(|it| it.len() <= 2);
        for (number, (name, file)) in few.into_iter().flat_map(|it| it.into_iter().enumerate()) {
            shipment.add_file(&name, file, number == 1)?;
        }
        Ok(many.into_iter().flatten().map(|(_, file)| file).collect())
    }

    /// Some releases of clang read these files past the virtual file system.
    fn with_embedded(&self, cc1: &Cc1, shipment: &mut Shipment) -> Result<Cc1, Stay> {
        let (mut moved, mut count) =
            (cc1.without(&flags::EMBEDDING).without(&["-fembed-offload-object=*"]), 0);
        for option in flags::EMBEDDING {
            for path in cc1.paths(&[option]) {
                count += 1;
                shipment.add_file(&format!("{EMBEDDED}/{count}"), self.digests.of(path)?, false)?;
                let path = format!("{ACTIONS_DIR}/{EMBEDDED}/{count}");
                moved = match option.ends_with('=') {
                    true => moved.with(&[format!("{option}{path}")]),
                    false => moved.with_value(option, path),
                };
            }
        }
        Ok(moved)
    }
}

/// Finds the pragma even if macros have put it together. A worker's files have other times than
/// ours, so the two agree only if neither warns.
pub(crate) fn has_compared_file_times(messages: &[u8]) -> bool {
    contains(messages, "current file is older than dependency")
}

fn is_of_the_kernel(path: &Path) -> bool {
    let is_a_device = path.parent() == Some("/dev".as_ref()) && !path.is_dir();
    path.starts_with("/sys") || path == "/dev" || is_a_device
}

fn without_listings(cc1: &Cc1) -> Cc1 {
    cc1.without(&flags::DEPFILE).without(&LISTINGS)
}

/// Fails unless each option means the same on a worker, and each file is a regular one.
pub(crate) fn admit_options(cc1: &Cc1) -> Result<(), Stay> {
    let written = cc1.paths(&LISTINGS).chain(cc1.paths(&["-o"])).chain([&*cc1.source]);
    let is_a_stream = |path: &&Path| *path == "-" || (path.exists() && !path.is_file());
    if let Some(stream) = Vec::from_iter(written).into_iter().find(is_a_stream) {
        return Err(Uncacheable::about(stream, "is not a regular file").into());
    }
    let cc1 = without_listings(cc1);
    if let Some(option) = cc1.obstacle_to_travel() {
        return Err(Stay::because_of(option));
    }
    cc1.check_repeatable().map_err(Stay::unrepeatable)
}

fn admit(cc1: &Cc1) -> Result<(), Stay> {
    if cc1.names_by_inode() {
        return Err(Stay("clang names its kernels after the inodes of its files".into()));
    }
    if cc1.has(&["-debug-info-kind=*"]) && !cc1.has(&["-fdebug-compilation-dir*"]) {
        return Err(Stay("its debug information would have the worker's directory".into()));
    }
    let known = [&flags::READ_AS_HEADERS[..], &flags::EMBEDDING, &["-o"]].concat();
    let known = Vec::from_iter(cc1.paths(&known));
    let cc1 = cc1.without(&flags::TEXT);
    let names_another =
        |arg: &&OsStr| possible_paths(arg).any(|it| !known.contains(&it) && it.is_file());
    let unknown = cc1.options().map(|it| &**it).find(names_another);
    unknown.map_or(Ok(()), |arg| Err(Stay::because_of(arg)))
}

fn link(path: &Path, target: &Path) -> Result<Node, Stay> {
    let way_up = PathBuf::from_iter(path.ancestors().skip(2).map(|_| ".."));
    let relative = way_up.join(target.strip_prefix("/").unwrap_or(target));
    Ok(Node::Link(Some(text(&relative)?).filter(|it| !it.is_empty()).unwrap_or(".").into()))
}
