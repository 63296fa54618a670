use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::*;

struct Fixture(TempDir);

impl Fixture {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// The cache as a new command sees it.
    fn cache(&self) -> Cache {
        Cache::open(&Settings::in_directory(self.0.path().join("cache"), 1 << 20)).unwrap()
    }

    fn store(&self, note: u8, observe: impl FnOnce(&mut DependencyTracker)) {
        let cache = self.cache();
        let mut tracker = cache.track_dependencies();
        observe(&mut tracker);
        cache
            .local()
            .store(&key(), tracker.dependencies(), &note, &[self.write("out", "made")])
            .unwrap();
    }

    fn lookup(&self) -> Result<u8, String> {
        let cache = self.cache();
        let miss = || cache.local().explain_miss(&Key::new("job"), &key());
        let prefix = format!("{}/", self.0.path().display());
        cache
            .local()
            .lookup(&key())
            .map(|entry| entry.note)
            .ok_or_else(|| miss().replace(&prefix, ""))
    }

    fn items(&self) -> Vec<PathBuf> {
        let walk = walkdir::WalkDir::new(self.0.path().join("cache/v1")).min_depth(2);
        walk.into_iter().map(|entry| entry.unwrap().into_path()).collect()
    }
}

fn key() -> Key {
    Key::new("test")
}

#[test]
fn fields_do_not_run_together() {
    let arguments = |arguments: [&str; 2]| key().with_arguments(arguments.map(Vec::from)).digest();
    assert_ne!(arguments(["-a", "b"]), arguments(["-", "ab"]));
}

#[test]
fn a_changed_key_names_the_field() {
    let of = |arguments: &str, source| {
        key().with("'a.c'", source).with_arguments(arguments.split(' ').map(Vec::from))
    };
    let changes =
        [of("-a -b", "1"), of("-a -c", "1"), of("-a", "1"), of("-b -a", "1"), of("-a -b", "2")]
            .map(|key| key.change_since(&of("-a -b", "1")).unwrap_or_default());
    assert_eq!(
        changes,
        ["", "'-c' is new", "'-b' is gone", "the order of the flags changed", "'a.c' changed"]
    );
}

#[test]
fn each_state_of_a_file_has_its_own_result() {
    let fixture = Fixture::new();
    for (note, text) in [(1, "one"), (2, "two")] {
        let header = fixture.write("a.h", text);
        fixture.store(note, |tracker| tracker.was_read(&header).unwrap());
    }
    fixture.write("a.h", "one");
    assert_eq!(fixture.lookup(), Ok(1));
    fixture.write("a.h", "six");
    assert_eq!(fixture.lookup(), Err("'a.h' changed".into()));
}

#[test]
fn a_file_that_was_not_found_must_stay_absent() {
    let fixture = Fixture::new();
    let directory = fixture.0.path().join("include");
    fixture
        .store(1, |tracker| assert_eq!(tracker.was_sought(&directory, Path::new("sys/a.h")), None));
    fixture.write("include/other.h", "");
    assert_eq!(fixture.lookup(), Ok(1));
    fixture.write("include/sys/a.h", "");
    assert_eq!(fixture.lookup(), Err("'include/sys' appeared".into()));
}

#[test]
fn a_file_that_changes_during_a_job_is_uncacheable() {
    let fixture = Fixture::new();
    let header = fixture.write("a.h", "old");
    let mut tracker = fixture.cache().track_dependencies();
    fixture.write("a.h", "new");
    assert!(tracker.was_read(&header).unwrap_err().0.ends_with("changed during the build"));
}

#[test]
fn files_come_back_only_to_as_many_paths() {
    let fixture = Fixture::new();
    fixture.store(1, |_| {});
    let (entry, copy) =
        (|| fixture.cache().local().lookup::<u8>(&key()).unwrap(), fixture.write("copy", ""));
    assert!(entry().restore(&[&copy, &copy]).is_err());
    entry().restore(&[&copy]).unwrap();
    assert_eq!(fs::read(copy).unwrap(), b"made");
}

#[test]
fn any_damaged_byte_is_a_miss() {
    let fixture = Fixture::new();
    fixture.store(1, |_| {});
    assert_eq!(fixture.items().len(), 2);
    for item in fixture.items() {
        let whole = fs::read(&item).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                fs::write(&item, damaged).unwrap();
                assert!(fixture.lookup().is_err());
            }
        }
        fs::write(&item, whole).unwrap();
    }
    assert_eq!(fixture.lookup(), Ok(1));
}

#[test]
fn what_could_not_be_read_back_is_not_kept() {
    let fixture = Fixture::new();
    let (cache, sparse) = (fixture.cache(), fixture.write("sparse", ""));
    fs::File::create(&sparse).unwrap().set_len((8 << 30) + 1).unwrap();
    let large = vec![0_u8; 64 << 20];
    let refusals = [
        cache.local().store(&key(), Vec::new(), &(), &[sparse]),
        cache.local().store(&key(), Vec::new(), &large, &[] as &[&Path]),
        cache.store().put(&[0; 32], &large),
    ];
    assert_eq!(refusals.map(|it| it.unwrap_err().kind()), [std::io::ErrorKind::FileTooLarge; 3]);
}

#[test]
fn a_note_is_read_only_up_to_the_limit() {
    let fixture = Fixture::new();
    let cache = fixture.cache();
    let endless = |out: &mut dyn std::io::Write| {
        out.write_all(&u32::MAX.to_le_bytes()).and(out.write_all(&vec![0; 65 << 20]))
    };
    cache.store().write(&[0; 32], endless).unwrap();
    let note = store::deserialize::<Vec<u8>>(&mut cache.store().reader(&[0; 32]).unwrap());
    assert_eq!(note.unwrap_err().to_string(), "an entry is over the limit of 64.0 MiB");
}

#[test]
fn a_full_store_keeps_what_was_used_last() {
    let fixture = Fixture::new();
    let cache = fixture.cache();
    let noise = |seed: u8| {
        let mut bytes = vec![0; 300_000];
        blake3::Hasher::new().update(&[seed]).finalize_xof().fill(&mut bytes);
        bytes
    };
    (0..4).for_each(|seed| cache.store().put(&[seed; 32], &noise(seed)).unwrap());
    let is_there = |seed| cache.store().get::<Vec<u8>>(&[seed; 32]).is_some();
    assert!(is_there(1) && is_there(0));
    cache.store().update_ledger(Statistics::default()).unwrap();
    assert_eq!([0, 1, 2, 3].map(is_there), [true, true, false, false]);
}

#[test]
fn a_lock_has_one_holder() {
    let fixture = Fixture::new();
    let lock = || fixture.cache().store().lock(&[0; 32]).unwrap();
    let held = lock();
    assert!(held.is_some() && lock().is_none());
    drop(held);
    assert!(lock().is_some());
}

#[test]
fn the_longest_mapped_path_wins() {
    let paths = PathMap::default().with("tmp", "/t".as_ref()).with("out", "/t/a.o".as_ref());
    let hidden = paths.hide(b"/t/a.o and /t/b.o, not /tt or /x/t");
    let elsewhere = PathMap::default().with("tmp", "/u".as_ref()).with("out", "c.o".as_ref());
    assert_eq!(elsewhere.reveal(&hidden), b"c.o and /u/b.o, not /tt or /x/t");
}
