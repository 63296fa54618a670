//! The data that a module places in a section.

use crate::Error;

/// What would be the object's `section`, variable by variable.
pub fn section_contents(bytes: &[u8], section: &str) -> Result<Vec<Vec<u8>>, Error> {
    let mut contents = Vec::new();
    for module in super::modules(bytes)? {
        contents.extend(module.contents(section)?);
    }
    Ok(contents)
}
