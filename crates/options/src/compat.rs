//! Released names that have been replaced.
#![expect(missing_docs, reason = "each item names its replacement")]

// A type alias would not let `use Sides::*` name the variants.
#[deprecated = "use `OffloadMode`"]
pub use crate::OffloadMode as Sides;

#[deprecated = "use `SystemInfo`"]
pub type Facts<'a> = crate::SystemInfo<'a>;

#[deprecated = "use `argument_count`"]
pub fn word_count(spelling: &str) -> usize {
    crate::argument_count(spelling)
}

impl crate::Flag {
    #[deprecated = "use `linker_arguments`"]
    pub fn linker_words(&self) -> Vec<std::ffi::OsString> {
        self.linker_arguments()
    }
}

impl crate::Request {
    #[deprecated = "offload-cc no longer uses it"]
    pub fn is_new_cuda(&self) -> bool {
        self.uses_new_driver(target::Model::Cuda)
    }
}
