use formats::Error;
use formats::bundle::{
    Entry, Id, MAGIC, Table, is_text, read, read_text, table, write, write_text,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::words;

const SAMPLE: [Entry<'static>; 2] = [Entry { id: "h", data: b"" }, Entry { id: "d", data: b"xy" }];

#[test]
fn an_empty_entry_shares_its_offset_with_the_next() {
    let records = [&words(&[2, 96, 0, 1])[..], b"h", &words(&[96, 2, 1]), b"d"].concat();
    assert_eq!(write(&SAMPLE, 16), [MAGIC.as_bytes(), &records, &[0; 14], b"xy"].concat());
}

#[test]
fn an_empty_last_entry_is_padded_too() {
    assert_eq!(write(&[SAMPLE[1], SAMPLE[0]], 16).len(), 112);
}

#[test]
fn entries_cannot_all_name_the_same_bytes() {
    let records = words(&[2, 0, 80, 0, 0, 80, 0]);
    let error = read(&[MAGIC.as_bytes(), &records].concat()).unwrap_err();
    assert!(error.to_string().contains("entries do not overlap"), "{error}");
}

#[test]
fn text_entries_lie_between_comments() {
    let expected =
        "\n; __CLANG_OFFLOAD_BUNDLE____START__ d\nxy\n; __CLANG_OFFLOAD_BUNDLE____END__ d\n";
    assert_eq!(write_text(&SAMPLE[1..], ";"), expected.as_bytes());
}

#[test]
fn a_text_entry_must_end() {
    let text = write_text(&SAMPLE[1..], "#");
    let error = read_text(&text[..text.len() - 12]).unwrap_err();
    assert_eq!(error, Error::Expected { what: "a text entry that has an end marker", offset: 1 });
}

#[test]
fn a_marker_inside_a_line_is_text() {
    assert_eq!(read_text(b"\nx = 1; // __CLANG_OFFLOAD_BUNDLE____START__ d\n"), Ok(vec![]));
}

#[test]
fn a_table_never_asks_for_more_than_it_is_long() {
    let bytes = write(&SAMPLE, 16);
    let mut length = 0;
    let records = loop {
        match table(&bytes[..length]).unwrap() {
            Table::NeedsMore(count) => length += count as usize,
            Table::Complete(records) => break records,
        }
    };
    let records: Vec<_> = records.iter().map(|it| (&*it.id, it.offset, it.size)).collect();
    assert_eq!((length, records), (82, vec![("h", 96, 0), ("d", 96, 2)]));
}

#[test]
fn ids_of_every_writer_are_split() {
    const AMD: &str = "amdgcn-amd-amdhsa";
    for (id, triple, processor) in [
        ("host-x86_64-unknown-linux", "x86_64-unknown-linux", ""),
        ("host-x86_64-unknown-linux--", "x86_64-unknown-linux", ""),
        ("host-x86_64-unknown-linux-gnu", "x86_64-unknown-linux-gnu", ""),
        ("host-x86_64-pc-linux-gnu-", "x86_64-pc-linux-gnu", ""),
        ("openmp-x86_64-pc-linux-gnu-znver3", "x86_64-pc-linux-gnu", "znver3"),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a:sramecc-:xnack-", AMD, "gfx90a:sramecc-:xnack-"),
        ("hipv4-amdgcn-amd-amdhsa--gfx9-4-generic", AMD, "gfx9-4-generic"),
        ("hip-amdgcn-amd-amdhsa-gfx9-4-generic", AMD, "gfx9-4-generic"),
        ("hip-amdgcn-amd-amdhsa-unknown-gfx906", AMD, "gfx906"),
        ("hip-amdgcn-amd-amdhsa--", AMD, ""),
        ("hipv4-spirv64-amd-amdhsa--amdgcnspirv", "spirv64-amd-amdhsa", "amdgcnspirv"),
        ("sycl-nvptx64-nvidia-cuda-sm_86", "nvptx64-nvidia-cuda", "sm_86"),
        ("sycl-spir64_x86_64-unknown-unknown", "spir64_x86_64-unknown-unknown", ""),
        ("sycl-spir64", "spir64", ""),
    ] {
        let kind = id.split('-').next().unwrap();
        assert_eq!(Id::parse(id), Some(Id { kind, triple, processor }));
    }
    for id in ["", "hip", "hip-", "-amdgcn-amd-amdhsa", "hip---"] {
        assert_eq!(Id::parse(id), None, "{id}");
    }
}

proptest! {
    #[test]
    fn round_trips(
        files in vec(vec(("[a-z-]{0,9}", vec(any::<u8>(), 0..9)), 0..4), 0..4),
        align in 0..70u64,
        padding in 0..9usize,
    ) {
        let bundles: Vec<Vec<_>> =
            files.iter().map(|f| f.iter().map(|(id, data)| Entry { id, data }).collect()).collect();
        let padded = |entries: &Vec<_>| [write(entries, align), vec![0; padding]].concat();
        let section: Vec<_> = bundles.iter().flat_map(padded).collect();
        prop_assert_eq!(read(&section)?, bundles);
    }

    #[test]
    fn text_round_trips(
        files in vec(("[a-z:+-]{0,9}", vec(any::<u8>(), 0..9)), 1..4),
        comment in "//|#|;",
    ) {
        let entries: Vec<_> = files.iter().map(|(id, data)| Entry { id, data }).collect();
        let text = write_text(&entries, &comment);
        prop_assert!(is_text(&text));
        prop_assert_eq!(read_text(&text)?, entries);
    }

    #[test]
    fn truncation_is_an_error(at: Index) {
        let bytes = write(&SAMPLE, 16);
        prop_assert!(read(&bytes[..1 + at.index(bytes.len() - 1)]).is_err());
    }

    #[test]
    fn damage_gives_entries_or_an_offset(damage in vec(any::<(Index, u8)>(), 1..6)) {
        let mut bytes = write(&SAMPLE, 16);
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Err(error) = read(&bytes) {
            prop_assert!(error.to_string().contains("at offset 0x"));
        }
    }
}
