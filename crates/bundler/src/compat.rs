//! Names from the first release.

/// The former name of [`finalize`](crate::finalize).
#[deprecated(note = "renamed to `finalize`")]
pub fn seal(relocatable: &[u8], tag: &str) -> Result<Vec<u8>, crate::Error> {
    crate::finalize(relocatable, tag)
}
