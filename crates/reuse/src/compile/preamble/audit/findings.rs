//! What the preprocessed text of an audit shows.

use std::collections::BTreeSet;
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};
use cache::Digest;
use foldhash::{HashMap, HashSet};
use toolchain::arguments::path_of;

use super::super::late::{Lookups, Names};
use super::super::stand_ins;
use super::super::tokens::tokens;
use super::pragmas::{self, Effect};
use super::preprocessed::{Line, lines};

/// These lines come before each step, before the second reading, and after it.
pub(super) const STEP: &str = "#pragma offload step";
pub(super) const AGAIN: &str = "#pragma offload again";
pub(super) const END: &str = "#pragma offload end";

/// What a macro expands to after the end, unless `#pragma pop_macro` has found something to restore.
pub(super) const SENTINEL: &str = "offload_nothing_saved";

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub(in crate::compile) struct Fault {
    /// The preamble must end before this step. Clang's `-include`s are step 0.
    pub(in crate::compile) step: usize,
    pub(in crate::compile) reason: String,
}

impl Fault {
    pub(super) fn new(step: usize, file: &Path, matter: &str) -> Self {
        Self { step, reason: cache::Uncacheable::about(file, matter).0 }
    }
}

#[derive(Default)]
pub(in crate::compile) struct Findings {
    pub(super) digest: Digest,
    /// Each header, with the first step that includes it.
    pub(super) files: Vec<(Vec<u8>, usize)>,
    pub(super) faults: Vec<Fault>,
    /// The macros of which a definition is still saved.
    pub(super) unpopped: BTreeSet<String>,
    /// The headers that may have an OpenMP directive as an attribute, whose effect is not known.
    pub(super) offloading: BTreeSet<Vec<u8>>,
    /// Those that have a pragma whose state lasts.
    pub(super) with_state: BTreeSet<Vec<u8>>,
    pub(in crate::compile) lookups: Lookups,
}

pub(in crate::compile) fn inspect(text: &[u8]) -> Findings {
    let (mut lines, mut reader) = (lines(text), Reader::default());
    let is_not =
        |end: &'static str| move |line: &Line<'_>| *line != Line::Directive(end.as_bytes());
    lines.by_ref().take_while(is_not(AGAIN)).for_each(|line| reader.read(line));
    reader.end_first_reading();
    lines.by_ref().take_while(is_not(END)).for_each(|line| reader.read_again(line));
    reader.end_second_reading();

    let tests = lines.filter_map(|line| match line {
        Line::Code(code) => str::from_utf8(code).ok()?.strip_prefix('"')?.split_once('"'),
        _ => None,
    });
    let unpopped = tests.filter(|(_, value)| value.trim() != SENTINEL).map(|(name, _)| name.into());
    Findings { unpopped: unpopped.collect(), ..reader.findings }
}

/// A macro's definition, and the step that last defined or ended it.
type Macro<'a> = (Option<&'a [u8]>, usize);

