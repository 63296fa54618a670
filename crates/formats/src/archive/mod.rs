//! Static libraries in the `ar` format.

mod read;
mod write;

pub use write::{write, write_indexed};
#[doc(hidden)]
pub use {
    read::{DamagedMember, Member, index, is_archive, is_thin, members},
    write::write_with_index,
};
