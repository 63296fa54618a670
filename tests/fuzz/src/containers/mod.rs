//! Bundles, offload binaries, fat binaries and archives, and the host files that hold them.

mod host;
mod seeds;

use formats::bundle::{self, Table, compressed};
use formats::{archive, fatbin, offload_binary};
use object::read::archive::ArchiveFile;

pub use self::seeds::seeds;
use crate::{dump, find, image};

/// What is read writes back and reads the same, and readers of one format agree with each other.
pub fn check(input: &[u8]) {
    check_file(input);
    // A hash and a stream would stop nearly every change to what a compressed bundle holds.
    if input.starts_with(bundle::MAGIC.as_bytes()) {
        let version = 1 + input.len() as u16 % 3;
        let packed = compressed::write(input, version, Some(1)).unwrap();
        assert_eq!(bundle::expand_all(&packed).unwrap(), input);
        check_file(&packed);
    }
}

fn check_file(file: &[u8]) {
    check_bundles(file);
    check_text_bundle(file);
    check_offload_binaries(file);
    check_fatbin(file);
    check_archive(file);
    check_inspector(file);
    host::check(file);
}

fn check_bundles(file: &[u8]) {
    let Ok(plain) = bundle::expand_all(file) else { return };
    for stored in bundle::walk(&plain).flatten() {
        let bundle::Contents::Plain(entries) = stored.contents else { continue };
        let Ok(Table::Complete(records)) = bundle::table(stored.bytes) else { panic!("no table") };
        let listed = records.iter().map(|record| (&*record.id, record.size));
        assert!(listed.eq(entries.iter().map(|entry| (entry.id, entry.data.len() as u64))));
        assert!(entries.iter().map(|entry| entry.data.len()).sum::<usize>() <= stored.bytes.len());
        assert_eq!(bundle::read(&bundle::write(&entries, 8)), Ok(vec![entries]));
    }
}

fn check_text_bundle(file: &[u8]) {
    let entries = bundle::read_text(file).unwrap_or_default();
    // An entry may hold the markers of the other kinds of comment.
    let survives = |comment| {
        bundle::read_text(&bundle::write_text(&entries, comment)).as_ref() == Ok(&entries)
    };
    assert!(["//", "#", ";"].into_iter().any(survives));
}

fn check_offload_binaries(file: &[u8]) {
    for image in offload_binary::read(file).unwrap_or_default() {
        // We write version 1, whose strings end at a NUL.
        if image.strings.iter().any(|(_, value)| value.contains('\0')) {
            continue;
        }
        match offload_binary::read(&offload_binary::write(&image, 23)) {
            // Equal strings are written once, and so come to be shared.
            Err(formats::Error::OverLimit { .. }) => {}
            again => assert_eq!(again, Ok(vec![image])),
        }
    }
}

fn check_fatbin(file: &[u8]) {
    let Ok(container) = fatbin::read(file) else { return };
    assert!(container.size <= file.len());
    for entry in container.entries.iter().flatten() {
        let Some(code) = code_of(entry) else { continue };
        let Some(written) = fatbin::write_compressed(&[(&entry.processor, &code)]) else {
            continue;
        };
        let again = fatbin::read(&written).unwrap().entries.remove(0).unwrap();
        assert_eq!(again.processor, entry.processor);
        assert!(code_of(&again).unwrap().starts_with(&code));
    }
}

fn code_of(entry: &fatbin::Entry<'_>) -> Option<Vec<u8>> {
    let expanded = entry.payload.expand().ok()?;
    Some(expanded[entry.range.start as usize..entry.range.end as usize].into())
}

/// What is read lies within the archive, and once written is found again, by `object` too.
fn check_archive(file: &[u8]) {
    assert!(archive::index(file).iter().all(|(name, _)| name.len() < file.len()));
    if !archive::is_archive(file) {
        return;
    }
    let stored = |bytes: &[u8]| {
        Vec::from_iter(archive::members(bytes).filter_map(|member| {
            assert!(member.name.is_none_or(|name| name.len() < bytes.len()));
            member.in_file(bytes).ok();
            member.data.map(Vec::from)
        }))
    };
    let contents = stored(file);
    let members = Vec::from_iter(contents.iter().map(|data| (&b"a.o"[..], &data[..])));
    let mut written = Vec::new();
    archive::write(&mut written, &members).unwrap();
    assert_eq!(stored(&written), contents);
    let members = ArchiveFile::parse(&*written).unwrap().members();
    assert!(members.map(|member| member.unwrap().data(&*written).unwrap()).eq(&contents));
}

/// An image has the size that the listing gives it, or is reported as damaged.
fn check_inspector(file: &[u8]) {
    let unit = find::unit(&dump::file(file), true);
    image::read_all(&Vec::from_iter(&unit.images), |info, data| {
        assert_eq!(data.size(), info.expanded);
        assert!(info.offset <= file.len() as u64);
        Ok(())
    });
}
