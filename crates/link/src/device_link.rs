//! The inputs of one device link, including the archive members that only device code needs.

use std::collections::{BTreeSet, HashMap, HashSet};

use files::Bytes;
use target::{Model, Target};

use crate::{Code, Error, Object, Origin, Part};

/// The code that makes one image.
#[derive(Debug, Clone)]
pub struct DeviceLink {
    /// The runtime that the image is registered with.
    pub model: Model,
    /// What it runs on.
    pub target: Target,
    /// Its inputs, in the order of the host link, and then those that device code alone needs.
    pub parts: Vec<(Origin, Part)>,
}

/// Adds the spare members that define what `link` leaves undefined, and what they need in turn.
pub(crate) fn add_spare_members(link: &mut DeviceLink, spare: &[Object]) -> Result<(), Error> {
    let mut members: Vec<_> =
        spare.iter().map(|object| object.code_for(link.model, &link.target)).collect();
    members.retain(|parts| !parts.is_empty());
    if members.is_empty() {
        return Ok(());
    }
    // Like the host's linker, ignore a member that is unreadable and was not taken.
    let offered = members.iter().map(|parts| Symbols::of(parts).unwrap_or_default()).collect();
    let needed = Symbols::of(&link.parts)?.resolve(offered);
    link.parts.extend(needed.into_iter().flat_map(|index| members[index].clone()));
    Ok(())
}

/// The external symbols of some code.
#[derive(Default)]
struct Symbols<'a> {
    defined: HashSet<&'a str>,
    /// What it refers to, defined or not. A weak reference brings in no member.
    wanted: Vec<&'a str>,
}

impl<'a> Symbols<'a> {
    fn of(parts: &'a [(Origin, Part)]) -> Result<Self, Error> {
        let mut symbols = Self::default();
        for (origin, part) in parts {
            symbols.add(&part.code).map_err(|cause| origin.damaged(cause))?;
        }
        Ok(symbols)
    }

    fn add(&mut self, code: &'a [u8]) -> Result<(), bundler::Error> {
        let symbols = match bundler::symbols(code) {
            // Assembly has no table.
            Err(bundler::Error::NotElf) => return Ok(()),
            symbols => symbols?,
        };
        for symbol in symbols.into_iter().filter(|symbol| !symbol.is_local) {
            if symbol.is_defined {
                self.defined.insert(symbol.name);
            } else if !symbol.is_weak {
                self.wanted.push(symbol.name);
            }
        }
        Ok(())
    }

    /// The indices of the `members` that this code needs, in order. As in a linker, the first
    /// member that defines a symbol is the one taken.
    fn resolve(mut self, members: Vec<Self>) -> Vec<usize> {
        let mut definers = HashMap::new();
        for (index, member) in members.iter().enumerate().rev() {
            definers.extend(member.defined.iter().map(|&name| (name, index)));
        }
        let mut needed = Vec::new();
        while let Some(name) = self.wanted.pop() {
            if let Some(&index) = definers.get(name).filter(|_| !self.defined.contains(name)) {
                self.defined.extend(&members[index].defined);
                self.wanted.extend(&members[index].wanted);
                needed.push(index);
            }
        }
        needed.sort_unstable();
        needed
    }
}

impl DeviceLink {
    /// Selects the `modules` that are paired with `true`, and the others that define what is
    /// needed.
    #[doc(hidden)]
    pub fn taken_of(&self, modules: Vec<(Bytes, bool)>) -> Result<Vec<Bytes>, Error> {
        let (marked, others): (Vec<_>, Vec<_>) = modules.into_iter().partition(|it| it.1);
        let mut symbols = Symbols::of(&self.parts)?;
        // Errors are ignored, because the optimizer reports an unreadable module.
        marked.iter().for_each(|(code, _)| drop(symbols.add(code)));
        let mut offered = Vec::from_iter(others.iter().map(|_| Symbols::default()));
        offered.iter_mut().zip(&others).for_each(|(it, (code, _))| drop(it.add(code)));
        // Assembly has no symbol table, so it may need any module.
        let needs_all = self.parts.iter().any(|(_, it)| Code::of(&it.code) == Some(Code::Text));
        let needed = if needs_all { (0..others.len()).collect() } else { symbols.resolve(offered) };
        let needed = needed.into_iter().map(|index| &others[index]);
        Ok(marked.iter().chain(needed).map(|(code, _)| code.clone()).collect())
    }

    /// The external symbols that its parts define, and those that they leave undefined, sorted.
    pub fn symbols(&self) -> Result<(Vec<&str>, Vec<&str>), Error> {
        let Symbols { defined, wanted } = Symbols::of(&self.parts)?;
        let undefined = wanted.into_iter().filter(|name| !defined.contains(name)).collect();
        let sorted = |names: BTreeSet<_>| Vec::from_iter(names);
        Ok((sorted(defined.into_iter().collect()), sorted(undefined)))
    }
}
