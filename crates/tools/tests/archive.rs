//! The archives that the tools write, as an independent reader sees them.
#![cfg(test)]

use object::read::archive::ArchiveFile;
use offload_tools::archive::{self, Member};
use proptest::collection::vec;
use proptest::prelude::*;

proptest! {
    #[test]
    fn members_round_trip(files in vec(("[a-z.-]{1,30}", vec(0..9u8, 0..9)), 0..5)) {
        let member = |(name, data): (String, Vec<u8>)| Member { name: name.into(), data: data.into() };
        let members: Vec<_> = files.into_iter().map(member).collect();
        let bytes = archive::write(&members).unwrap();
        prop_assert_eq!(archive::read("lib.a".as_ref(), &bytes).unwrap(), members);
    }

    #[test]
    fn the_index_leads_to_each_member(files in vec(("[a-z]{1,9}", vec(any::<u8>(), 0..9)), 1..5)) {
        let members: Vec<_> = files.iter().map(|(name, data)| (name.as_bytes(), &data[..])).collect();
        let symbols: Vec<_> = files.iter().map(|(name, _)| name.as_str()).zip(0..).collect();
        let mut bytes = Vec::new();
        formats::archive::write_indexed(&mut bytes, &members, &symbols)?;

        let archive = ArchiveFile::parse(&*bytes)?;
        let found = archive.symbols()?.unwrap().map(Result::unwrap).map(|symbol| {
            (symbol.name(), archive.member(symbol.offset()).unwrap().data(&*bytes).unwrap())
        });
        prop_assert_eq!(found.collect::<Vec<_>>(), members);
    }
}
