//! Puts the steps of `clang-linker-wrapper --emit-fatbin-only` in its place.
//!
//! With clang's new driver, a HIP compile packs its device objects and has the wrapper make a fat
//! binary of them. The wrapper runs clang to link each image, and then the bundler. We ask that clang
//! for its commands, so that the answer reads as one from the old driver.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use target::Triple;

use crate::arguments::matches;
use crate::clang::linker_wrapper::{self, COMPRESSION_OPTIONS, Image, KNOWN_RELEASE, bundler};
use crate::clang::packer::Description;
use crate::clang::{JobList, JobLists, Queries, Query, QueryId, ToolCommand};
use crate::vendor::{self, Sdks};
use crate::{Build, Driver, Error};

/// The other options that we know. A wrapper with any further one may do something else.
#[rustfmt::skip]
const OPTIONS: [&str; 9] = [
    "--cuda-path=*", "--device-compiler=*", "--device-linker=*", "--emit-fatbin-only",
    "--host-triple=*", "--linker-path=*", "--should-extract=*", "--verbose", "--wrapper-verbose",
];

/// One image, and the question about its link.
struct Link {
    image: Description,
    question: QueryId,
}

pub(crate) fn replace_linker_wrapper(
    build: &Build<'_>,
    answers: &mut JobLists,
    sdks: &Sdks,
    driver: &mut dyn Driver,
) -> Result<(), Error> {
    if build.compiler.major < KNOWN_RELEASE {
        return Ok(());
    }
    // Clang's own names are random, and would make each question a new one for the cache.
    let files = ["device.o", "device.img"].map(|name| driver.scratch().join(name));
    let mut questions = Queries::default();
    let mut wrapped = Vec::new();
    for answer in &mut answers.0 {
        let Some((wrapper, images)) = take_wrapper(answer)? else { continue };
        let links = images.into_iter().map(|image| Link {
            question: questions.add(link_question(&wrapper, &image, &files)),
            image,
        });
        wrapped.push((answer, Vec::from_iter(links), wrapper));
    }
    if wrapped.is_empty() {
        return Ok(());
    }
    std::fs::write(&files[0], "").map_err(Error::io("write", &files[0]))?;
    let link_answers = sdks.ask(questions, driver)?;

    for (answer, links, wrapper) in wrapped {
        let mut end = 0;
        for Link { image, question } in &links {
            let compile = answer.lines.iter().position(|it| it.output() == Some(&image.file));
            let after =
                compile.ok_or_else(|| unexpected("it packs a file that nothing writes"))? + 1;
            let steps = link_answers[*question].lines.iter().map(|it| renamed(it, &files, image));
            end = after + steps.len();
            answer.lines.splice(after..after, steps);
        }
        let images = links.iter().map(|it| (it.image.field("triple"), it.image.field("arch")));
        answer.lines.insert(end, bundler(build.compiler.major, &wrapper, images));
        answer.had_linker_wrapper = true;
    }
    Ok(())
}

/// Takes out the wrapper and the packager before it. Returns the first, and the images of the second.
fn take_wrapper(answer: &mut JobList) -> Result<Option<(ToolCommand, Vec<Description>)>, Error> {
    let Some(at) = answer.lines.iter().position(|line| line.has("--emit-fatbin-only")) else {
        return Ok(None);
    };
    let wrapper = answer.lines.remove(at);
    let packager = at.checked_sub(1).map(|at| answer.lines.remove(at)).filter(ToolCommand::packs);
    let packager = packager.ok_or_else(|| unexpected("its input is not packed device code"))?;

    let is_known = |word: &OsString| {
        let is_file = [&wrapper, &packager].iter().any(|line| line.output() == Some(word));
        is_file || word == "-o" || matches(word, &OPTIONS) || matches(word, &COMPRESSION_OPTIONS)
    };
    if !wrapper.args.iter().all(is_known) {
        return Err(unexpected("it has an option that we do not know"));
    }
    let images = packager.values("--image=").map(Description::parse).collect::<Option<_>>();
    Ok(Some((wrapper, images.ok_or_else(|| unexpected("it describes no image"))?)))
}

fn link_question(
    wrapper: &ToolCommand,
    image: &Description,
    [input, output]: &[PathBuf; 2],
) -> Query {
    let (triple, processor) = (&Triple::new(&image.field("triple")), &image.field("arch"));
    let (vendor, flags) = (vendor::of(triple), vendor::of(triple).link_flags(processor));
    let mut question = linker_wrapper::question(wrapper, Image { triple, flags, input, output });
    linker_wrapper::add_forwarded(&mut question, wrapper, triple, vendor.is_gpu());
    question
}

/// `line`, reading the file of `image` and writing one beside it.
fn renamed(line: &ToolCommand, [input, output]: &[PathBuf; 2], image: &Description) -> ToolCommand {
    let args = line.args.iter().map(|word| match word {
        _ if word == input => image.file.clone(),
        _ if word == output => Path::new(&image.file).with_extension("out").into(),
        _ => word.clone(),
    });
    ToolCommand { program: line.program.clone(), args: args.collect() }
}

fn unexpected(problem: &'static str) -> Error {
    Error::Answer { what: "its linker wrapper".into(), problem }
}