#[derive(Default)]
struct Reader<'a> {
    findings: Findings,
    step: usize,
    file: Vec<u8>,
    number: usize,
    is_in_a_stand_in: bool,
    entered: HashSet<Vec<u8>>,
    /// The text with its positions, in a form that does not show which steps have led to it.
    digested: Vec<u8>,
    digested_file: Vec<u8>,
    regions: Vec<(&'a str, Fault)>,
    names: Names<'a>,
    macros: HashMap<&'a [u8], Macro<'a>>,
    /// The macros that the second reading has touched, and the fault if they stay changed.
    macros_again: HashMap<&'a [u8], (Option<&'a [u8]>, Fault)>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, line: Line<'a>) {
        let Some(text) = self.follow(&line) else { return };
        self.digest(text);
        match line {
            Line::Directive(_) if text.starts_with(b"#pragma") => self.read_pragma(text),
            Line::Directive(_) => {
                self.macros.extend(macro_of(text).map(|(name, it)| (name, (it, self.step))));
            }
            _ if stand_ins::is_named_in(text) => self.fail("uses __BASE_FILE__"),
            _ => tokens(text).for_each(|token| {
                self.findings.offloading.extend((token == b"omp").then(|| self.file.clone()));
                self.names.read(token);
            }),
        }
    }

    /// Keeps track of the position. Returns the line's text, unless that is all that it is for.
    fn follow(&mut self, line: &Line<'a>) -> Option<&'a [u8]> {
        match *line {
            Line::Marker { number, ref file, is_entered } => {
                self.is_in_a_stand_in = stand_ins::is_named_in(file);
                let is_header = is_entered && !self.is_in_a_stand_in && !file.starts_with(b"<");
                if is_header && self.entered.insert(file.clone()) {
                    self.findings.files.push((file.clone(), self.step));
                }
                (self.file, self.number) = (file.clone(), number);
                None
            }
            Line::Directive(text) | Line::Code(text) => {
                self.number = self.number.wrapping_add(1);
                self.step += usize::from(text == STEP.as_bytes());
                Some(text).filter(|it| !it.is_empty() && *it != STEP.as_bytes())
            }
        }
    }

    fn digest(&mut self, text: &[u8]) {
        if !self.is_in_a_stand_in {
            if self.digested_file != self.file {
                self.digested_file.clone_from(&self.file);
                self.digested.extend(&self.file);
            }
            self.digested.extend(self.number.to_le_bytes());
        }
        self.digested.extend(text);
        self.digested.push(b'\n');
    }

    fn read_pragma(&mut self, pragma: &'a [u8]) {
        let quoted = || String::from_utf8_lossy(pragma);
        match pragmas::effect(pragma) {
            Effect::Kept => {}
            Effect::Lasts => _ = self.findings.with_state.insert(self.file.clone()),
            Effect::Opens(kind) => {
                let matter = format!("has '{}' without its end; end it in that header", quoted());
                self.regions.push((kind, self.fault(&matter)));
            }
            Effect::Closes(kind) => {
                let innermost = self.regions.iter().rposition(|(open, _)| *open == kind);
                innermost.map(|at| self.regions.remove(at));
            }
            Effect::MayBeLost => {
                self.fail(&format!("has '{}', which a preamble may lose", quoted()))
            }
        }
    }

    fn end_first_reading(&mut self) {
        self.findings.faults.extend(self.regions.drain(..).map(|(_, fault)| fault));
        let files = BTreeSet::from_iter(&self.entered);
        files.into_iter().for_each(|file| self.digested.extend([file, &b"\0"[..]].concat()));
        (self.findings.digest, self.step) = (cache::digest(&self.digested), 0);
        let macros = self.macros.values().filter_map(|(definition, _)| *definition);
        self.findings.lookups = Lookups::new(&self.names, &Vec::from_iter(macros));
    }

    fn read_again(&mut self, line: Line<'a>) {
        let Some(text) = self.follow(&line) else { return };
        // From C++20 on, clang's `stddef.h` repeats its types. That declares nothing new.
        if is_one_typedef(text) {
            return;
        }
        let Some((name, definition)) = macro_of(text) else {
            return self.fail("has an effect each time it is included; give it an include guard");
        };
        let (first, step) = self.macros.get(name).copied().unwrap_or_default();
        let reason = format!("'{}' would be defined differently", String::from_utf8_lossy(name));
        let fault = || Fault { step: step.max(self.step), reason: reason.clone() };
        let before = self.macros_again.insert(name, (definition, fault())).map_or(first, |it| it.0);
        if before.zip(definition).is_some_and(|(old, new)| old != new) {
            self.findings.faults.push(fault());
        }
    }

    fn end_second_reading(&mut self) {
        for (name, (definition, fault)) in self.macros_again.drain() {
            if self.macros.get(name).and_then(|it| it.0) != definition {
                self.findings.faults.push(fault);
            }
        }
    }

    fn fault(&self, matter: &str) -> Fault {
        Fault::new(self.step, path_of(&self.file), matter)
    }

    fn fail(&mut self, matter: &str) {
        if self.findings.faults.iter().all(|fault| fault.step > self.step) {
            self.findings.faults.push(self.fault(matter));
        }
    }
}

fn is_one_typedef(line: &[u8]) -> bool {
    let inner = line.strip_prefix(b"typedef ").and_then(|rest| rest.strip_suffix(b";"));
    inner.is_some_and(|inner| memchr::memchr2(b';', b'{', inner).is_none())
}

/// The name and the definition, if the line is `#define` or `#undef`.
fn macro_of(line: &[u8]) -> Option<(&[u8], Option<&[u8]>)> {
    match line.strip_prefix(b"#define ") {
        Some(definition) => Some((tokens(definition).next()?, Some(definition))),
        None => Some((line.strip_prefix(b"#undef ")?, None)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first faulty step, when two steps give these texts in each of the two readings.
    fn faulty(first: [&str; 2], second: [&str; 2]) -> Option<usize> {
        let [first, second] =
            [first, second].map(|it| format!("{STEP}\n{}\n{STEP}\n{}\n", it[0], it[1]));
        let text = format!("{first}{AGAIN}\n{second}{END}\n");
        Some(inspect(text.as_bytes()).faults.into_iter().min()?.step)
    }

    #[test]
    fn a_region_may_end_in_a_later_step() {
        let [push, pop] = ["#pragma GCC visibility push(hidden)", "#pragma GCC visibility pop"];
        assert_eq!(faulty([push, pop], [""; 2]), None);
        assert_eq!(faulty([push, ""], [""; 2]), Some(1));
    }

    #[test]
    fn the_second_reading_must_leave_code_and_macros_as_they_are() {
        let (one, two) = ("#define N 1", "#undef N\n#define N 2");
        assert_eq!(faulty([one, "int a;"], [one, ""]), None);
        assert_eq!(faulty([one, "int a;"], [one, "int a;"]), Some(2));
        assert_eq!(faulty([one, two], [one, two]), Some(2));
        assert_eq!(faulty([one, "#undef N"], [one, ""]), Some(2));
        assert_eq!(faulty([one, "#undef N"], [one, "#undef N"]), None);
    }
}
