//! What a module registers with a GPU's runtime, and what it offers to one.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::lexer::{Token, unquoted};
use crate::module::{Entity, Kind, Module};

/// The host's code registers kernels and variables in one of these functions, or else in a table.
const REGISTERING: [&str; 2] = ["@__hip_register_globals", "@__cuda_register_globals"];
const TABLE_ENTRY: &str = ".offloading.entry.";

/// On a device, these keep what only the host refers to.
const KEEPING: [&str; 2] = ["@llvm.compiler.used", "@__clang_gpu_used_external"];

impl<'a> Module<'a> {
    /// The names under which the host's code looks for kernels and variables on a device.
    pub fn registered(&self) -> Vec<String> {
        let passed = self.referred_to_by(&REGISTERING);
        let names = self.of_kind(Kind::Variable).filter_map(|variable| {
            match passed.contains(variable.name) && variable.is(&["private"]) {
                true => variable.string(),
                false => variable.entry_name(),
            }
        });
        names.filter(|name| !name.is_empty()).collect()
    }

    /// The kernels and variables that a runtime may find in a device's code, among other functions.
    pub fn offered(&self) -> Vec<String> {
        let functions = self.of_kind(Kind::Function).filter(|it| !it.is(&["linkonce_odr"]));
        let variables = self.of_kind(Kind::Variable).filter(|it| !it.is_local());
        functions.chain(variables).map(Entity::symbol).collect()
    }

    /// All functions and variables, defined or not.
    pub fn symbols(&self) -> impl Iterator<Item = String> {
        self.entities.iter().filter(|it| it.name.starts_with(b"@")).map(Entity::symbol)
    }

    /// The functions that it defines.
    pub fn functions(&self) -> impl Iterator<Item = String> {
        self.of_kind(Kind::Function).map(Entity::symbol)
    }

    /// Whether it declares a function that is not LLVM's own.
    pub fn needs_other_functions(&self) -> bool {
        self.of_kind(Kind::FunctionDeclaration).any(|it| !it.name.starts_with(b"@llvm."))
    }

    pub fn undefined_variables(&self) -> impl Iterator<Item = String> {
        self.of_kind(Kind::Variable).filter(|it| it.is(&["external"])).map(Entity::symbol)
    }

    /// The variables that a device's code keeps although it may not use them.
    pub fn kept_variables(&self) -> BTreeSet<String> {
        let kept = self.referred_to_by(&KEEPING);
        self.of_kind(Kind::Variable)
            .filter(|it| kept.contains(it.name))
            .map(Entity::symbol)
            .collect()
    }

    /// The device variables that the host would treat differently if it knew that its code uses
    /// them: those that it does not register, and with `-fgpu-rdc` the static ones, which are then
    /// registered under another name.
    pub fn doubtful_shadows(&self, is_relocatable: bool) -> Vec<String> {
        let mut addresses = self.referred_to_by(&REGISTERING);
        let entries = self.of_kind(Kind::Variable).filter(|it| it.entry_name().is_some());
        addresses.extend(entries.flat_map(Entity::references));
        let names = HashSet::from_iter(self.registered());
        let is_doubtful = |shadow: &&Entity<'_>| {
            !addresses.contains(shadow.name)
                || (is_relocatable && shadow.is_local() && names.contains(&shadow.symbol()))
        };
        self.shadows().filter(is_doubtful).map(Entity::symbol).collect()
    }

    /// The host's stand-ins for the device variables that are outside of functions. Like objects of
    /// an empty class, they have no value.
    fn shadows(&self) -> impl Iterator<Item = &Entity<'a>> {
        let empty_types = self.of_kind(Kind::Type).filter(|it| it.text.ends_with(b" { i8 }\n"));
        let empty_types = HashSet::from_iter(empty_types.map(|it| it.name));
        self.of_kind(Kind::Variable).filter(move |variable| {
            let is_empty = |its_type: Token<'_>| {
                its_type.name(b'%').is_some_and(|it| empty_types.contains(it))
            };
            variable.undefined_type().is_some_and(|its_type| !is_empty(its_type))
                && !variable.is(&["private"])
                && !variable.name.starts_with(b"@_ZZ")
        })
    }

    /// The inline and template variables that are initialized when the program starts.
    pub fn separately_initialized(&self) -> Vec<String> {
        let listed = self.referred_to_by(&["@llvm.global_ctors"]);
        let variables = self.of_kind(Kind::Variable).filter(|it| listed.contains(it.name));
        variables.map(Entity::symbol).collect()
    }

    fn referred_to_by(&self, names: &[&str]) -> HashSet<&'a [u8]> {
        names.iter().filter_map(|name| self.named(name)).flat_map(Entity::references).collect()
    }
}

impl<'a> Entity<'a> {
    /// The last token of a variable's type, if its value is undefined.
    fn undefined_type(&self) -> Option<Token<'a>> {
        let mut depth = 0;
        let mut pairs = self.body().zip(self.body().skip(1));
        let found = pairs.find(|&(token, next)| {
            depth += i32::from(matches!(token, Token::Mark(b'{' | b'[' | b'<')));
            depth -= i32::from(matches!(token, Token::Mark(b'}' | b']' | b'>')));
            depth == 0 && next == Token::Word(b"undef")
        });
        Some(found?.0)
    }

    /// The C string that a variable holds.
    fn string(&self) -> Option<String> {
        let Token::String(text) = self.body().find(|it| matches!(it, Token::String(_)))? else {
            return None;
        };
        Some(String::from_utf8_lossy(unquoted(text).strip_suffix(b"\0")?).into_owned())
    }

    fn entry_name(&self) -> Option<String> {
        self.symbol().strip_prefix(TABLE_ENTRY).map(String::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shadow_is_a_variable_without_a_value() {
        let module = Module::parse(
            b"%struct.Tag = type { i8 }
@named = internal global i32 undef, align 4
@listed = internal global i32 undef
@lost = internal global [2 x i32] undef, align 4
@tag = linkonce_odr constant %struct.Tag undef, comdat
@padded = global { i8, [3 x i8] } { i8 1, [3 x i8] undef }
@0 = private unnamed_addr constant [6 x i8] c\"named\\00\"
@.offloading.entry.listed = weak constant { ptr } { ptr @listed }
define internal void @__hip_register_globals(ptr %0) {
  call void @__hipRegisterVar(ptr %0, ptr @named, ptr @0)
}
",
        );
        assert_eq!(module.registered(), ["named", "listed"]);
        assert_eq!(module.doubtful_shadows(false), ["lost"]);
        assert_eq!(module.doubtful_shadows(true), ["named", "listed", "lost"]);
    }
}
