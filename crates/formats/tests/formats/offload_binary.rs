use formats::offload_binary::{Image, ImageKind, MAGIC, Producer, append, read, write};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::words;

fn sample() -> Image<'static> {
    Image {
        kind: ImageKind::Object,
        producer: Producer::OpenMp,
        flags: 0,
        strings: vec![("arch", ""), ("triple", "x86_64-pc-linux-gnu")],
        data: b"hello\n",
    }
}

#[test]
fn layout_is_the_packagers() {
    let expected = [
        MAGIC,
        &[1, 0, 0, 0],
        &words(&[0x98, 32, 40]),
        &[1, 0, 1, 0, 0, 0, 0, 0],
        &words(&[0x48, 2, 0x90, 6, 0x7d, 0x68, 0x82, 0x69]),
        b"\0x86_64-pc-linux-gnu\0arch\0triple\0\0\0\0\0\0\0\0",
        b"hello\n\0\0",
    ];
    assert_eq!(write(&sample(), 19), expected.concat());
    assert_eq!(append(&mut vec![0; 8], &sample(), 19), 0x98);
}

#[test]
fn hip_is_numbered_by_release_and_read_from_both() {
    let image = Image { producer: Producer::Hip, ..sample() };
    for (llvm_major, number) in [(19, 3), (20, 3), (21, 4), (22, 4)] {
        let bytes = write(&image, llvm_major);
        assert_eq!(bytes[34], number);
        assert_eq!(read(&bytes).unwrap()[0].producer, Producer::Hip);
    }
}

fn version_2(strings_per_entry: u64) -> Vec<u8> {
    let parts = [
        MAGIC,
        &[2, 0, 0, 0],
        &words(&[176, 32, 2]),
        &[2, 0, 1, 0, 0, 0, 0, 0],
        &words(&[112, strings_per_entry, 173, 1]),
        &[6, 0, 8, 0, 0, 0, 0, 0],
        &words(&[136, 1, 174, 2]),
        &words(&[161, 166, 6, 161, 166, 3]),
        b"\0arch\0gfx90a\0abc",
    ];
    parts.concat()
}

#[test]
fn version_2_has_several_entries_and_sized_values() {
    let bytes = version_2(1);
    let images = read(&bytes).unwrap();
    let found: Vec<_> = images.iter().map(|i| (i.kind, i.producer, i.arch(), i.data)).collect();
    assert_eq!(
        found,
        [
            (ImageKind::Bitcode, Producer::OpenMp, "gfx90a", &b"a"[..]),
            (ImageKind::SpirV, Producer::Sycl, "gfx", b"bc")
        ]
    );
}

#[test]
fn strings_are_shared_only_so_often() {
    let long = "x".repeat(10_000);
    let count_of = |count| {
        let image = Image { strings: vec![("key", &*long); count], ..sample() };
        read(&write(&image, 22)).map(|images| images[0].strings.len())
    };
    assert_eq!(count_of(16), Ok(16));
    assert!(count_of(17).unwrap_err().to_string().ends_with("limit of 16 times its size"));
}

#[test]
fn errors_name_the_cause_and_the_offset() {
    let good = write(&sample(), 19);
    let after_good = |bytes: &[u8]| read(&[&good, bytes].concat()).unwrap_err().to_string();
    let header = |version, size| [MAGIC, &[version, 0, 0, 0], &words(&[size, 32, 40])].concat();

    assert_eq!(after_good(b"junk"), "expected an offload binary at offset 0x98");
    assert_eq!(
        after_good(&good[..100]),
        "the offload binary at offset 0x98 needs 152 bytes, but only 100 are there"
    );
    assert!(after_good(&header(3, 32)).contains("at offset 0x98 has version 3"));
    assert!(after_good(&header(1, 0)).contains("no smaller than its header"));
    assert!(after_good(&version_2(u64::MAX)).starts_with("the string map at offset 0x108"));
}

proptest! {
    #[test]
    fn round_trips(
        parts in vec((vec(("[ab]{0,4}", "[abé]{0,4}"), 0..4), vec(any::<u8>(), 0..40), 0..20usize), 0..4),
        flags: u32,
        number in 9u16..,
    ) {
        let (mut images, mut section) = (Vec::new(), Vec::new());
        for (strings, data, padding) in &parts {
            let strings = strings.iter().map(|(key, value)| (&**key, &**value)).collect();
            let (kind, producer) = (ImageKind::Other(number), Producer::Other(number));
            let image = Image { kind, producer, flags, strings, data };
            section.extend(write(&image, 22));
            section.resize(section.len() + padding, 0);
            images.push(image);
        }
        prop_assert_eq!(read(&section)?, images);
    }

    #[test]
    fn truncation_is_an_error(at: Index) {
        for bytes in [write(&sample(), 19), version_2(1)] {
            prop_assert!(read(&bytes[..1 + at.index(bytes.len() - 1)]).is_err());
        }
    }

    #[test]
    fn damage_gives_images_or_an_offset(damage in vec(any::<(Index, u8)>(), 1..6)) {
        for mut bytes in [write(&sample(), 19), version_2(1)] {
            for (at, byte) in &damage {
                *at.get_mut(&mut bytes) = *byte;
            }
            if let Err(error) = read(&bytes) {
                prop_assert!(error.to_string().contains("at offset 0x"));
            }
        }
    }
}
