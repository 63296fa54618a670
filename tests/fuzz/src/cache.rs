//! Manifests and entries, as a server sends them and as the store then holds them.
//!
//! An input is a byte that picks a [`Layer`], the length of a manifest in two bytes, the manifest, and
//! an entry. The server adds the checksums, which would otherwise stop every change.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use borsh::BorshDeserialize;
use cache::{CacheView, Dependency, Digest, Key, PathMap, Statistics, fuzzing};

const HERE: &str = "\0here\0";
const HEADER: &[u8] = b"int x;";

type Note = (String, Vec<Vec<u8>>);
type Restored = (Note, [Vec<u8>; 2]);

#[derive(Clone, Copy)]
enum Layer {
    /// What the items expand to.
    Values,
    /// The compressed streams.
    Streams,
    /// Bits to flip in sound items, after they have got their checksums.
    Damage,
}

/// A result is restored as the server's entry has it, or not at all. A damaged one never is.
pub fn check(input: &[u8]) {
    let [layer, low, high, rest @ ..] = input else { return };
    let length = usize::from(u16::from_le_bytes([*low, *high])).min(rest.len());
    let parts = <[&[u8]; 2]>::from(rest.split_at(length));
    let layer = [Layer::Values, Layer::Streams, Layer::Damage][usize::from(*layer) % 3];
    let (streams, damage) = match layer {
        Layer::Values => (parts.map(compress), Default::default()),
        Layer::Streams => (parts.map(Vec::from), Default::default()),
        Layer::Damage => (sound().map(|it| compress(&it)), parts.map(Vec::from)),
    };
    if !fuzzing::stays_within(&item(&Digest::default(), &streams[0], &[]), HERE.as_bytes()) {
        return;
    }
    let expected = unpack(&streams[1]);
    let flips = |part: usize| damage[part].iter().take(32 + streams[part].len()).any(|&it| it != 0);
    let is_damaged = flips(0) || flips(1);

    let directory = tempfile::tempdir().unwrap();
    let here = directory.path();
    fs::write(here.join("a.h"), HEADER).unwrap();
    let serve = move |name: &Digest| {
        let part = usize::from(*name != key().digest());
        Some(item(name, &streams[part], &damage[part]))
    };
    let cache = fuzzing::open(&here.join("cache"), serve).unwrap();
    let places = PathMap::default().with("here", here);
    let shelf = cache.shared(&places);

    match restore(shelf, here) {
        Some(restored) => {
            assert!(!is_damaged);
            assert_eq!(Some(&restored), expected.as_ref());
            assert_eq!(restore(shelf, here), Some(restored), "the store's copy differs");
        }
        None if matches!(layer, Layer::Damage) && !is_damaged => {
            let warning = cache.finish(Statistics::default()).unwrap_or_default();
            assert!(warning.contains("too slow"), "a sound result was not restored: {warning}");
        }
        None => assert!(!shelf.explain_miss(&Key::new("job"), &key()).is_empty()),
    }
}

fn key() -> Key {
    Key::new("test")
}

fn restore(shelf: CacheView<'_>, directory: &Path) -> Option<Restored> {
    let paths: [PathBuf; 2] = ["first", "second"].map(|name| directory.join(name));
    let note = shelf.lookup(&key())?.restore(&paths).ok()?;
    Some((note, paths.map(|path| fs::read(path).unwrap())))
}

/// What an entry holds, found without the cache.
fn unpack(stream: &[u8]) -> Option<Restored> {
    let mut contents = std::io::BufReader::new(zstd::Decoder::new(stream).ok()?);
    let (note, sizes): (Note, Vec<u64>) =
        BorshDeserialize::deserialize_reader(&mut contents).ok()?;
    let mut file = |size: u64| {
        let mut bytes = Vec::new();
        let count = contents.by_ref().take(size).read_to_end(&mut bytes).ok()?;
        (count as u64 == size).then_some(bytes)
    };
    let [first, second] = sizes[..] else { return None };
    Some((note, [file(first)?, file(second)?]))
}

fn compress(value: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(value, 1).unwrap()
}

fn item(name: &Digest, stream: &[u8], damage: &[u8]) -> Vec<u8> {
    let mut item = [blake3::keyed_hash(name, stream).as_bytes(), stream].concat();
    item.iter_mut().zip(damage).for_each(|(byte, flipped)| *byte ^= flipped);
    item
}

/// A manifest whose second variant holds, and its entry.
fn sound() -> [Vec<u8>; 2] {
    let header = PathBuf::from(format!("{HERE}/a.h"));
    let variant = |text| (vec![Dependency::holds(&header, cache::digest(text))], 100_u64);
    let note: Note = ("a warning".into(), vec![b"a.h".into()]);
    [
        borsh::to_vec(&vec![variant(b"int y;"), variant(HEADER)]).unwrap(),
        [borsh::to_vec(&(note, vec![6_u64, 90])).unwrap(), b"object".repeat(16)].concat(),
    ]
}

/// A sound result in each layer.
pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |layer: Layer, [manifest, entry]: [Vec<u8>; 2]| {
        [&[layer as u8][..], &(manifest.len() as u16).to_le_bytes(), &manifest, &entry].concat()
    };
    vec![
        seed(Layer::Values, sound()),
        seed(Layer::Streams, sound().map(|it| compress(&it))),
        seed(Layer::Damage, sound().map(|it| vec![0; it.len()])),
    ]
}
