//! Opens files, directories, archives and wheels, and hands over one unit at a time.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use formats::{Damage, archive, container};
use walkdir::WalkDir;
use zip::ZipArchive;

use crate::error::Error;
use crate::find;
use crate::image::Unit;
use crate::span::Span;

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// How deep archives and wheels may lie in each other.
const MAX_DEPTH: usize = 4;
/// The most that is held of standard input, or of one member of a wheel.
const MAX_BUFFERED: u64 = 8 << 30;
/// The most that the wheels in one file unpack to. Members can share their bytes and be wheels again.
const MAX_UNPACKED: u64 = 64 << 30;
/// Enough of a file to tell its format.
const START_SIZE: u64 = 4096;

pub(crate) struct Walk<'a> {
    pub(crate) scan: bool,
    pub(crate) sink: &'a mut dyn FnMut(Unit),
    /// The total unpacked size that the wheels in the current file declare.
    pub(crate) unpacked: u64,
}

/// How a file was reached.
#[derive(Clone, Copy, Default)]
struct Route<'a> {
    /// The directory of a file on disk, where a thin archive's members are.
    directory: Option<&'a Path>,
    /// How many archives and wheels it is in.
    depth: usize,
    /// Directories and wheels hold all sorts of files, so only those with device code are shown.
    is_collected: bool,
}

impl Walk<'_> {
    /// Returns the input's size. For a directory or wheel, that is the sum over its files.
    pub(crate) fn input(&mut self, path: &Path) -> u64 {
        if path.as_os_str() == "-" {
            let contents = buffer(Vec::new(), io::stdin().lock());
            return self.opened("<stdin>".into(), contents, Route::default());
        }
        if !path.is_dir() {
            return self.file(path, false);
        }
        let mut size = 0;
        // Links are not followed, so that a library counts once under all its names.
        for entry in WalkDir::new(path).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => size += self.file(entry.path(), true),
                Ok(_) => {}
                Err(error) => {
                    let name = error.path().unwrap_or(path).display().to_string();
                    self.fail(name, io::Error::from(error).into());
                }
            }
        }
        size
    }

    fn file(&mut self, path: &Path, is_collected: bool) -> u64 {
        self.unpacked = 0;
        let route = Route { directory: path.parent(), depth: 0, is_collected };
        self.opened(path.display().to_string(), map(path), route)
    }

    fn opened(&mut self, name: String, contents: Result<Span, Error>, route: Route<'_>) -> u64 {
        let size = contents.and_then(|contents| self.contents(&name, &contents, route));
        size.map_err(|error| self.fail(name, error)).unwrap_or_default()
    }

    fn contents(&mut self, name: &str, file: &Span, route: Route<'_>) -> Result<u64, Error> {
        let is_nested = route.is_collected || route.depth > 0;
        if has_members(file) {
            return match route.depth {
                MAX_DEPTH => Err(Error::TooDeep(MAX_DEPTH)),
                _ if archive::is_archive(file) => Ok(self.archive(name, file, route)),
                _ => self.wheel(name, file, route.depth),
            };
        }
        if self.scan || find::knows(file) {
            let mut unit = Unit { name: name.into(), ..find::unit(file, self.scan) };
            let mut names =
                unit.images.iter().map(|it| it.info.label.processor().split(':').next());
            let is_single = names.next().is_some_and(|first| names.all(|it| it == first));
            unit.is_for_one_processor =
                route.is_collected && is_single && container::is_container(file);
            if is_nested && !unit.images.is_empty() {
                unit.format.get_or_insert("device code");
            }
            let is_blank =
                unit.images.is_empty() && unit.errors.is_empty() && unit.empty_bundles == 0;
            if !(route.is_collected && is_blank) {
                (self.sink)(unit);
            }
        } else if !is_nested {
            return Err(Error::UnknownFormat);
        }
        Ok(file.size())
    }

    fn archive(&mut self, name: &str, file: &Span, route: Route<'_>) -> u64 {
        let inner = Route { directory: None, depth: route.depth + 1, ..route };
        let mut size = file.size();
        for member in archive::members(file) {
            if let Some(path) = member.name.map(OsStr::from_bytes) {
                let contents = match (member.data, route.directory) {
                    (Some(data), _) => Ok(file.of(data)),
                    (_, Some(directory)) => {
                        map(&directory.join(path)).and_then(|it| Ok(it.of(member.in_file(&it)?.1)))
                    }
                    _ => Err(Error::Unsupported("thin archives that are not files on disk")),
                };
                let name = format!("{name}({})", path.display());
                let member_size = self.opened(name, contents.map(Span::into_file), inner);
                size += if member.data.is_some() { 0 } else { member_size };
            }
            // A member can be inspected without its long name.
            if let Some(damage) = member.damage.filter(|it| *it != Damage::MemberName) {
                let error = Error::from(damage).within("the member", member.header as u64);
                self.fail(name.into(), error);
            }
        }
        size
    }

    fn wheel(&mut self, name: &str, file: &Span, depth: usize) -> Result<u64, Error> {
        let damaged = |cause| Error::damaged("zip file", cause);
        let inner = Route { directory: None, depth: depth + 1, is_collected: true };
        let mut wheel = ZipArchive::new(Cursor::new(&file[..])).map_err(damaged)?;
        let members =
            Vec::from_iter((0..wheel.len()).map(|index| match wheel.by_index_raw(index) {
                Ok(raw) => (String::from_utf8_lossy(raw.name_raw()).into_owned(), raw.size()),
                Err(_) => (format!("member {index}"), 0),
            }));
        let total = members.iter().map(|(_, size)| *size).fold(0, u64::saturating_add);
        self.unpacked = self.unpacked.saturating_add(total);
        if self.unpacked > MAX_UNPACKED {
            return Err(Error::TooLarge(MAX_UNPACKED));
        }
        for (index, (member, size)) in members.into_iter().enumerate() {
            let contents = wheel.by_index(index).map_err(damaged).and_then(|mut reader| {
                let mut start = Vec::new();
                reader.by_ref().take(START_SIZE).read_to_end(&mut start)?;
                if !(self.scan || has_members(&start) || find::knows(&start)) {
                    Ok(None)
                } else if size > MAX_BUFFERED {
                    Err(Error::TooLarge(MAX_BUFFERED))
                } else {
                    buffer(start, reader.take(size)).map(Some)
                }
            });
            if let Some(contents) = contents.transpose() {
                self.opened(format!("{name}({member})"), contents, inner);
            }
        }
        Ok(total)
    }

    fn fail(&mut self, name: String, error: Error) {
        (self.sink)(Unit { name, errors: vec![error], ..Unit::default() });
    }
}

fn has_members(start: &[u8]) -> bool {
    archive::is_archive(start) || start.starts_with(ZIP_MAGIC)
}

/// Allocates as it reads, because a declared size cannot be trusted.
fn buffer(mut bytes: Vec<u8>, rest: impl Read) -> Result<Span, Error> {
    rest.take(MAX_BUFFERED + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BUFFERED {
        return Err(Error::TooLarge(MAX_BUFFERED));
    }
    Ok(Span::new(bytes.into()))
}

fn map(path: &Path) -> Result<Span, Error> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file").into());
    }
    Ok(Span::new(files::map(&File::open(path)?)?))
}
