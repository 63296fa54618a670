//! Work that many cases would repeat, and that is done once a run, by whichever first needs it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use xtask::sdk::DPCPP;

use super::{Case, Cmd, Scratch};

/// The cases that look at a cache's entries or statistics, or at how it is made, or that use none.
const WITH_AN_EMPTY_CACHE: [&str; 11] = [
    "cache::explain::",
    "cache::faults::",
    "cache::incremental::choice::they_count_toward_the_size_of_the_cache",
    "cache::incremental::pieces::reuse::costs_are_reported",
    "cache::released::",
    "cache::settings::",
    "cache::tool::",
    "install::",
    "manual::",
    "real::",
    "released::",
];

impl Case {
    pub(super) fn starts_with_an_empty_cache(&self) -> bool {
        WITH_AN_EMPTY_CACHE.iter().any(|start| self.name().starts_with(start))
    }
}

impl Scratch {
    /// Gives the case a cache that knows nothing of its builds so far.
    pub(crate) fn reset_cache(&self) {
        let cache = self.home().join(".cache/offload-cc");
        if cache.exists() {
            fs::remove_dir_all(&cache).unwrap();
        }
        self.make_cache(&cache);
    }

    /// Makes a cache that has the digests of the compiler's files, and no result that a case could
    /// use. With an empty one, the driver first hashes LLVM, which takes as long as a small compile.
    pub(crate) fn make_cache(&self, cache: &Path) {
        let source = match self.compiler() {
            Some(sdk) if *sdk == DPCPP => "-fsycl warm-up.cpp",
            Some(sdk) if sdk.name.starts_with("llvm-") => "-nogpuinc -nogpulib warm-up.hip",
            _ => return,
        };
        let warm = self.made_once(self.compiler_dir(), |directory| {
            fs::write(directory.join(source.rsplit(' ').next().unwrap()), "").unwrap();
            let compile = self.cc(source).arg("-c").inside(directory);
            compile.env("OFFLOAD_CACHE_DIR", directory.join("cache")).ok();
        });
        fs::create_dir_all(cache.parent().unwrap()).unwrap();
        self.run("cp --archive --no-target-directory").arg(warm.join("cache")).arg(cache).ok();
    }

    /// The run's directory for `key`. The first case to ask for it fills it with `make`.
    fn made_once(&self, key: impl Hash, make: impl FnOnce(&Path)) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        let directory = self.shared.join(hasher.finish().to_string());

        let lock = File::create(directory.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if !directory.exists() {
            // If `make` fails, each later case tries again, and so shows the failure too.
            let draft = tempfile::tempdir_in(&self.shared).unwrap();
            make(draft.path());
            fs::rename(draft.keep(), &directory).unwrap();
        }
        directory
    }
}

impl Cmd<'_> {
    /// Gives the case the files that this compile makes; it must succeed. It runs once for all the
    /// cases that have the same command and sources, and sees no other files but their headers.
    #[track_caller]
    pub(crate) fn fixture(self) {
        let (t, line) = (self.scratch, self.quoted());
        let is_input = |name: &String| match name.rsplit('.').next() {
            Some("c" | "cpp" | "cu" | "hip") => line.contains(&format!("'{name}'")),
            extension => extension == Some("h") && !name.contains('/'),
        };
        let inputs = t.files_below("").into_iter().filter(is_input);
        let inputs = BTreeMap::from_iter(inputs.map(|name| (name.clone(), t.read(&name))));

        let made = t.made_once((&line, &inputs), |directory| {
            inputs.iter().for_each(|(name, text)| fs::write(directory.join(name), text).unwrap());
            self.inside(directory).ok();
        });
        for file in fs::read_dir(made).unwrap().map(Result::unwrap) {
            let name = file.file_name().into_string().unwrap();
            if !inputs.contains_key(&name) {
                fs::copy(file.path(), t.path(&name)).unwrap();
            }
        }
    }
}
