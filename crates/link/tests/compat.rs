//! What the first release made public, and the driver no longer uses.
#![cfg(test)]
#![expect(deprecated)]

use bundler::Machine;
use formats::bitcode::{External, Role};
use formats::offload_binary::{self, Image, ImageKind, Producer};
use link::{Scanner, Survey, Trial};

fn object_that_defines(name: &str) -> Vec<u8> {
    let (name, role) = (name.as_bytes(), Role::Definition);
    let symbol = External { name, role, is_weak: false, is_thread_local: false, is_exported: true };
    let host = bundler::stub(Machine::X86_64, &[symbol], &[], name).unwrap();
    let strings = vec![("triple", "x86_64-pc-linux-gnu")];
    let image = Image {
        kind: ImageKind::Object,
        producer: Producer::OpenMp,
        flags: 0,
        strings,
        data: &host,
    };
    bundler::embed_offload_binaries(&host, &offload_binary::write(&image, 19)).unwrap()
}

#[test]
fn members_are_told_by_their_names_and_namesakes_by_their_symbols() {
    let [one, two, three] = ["one", "two", "three"].map(object_that_defines);
    let members = [(&b"same.o"[..], &one[..]), (b"same.o", &two), (b"other.o", &three)];
    let archive = tempfile::NamedTempFile::new().unwrap();
    formats::archive::write(archive.as_file(), &members).unwrap();
    let arguments = [archive.path().into()];
    let survey =
        Survey::new(&mut Scanner::default(), &arguments, &Default::default(), &[]).unwrap();

    let trial = Trial::new(&survey, "ld".as_ref());
    assert!(trial.flags().contains(&"--trace-symbol=two".into()));
    let printed =
        format!("{0}(other.o)\nld: {0}(same.o): definition of two", archive.path().display());
    let taken = trial.taken(printed.as_bytes()).unwrap();
    assert_eq!(Vec::from_iter(taken.objects.iter().map(|it| &it.host)), [&two, &three]);
}
