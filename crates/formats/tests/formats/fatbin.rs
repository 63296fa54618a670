use formats::expand::{self, Codec};
use formats::fatbin::{self, Entry, EntryKind};
use proptest::collection::vec;
use proptest::prelude::*;

const PTX: &[u8] = b".version 8.4\n";
const CUBIN: &[u8] = b"\x7fELF\x02\x01\x01\x33\x07";

fn entries(bytes: &[u8]) -> Vec<Entry<'_>> {
    fatbin::read(bytes).unwrap().entries.into_iter().map(Result::unwrap).collect()
}

/// An entry's header, with 32-bit fields at the given offsets.
fn header(fields: &[(usize, usize)]) -> Vec<u8> {
    let mut header = vec![0; 64];
    for &(offset, value) in fields {
        header[offset..][..4].copy_from_slice(&(value as u32).to_le_bytes());
    }
    header
}

fn container(parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&fatbin::MAGIC[..], &[1, 0, 16, 0], &crate::words(&[body.len() as u64]), &body].concat()
}

proptest! {
    #[test]
    fn what_is_written_is_read(
        processor in "sm_[1-9][0-9]{1,2}[af]?",
        text in "[ -~]{0,99}",
        code in vec(any::<u8>(), 0..200),
    ) {
        let (ptx, cubin) = ([PTX, text.as_bytes()].concat(), [CUBIN, &code].concat());
        let bytes = fatbin::write(&[(&processor, &ptx), (&processor, &cubin)]).unwrap();
        prop_assert_eq!(fatbin::read(&[&bytes[..], b"next"].concat()).unwrap().size, bytes.len());

        let expected = [(EntryKind::Ptx, [&ptx[..], b"\0"].concat()), (EntryKind::Cubin, cubin)];
        let found = entries(&bytes);
        prop_assert_eq!(found.len(), expected.len());
        for (entry, (kind, mut data)) in found.into_iter().zip(expected) {
            data.resize(data.len().next_multiple_of(8), 0);
            prop_assert_eq!((entry.kind, &entry.processor), (kind, &processor));
            prop_assert_eq!((entry.payload.stored, entry.range), (&data[..], 0..data.len() as u64));
        }
    }

    #[test]
    fn what_is_compressed_expands(code in vec(0..3_u8, 0..200)) {
        let cubin = [CUBIN, &code].concat();
        let bytes = fatbin::write_compressed(&[("sm_80", &cubin)]).unwrap();
        let payload = entries(&bytes)[0].payload;
        prop_assert_eq!(payload.codec.unwrap().expand(payload.stored, payload.size), Ok(cubin));
    }

    #[test]
    fn a_cut_is_always_reported(cut in any::<prop::sample::Index>()) {
        let bytes = fatbin::write(&[("sm_80", PTX), ("sm_80", CUBIN)]).unwrap();
        if let Ok(container) = fatbin::read(&bytes[..cut.index(bytes.len())]) {
            prop_assert!(container.entries.last().is_some_and(Result::is_err));
        }
    }

    #[test]
    fn damage_leads_nowhere_outside(changes in vec(any::<(prop::sample::Index, u8)>(), 1..6)) {
        let mut bytes = fatbin::write(&[("sm_80", PTX), ("sm_80", CUBIN)]).unwrap();
        changes.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte);
        if let Ok(container) = fatbin::read(&bytes) {
            prop_assert!(container.size <= bytes.len());
            for entry in container.entries.iter().flatten() {
                prop_assert!(entry.range.end <= entry.payload.size);
            }
        }
    }
}

#[test]
fn a_group_shares_one_stream() {
    let stream = zstd::bulk::compress(b"first...second..", 1).unwrap();
    let size = stream.len();
    let bytes = container(&[
        &header(&[(0, 0x100), (4, 208), (8, size), (16, size), (20, 64), (40, 0x8000), (56, 16)]),
        &[2, 0, 0, 0, 144, 0, 0, 0],
        &header(&[(0, 2), (4, 0), (8, 8), (28, 80), (32, 64), (36, 4)]),
        b"a.cu\0\0\0\0",
        &header(&[(0, 0x40), (4, 8), (8, 8), (28, 120), (40, 0x20_0000)]),
        &stream,
    ]);
    let found = entries(&bytes);
    let labels = Vec::from_iter(found.iter().map(|it| (it.kind, &*it.processor, it.range.clone())));
    assert_eq!(
        labels,
        [(EntryKind::Cubin, "sm_80", 0..8), (EntryKind::Other(0x40), "sm_120f", 8..16)]
    );
    let payload = found[1].payload;
    assert_eq!(
        payload.codec.unwrap().expand(payload.stored, payload.size).unwrap(),
        b"first...second.."
    );
}

#[test]
fn an_impossible_size_spoils_only_its_entry() {
    let lz4 = |size| header(&[(0, 2), (4, 64), (8, 8), (16, 5), (40, 0x2000), (56, size)]);
    let block = b"\x40code\0\0\0";
    let bytes = container(&[&lz4(1 << 30), block, &lz4(4), block]);
    let [Err(_), Ok(Entry { payload, .. })] = fatbin::read(&bytes).unwrap().entries[..] else {
        panic!("the first entry alone should be refused");
    };
    assert_eq!(Codec::Lz4.expand(payload.stored, payload.size).unwrap(), b"code");
}

#[test]
fn expansion_gives_the_stated_size_or_fails() {
    let frame = zstd::stream::encode_all(&[7; 100][..], 1).unwrap();
    assert_eq!(expand::zstd_size(&frame), Ok(100));
    assert_eq!(expand::zstd_frame(&[&frame[..], b"next"].concat()), Ok(&frame[..]));
    for size in [99, 101, expand::LIMIT + 1] {
        assert!(Codec::Zstd.expand(&frame, size).is_err(), "{size}");
    }
}
