//! Which device code a link takes, grouped into one device link per target.
//!
//! A [`Survey`] follows a linker's command line to every file that it may read, and finds the
//! device code in them. If only the linker knows which objects it takes, as with an archive, it
//! runs a trial link of stubs. [`group`] sorts the taken code into images, and the finished images
//! are checked against the host's kernels. This crate starts no process.

mod archive;
mod check;
mod command;
mod compat;
mod device_link;
mod error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod group;
mod left_out;
mod object;
mod origin;
mod scan;
mod script;
mod stubs;
mod substitute;
mod survey;

pub use check::{check_openmp, check_registered};
#[expect(deprecated)]
pub use compat::Trial;
pub use device_link::DeviceLink;
pub use error::Error;
pub use group::group;
pub use object::{Code, Object, Part, Taken};
pub use origin::Origin;
pub use scan::Scanner;
pub use survey::{Library, Survey};
#[doc(hidden)]
pub use {
    archive::{bitcode_in, is_library},
    left_out::LeftOut,
    stubs::Stubs,
    substitute::Substitution,
    survey::LARGE_DEVICE_CODE,
};
