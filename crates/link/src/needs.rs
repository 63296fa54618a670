//! Archive members that device code alone needs.

use std::collections::{HashMap, HashSet};

use crate::{DeviceLink, Error, Object, Origin, Part};

/// Adds the spare members that define what `link` leaves undefined, and what they need in turn.
/// As in a linker, the first member that defines a symbol is the one taken.
pub(crate) fn add_spare_members(link: &mut DeviceLink, spare: &[Object]) -> Result<(), Error> {
    let mut members: Vec<_> =
        spare.iter().map(|object| object.code_for(link.model, &link.target)).collect();
    members.retain(|parts| !parts.is_empty());
    if members.is_empty() {
        return Ok(());
    }

    let mut definers = HashMap::new();
    for (index, parts) in members.iter().enumerate() {
        // A member that cannot be read matters no more than it would to the host's linker.
        for name in Symbols::of(parts).map(|symbols| symbols.defined).unwrap_or_default() {
            definers.entry(name).or_insert(index);
        }
    }
    let mut symbols = Symbols::of(&link.parts)?;
    let mut needed = Vec::new();
    while let Some(name) = symbols.wanted.pop() {
        if let Some(&index) = definers.get(name).filter(|_| !symbols.defined.contains(name)) {
            symbols.add(&members[index])?;
            needed.push(index);
        }
    }
    needed.sort_unstable();
    link.parts.extend(needed.into_iter().flat_map(|index| members[index].clone()));
    Ok(())
}

/// The external symbols of some parts.
#[derive(Default)]
pub(crate) struct Symbols<'a> {
    pub(crate) defined: HashSet<&'a str>,
    /// What they refer to, defined or not. A weak reference brings in no member.
    pub(crate) wanted: Vec<&'a str>,
}

impl<'a> Symbols<'a> {
    pub(crate) fn of(parts: &'a [(Origin, Part)]) -> Result<Self, Error> {
        let mut symbols = Self::default();
        symbols.add(parts)?;
        Ok(symbols)
    }

    fn add(&mut self, parts: &'a [(Origin, Part)]) -> Result<(), Error> {
        for (origin, part) in parts {
            let symbols = match bundler::symbols(&part.code) {
                // Assembly has no table.
                Err(bundler::Error::NotElf) => continue,
                symbols => symbols.map_err(|cause| origin.damaged(cause))?,
            };
            for symbol in symbols.into_iter().filter(|symbol| !symbol.is_local) {
                if symbol.is_defined {
                    self.defined.insert(symbol.name);
                } else if !symbol.is_weak {
                    self.wanted.push(symbol.name);
                }
            }
        }
        Ok(())
    }
}

impl DeviceLink {
    /// The external symbols that its parts define, and those that they leave undefined, sorted.
    pub fn symbols(&self) -> Result<(Vec<&str>, Vec<&str>), Error> {
        let Symbols { defined, mut wanted } = Symbols::of(&self.parts)?;
        wanted.retain(|name| !defined.contains(name));
        wanted.sort_unstable();
        wanted.dedup();
        let mut defined = Vec::from_iter(defined);
        defined.sort_unstable();
        Ok((defined, wanted))
    }
}
