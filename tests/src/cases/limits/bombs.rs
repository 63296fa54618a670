//! Small files that stand for gigabytes, made with none of the code under test.

use crate::cases::AMD;

const BLOCK: u64 = 128 << 10;

pub(super) fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// A zstd frame that holds `start`, and zeros up to `size` bytes.
pub(super) fn frame(start: &[u8], size: u64) -> Vec<u8> {
    const LAST: u64 = 1;
    const REPEATED: u64 = 2;
    let header = |flags: u64, size: u64| words(&[size << 3 | flags])[..3].to_vec();
    let mut frame = b"\x28\xb5\x2f\xfd\x00\x38".to_vec();
    frame.extend([&header(0, start.len() as u64), start].concat());
    for done in (start.len() as u64..size).step_by(BLOCK as usize) {
        frame.extend([header(REPEATED, BLOCK.min(size - done)), vec![0]].concat());
    }
    [frame, header(LAST, 0)].concat()
}

/// A compressed bundle of `size` bytes, which starts with `table`.
pub(super) fn compressed(table: &[u8], size: u64) -> Vec<u8> {
    let frame = frame(&[b"__CLANG_OFFLOAD_BUNDLE__", table].concat(), size);
    [&b"CCOB\x03\0\x01\0"[..], &words(&[32 + frame.len() as u64, size, 0]), &frame].concat()
}

/// A compressed bundle that one entry fills.
pub(super) fn bundle(size: u64) -> Vec<u8> {
    let id = format!("hip-{AMD}--gfx90a");
    compressed(&[words(&[1, 128, size - 128, id.len() as u64]), id.into()].concat(), size)
}

/// A fat binary with one compressed cubin.
pub(super) fn fatbin(size: u64) -> Vec<u8> {
    const CUBIN_WITH_64_BYTE_HEADER: u64 = 0x40_0101_0002;
    const ZSTD_ON_LINUX: u64 = 0x8011;
    let frame = frame(b"", size);
    let stored = frame.len() as u64;
    let entry = [CUBIN_WITH_64_BYTE_HEADER, stored, stored, 80 << 32, 0, ZSTD_ON_LINUX, 0, size];
    [&b"\x50\xed\x55\xba\x01\0\x10\0"[..], &words(&[64 + stored]), &words(&entry), &frame].concat()
}

/// An offload binary whose `count` strings are all the same megabyte.
pub(super) fn offload_binary(count: u64) -> Vec<u8> {
    const OBJECT_FOR_OPENMP: u64 = 0x1_0001;
    let (text, text_at) = ([vec![b','; 1 << 20], vec![0; 8]].concat(), 72 + 16 * count);
    let head = [text_at + text.len() as u64, 32, 40, OBJECT_FOR_OPENMP, 72, count, 0, 0];
    let map = words(&[text_at; 2]).repeat(count as usize);
    [&b"\x10\xff\x10\xad\x01\0\0\0"[..], &words(&head), &map, &text].concat()
}

/// A zip file whose `count` members each claim `size` bytes.
pub(super) fn wheel(count: u16, size: u32) -> Vec<u8> {
    const END_RECORD: usize = 22;
    let names = Vec::from_iter((0..count).map(|number| format!("{number}.so")));
    let members = Vec::from_iter(names.iter().map(|name| (name.as_str(), &b"\x7fELF"[..])));
    let mut wheel = crate::cases::dump::handmade::zip(&members);
    for at in 0..wheel.len() - END_RECORD {
        if wheel[at..].starts_with(b"PK\x01\x02") {
            wheel[at + 24..][..4].copy_from_slice(&size.to_le_bytes());
        }
    }
    wheel
}
