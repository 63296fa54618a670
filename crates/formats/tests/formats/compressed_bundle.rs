use std::io::Read;

use formats::Error;
use formats::bundle::compressed::{self, Header, Method};
use formats::bundle::{self, Contents, Entry};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

fn plain() -> Vec<u8> {
    bundle::write(&[Entry { id: "h", data: b"" }, Entry { id: "d", data: b"CCOB" }], 64)
}

fn packed(version: u16) -> Vec<u8> {
    compressed::write(&plain(), version, None).unwrap()
}

/// Why version 3 cannot be expanded with one word of its header replaced.
fn error_with(offset: usize, word: u64) -> String {
    let mut bytes = packed(3);
    bytes[offset..offset + 8].copy_from_slice(&word.to_le_bytes());
    Header::parse(&bytes).and_then(|header| header.expand()).unwrap_err().to_string()
}

#[test]
fn the_hash_is_the_start_of_the_md5() {
    let bytes = compressed::write(b"abc", 2, None).unwrap();
    assert_eq!(bytes[..8], *b"CCOB\x02\0\x01\0");
    assert_eq!(bytes[12..24], *b"\x03\0\0\0\x90\x01\x50\x98\x3c\xd2\x4f\xb0");
}

#[test]
fn version_1_with_zlib_ends_with_its_stream() {
    let plain = plain();
    let mut bytes = [&b"CCOB\x01\0\0\0"[..], &(plain.len() as u32).to_le_bytes(), &[0; 8]].concat();
    flate2::read::ZlibEncoder::new(&*plain, Default::default()).read_to_end(&mut bytes).unwrap();
    let size = bytes.len() as u64;
    bytes.extend(packed(2));
    let header = Header::parse(&bytes).unwrap();
    assert_eq!((header.method, header.total_size), (Method::Zlib, size));
    assert_eq!(header.expand(), Ok(plain));
}

#[test]
fn a_header_that_lies_is_named() {
    assert!(error_with(8, 31).ends_with("less than its header"));
    assert!(error_with(16, 1).ends_with("does not hold the 1 bytes that it states"));
    assert!(error_with(16, 1 << 32).ends_with("the 4294967296 bytes that it states"));
    assert!(error_with(16, u64::MAX).ends_with("over the limit of 8 GiB"));
    assert!(error_with(24, 1).ends_with("do not match the hash in its header"));
}

#[test]
fn the_limit_holds_for_all_bundles_together() {
    let mut half = packed(3);
    half[16..24].copy_from_slice(&(compressed::MAX_EXPANDED_SIZE / 2).to_le_bytes());
    let over = Error::TotalExpansion(compressed::MAX_EXPANDED_SIZE);
    assert_eq!(bundle::check_expansion([&half[..], b"no bundle", &half]), Ok(()));
    assert_eq!(bundle::check_expansion([&half[..], &half, &packed(1)]), Err(over.clone()));
    assert_eq!(bundle::expand_all(&half.repeat(3)), Err(over));
}

#[test]
fn a_long_table_is_read_and_a_cut_bundle_is_not() {
    let plain = bundle::write(&[Entry { id: "an ID", data: b"x" }; 999], 1);
    let table = |plain| Header::parse(&compressed::write(plain, 3, None)?)?.table();
    assert_eq!(table(&plain).unwrap().len(), 999);
    assert!(table(&plain[..plain.len() - 1]).unwrap_err().to_string().ends_with("outside it"));
    assert!(table(&plain[..5000]).unwrap_err().to_string().ends_with("too long"));
}

#[test]
fn the_plain_reader_names_a_compressed_bundle() {
    let section = [vec![0; 2], packed(2)].concat();
    assert_eq!(bundle::read(&section), Err(Error::CompressedBundle { offset: 2 }));
}

proptest! {
    #[test]
    fn round_trips(data in vec(0..4u8, 0..999), version in 1..=3u16, level in -2..6, cut: Index) {
        let bytes = compressed::write(&data, version, Some(level))?;
        let header = Header::parse(&bytes)?;
        prop_assert_eq!((header.version, header.total_size), (version, bytes.len() as u64));
        let cut = cut.index(data.len() + 1);
        prop_assert_eq!(header.expand_prefix(cut as u64)?, &data[..cut]);
        prop_assert_eq!(header.expand()?, data);
    }

    #[test]
    fn a_walk_finds_every_form(forms in vec((0..=3u16, 0..9usize), 0..5)) {
        let (mut section, mut expected) = (Vec::new(), Vec::new());
        for &(version, padding) in &forms {
            expected.push((section.len() as u64, version));
            section.extend(if version == 0 { plain() } else { packed(version) });
            section.extend(vec![0; padding]);
        }
        let found = bundle::walk(&section).map(Result::unwrap).map(|it| match it.contents {
            Contents::Plain(_) => (it.offset, 0),
            Contents::Compressed(header) => (it.offset, header.version),
        });
        prop_assert_eq!(found.collect::<Vec<_>>(), expected);
        let (expanded, plain) = (bundle::expand_all(&section)?, plain().repeat(forms.len()));
        prop_assert_eq!(bundle::read(&expanded)?, bundle::read(&plain)?);
    }

    #[test]
    fn truncation_is_an_error(version in 1..=3u16, at: Index) {
        let bytes = packed(version);
        prop_assert!(Header::parse(&bytes[..at.index(bytes.len())]).is_err());
    }

    #[test]
    fn damage_gives_the_bundle_or_an_offset(version in 1..=3u16, at: Index, byte: u8) {
        let mut bytes = packed(version);
        *at.get_mut(&mut bytes) = byte;
        match Header::parse(&bytes).and_then(|header| header.table().and(header.expand())) {
            Ok(bundle) => prop_assert_eq!(bundle, plain()),
            Err(error) => prop_assert!(error.to_string().contains("at offset 0x")),
        }
    }
}
