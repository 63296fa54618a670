//! From this process's words to a request and the compiler that it is for.

use std::cell::LazyCell;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, bail};
use link::Scanner;
use options::{Facts, Goal, Opt, Personality, Request};
use target::Model;
use toolchain::{Compiler, Environment};

use crate::caching;

/// The command line, as the compiler would get it.
pub(crate) struct Words {
    personality: Personality,
    /// The compiler that we were put in front of, as `ccache` is.
    pub(crate) launched: Option<OsString>,
    pub(crate) words: Vec<OsString>,
}

impl Words {
    pub(crate) fn of_process(environment: &Environment) -> Self {
        let mut words = std::env::args_os().peekable();
        let own_name = words.next().unwrap_or_default();
        let launched =
            words.next_if(|word| is_compiler_name(word) && environment.has_program(word));
        let name = file_name(launched.as_ref().unwrap_or(&own_name));
        let is_cxx = name.contains("++") || name.starts_with("icpx");
        let personality = if is_cxx { Personality::Cxx } else { Personality::C };
        // A link to us that is named like a compiler means no compiler in particular.
        let launched = launched.filter(|name| environment.has_other_program(name));
        Self { personality, launched, words: words.collect() }
    }

    /// A compiler that we cannot drive would drop such code from a link without a word.
    pub(crate) fn refuse_unlinked_device_code(
        &self,
        compiler: &OsStr,
        environment: &Environment,
    ) -> Result<()> {
        // Whatever we cannot make sense of is that compiler's to judge.
        let Ok(request) = options::parse(self.personality, self.words.clone()) else {
            return Ok(());
        };
        if request.goal != Goal::Link || request.is_probe() || request.has(Opt::Relocatable) {
            return Ok(());
        }
        let survey = toolchain::survey_request(&request, environment, &mut Scanner::default());
        if let Some(model) = survey.ok().and_then(|survey| survey.models().pop_first()) {
            bail!(
                "the inputs have {model} device code that '{}' cannot link; use clang for this link",
                compiler.display()
            );
        }
        Ok(())
    }
}

fn file_name(path: &OsStr) -> String {
    Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Tells `clang++-19` and `/usr/bin/cc` from `main.cc` and `libclang.so`.
fn is_compiler_name(word: &OsStr) -> bool {
    let name = file_name(word);
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
    !name.contains('.')
        && ["clang", "clang-cl", "cc", "++", "icx", "icpx", "fortran", "flang"]
            .iter()
            .any(|end| name.ends_with(end))
}

/// A command that has been understood.
pub(crate) struct Invocation {
    pub(crate) request: Request,
    /// That there is none is an error only later, since the phases need no compiler.
    pub(crate) compiler: Result<Compiler, toolchain::Error>,
    /// Whether there is anything for us to do.
    pub(crate) offloads: bool,
    /// What has been read of a link's inputs to tell.
    pub(crate) scanner: Scanner,
}

impl Invocation {
    pub(crate) fn new(
        Words { personality, launched, words }: &Words,
        environment: &Environment,
    ) -> Result<Self> {
        let named =
            launched.iter().map(|name| [OsStr::new("--offload-clang="), name].join(OsStr::new("")));
        let typed = options::expand_response_files(named.chain(words.iter().cloned()))?;
        let outline = options::outline(*personality, &typed)?;
        let mut compiler =
            Compiler::find(&outline, environment, outline.switch(Opt::Sycl) == Some(true));

        let gpus =
            LazyCell::new(|| compiler.iter().flat_map(|it| it.gpus(&outline)).collect::<Vec<_>>());
        let facts = Facts {
            llvm_major: compiler.as_ref().ok().map(Compiler::major),
            is_upstream: compiler.as_ref().is_ok_and(|compiler| !compiler.is_dpcpp()),
            gpus: Some(&|| gpus.clone()),
        };
        let mut request = options::parse_with(*personality, &typed, facts);
        let may_offload = request.as_ref().map_or(true, |it| {
            it.models().next().is_some() || it.switch(Opt::OpenMp) == Some(true)
        });
        if let Ok(compiler) = &compiler
            && (may_offload || outline.has(Opt::ConfigFile))
            && let Some(probe) = compiler.config_probe(&outline, environment)
            && let files @ [_, ..] = &caching::config_files(&probe, &outline)[..]
        {
            request = options::parse_with(
                *personality,
                &options::inline_config_files(files, &typed)?,
                facts,
            );
        }
        let mut request = request?;
        request.plain_words = outline.plain_words.clone();

        let mut scanner = Scanner::default();
        let mut is_sycl = request.models().any(|model| model == Model::Sycl);
        let mut offloads = request.models().next().is_some() || request.has(Opt::OffloadLink);
        if !offloads && request.goal == Goal::Link && !request.is_probe() {
            let survey = toolchain::survey_request(&request, environment, &mut scanner)?;
            offloads = survey.has_device_code();
            is_sycl = survey.models().contains(&Model::Sycl);
        }
        if is_sycl && !compiler.as_ref().is_ok_and(Compiler::is_dpcpp) {
            compiler = Compiler::find(&request, environment, true);
        }
        Ok(Self { offloads: offloads && !request.is_probe(), request, compiler, scanner })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn compilers_are_told_from_inputs() {
        let compilers = [
            "clang",
            "/usr/bin/clang++-19",
            "cc",
            "g++-12",
            "x86_64-linux-gnu-gcc",
            "icpx",
            "amdclang++",
        ];
        assert!(compilers.iter().all(|name| super::is_compiler_name(name.as_ref())));
        let inputs = ["main.cc", "a.c++", "libclang.so.19", "clang.o", "-c", "tool"];
        assert!(!inputs.iter().any(|name| super::is_compiler_name(name.as_ref())));
    }
}
