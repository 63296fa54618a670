//! Puts the steps of `clang-linker-wrapper --emit-fatbin-only` in its place.
//!
//! With clang's new driver, a HIP compile packs its device objects and has the wrapper make a fat
//! binary of them. The wrapper runs clang to link each image, and then the bundler. We ask that clang
//! for its commands, so that the answer reads as one from the old driver.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use target::Triple;

use super::device_link::{self, COMPILER_OPTION, Image, LINKER_OPTION};
use super::packer::Description;
use super::{Answer, Answers, Line, Question, QuestionId, Questions, joined};
use crate::install::Kits;
use crate::{Build, Error, Runner};

/// The wrapper of each earlier release passes other flags and labels its bundle otherwise.
const KNOWN_RELEASE: u32 = 23;

const COMPRESSION_OPTIONS: [&str; 4] =
    ["--compress", "--compression-level=", "-compress", "-compression-level="];

/// The other options that we know. A wrapper with any further one may do something else.
#[rustfmt::skip]
const OPTIONS: [&str; 9] = [
    "--cuda-path=", "--emit-fatbin-only", "--host-triple=", "--linker-path=", "--should-extract=",
    "--verbose", "--wrapper-verbose", COMPILER_OPTION, LINKER_OPTION,
];

/// One image, and the question about its link.
struct Link {
    image: Description,
    question: QuestionId,
}

pub(crate) fn replace_by_its_steps(
    build: &Build<'_>,
    answers: &mut Answers,
    kits: &Kits,
    runner: &mut dyn Runner,
) -> Result<(), Error> {
    if build.compiler.major < KNOWN_RELEASE {
        return Ok(());
    }
    // Clang's own names are random, and would make each question a new one for the cache.
    let files = ["device.o", "device.img"].map(|name| runner.scratch().join(name));
    let mut questions = Questions::default();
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
    let link_answers = Answers::get(questions, kits, runner)?;

    for (answer, links, wrapper) in wrapped {
        let mut end = 0;
        for Link { image, question } in &links {
            let compile = answer.lines.iter().position(|it| it.output() == Some(&image.file));
            let after = compile.ok_or_else(|| surprise("it packs a file that nothing writes"))? + 1;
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
fn take_wrapper(answer: &mut Answer) -> Result<Option<(Line, Vec<Description>)>, Error> {
    let Some(at) = answer.lines.iter().position(|line| line.has("--emit-fatbin-only")) else {
        return Ok(None);
    };
    let wrapper = answer.lines.remove(at);
    let packager = at.checked_sub(1).map(|at| answer.lines.remove(at)).filter(Line::packs);
    let packager = packager.ok_or_else(|| surprise("its input is not packed device code"))?;

    let is_known = |word: &OsString| {
        let is_file = [&wrapper, &packager].iter().any(|line| line.output() == Some(word));
        is_file
            || word == "-o"
            || is_one_of(word, &OPTIONS)
            || is_one_of(word, &COMPRESSION_OPTIONS)
    };
    if !wrapper.args.iter().all(is_known) {
        return Err(surprise("it has an option that we do not know"));
    }
    let images = packager.values("--image=").map(Description::parse).collect::<Option<_>>();
    Ok(Some((wrapper, images.ok_or_else(|| surprise("it describes no image"))?)))
}

fn is_one_of(word: &OsStr, options: &[&str]) -> bool {
    options.iter().any(|option| match option.ends_with('=') {
        true => word.as_bytes().starts_with(option.as_bytes()),
        false => word == *option,
    })
}

fn link_question(wrapper: &Line, image: &Description, [input, output]: &[PathBuf; 2]) -> Question {
    let (triple, processor) = (&Triple::new(&image.field("triple")), &image.field("arch"));
    let mut question = device_link::question(wrapper, &Image { triple, processor, input, output });
    device_link::add_forwarded(&mut question, wrapper, triple);
    question
}

/// `line`, reading the file of `image` and writing one beside it.
fn renamed(line: &Line, [input, output]: &[PathBuf; 2], image: &Description) -> Line {
    let args = line.args.iter().map(|word| match word {
        _ if word == input => image.file.clone(),
        _ if word == output => Path::new(&image.file).with_extension("out").into(),
        _ => word.clone(),
    });
    Line { program: line.program.clone(), args: args.collect() }
}

/// The wrapper's last step, for images that are each a triple and a processor. Before release 23 we
/// label them as the old driver does.
pub(crate) fn bundler(
    major: u32,
    wrapper: &Line,
    images: impl IntoIterator<Item = (String, String)>,
) -> Line {
    let (host, kind) = match major {
        ..20 => ("x86_64-unknown-linux".as_ref(), "hipv4"),
        20..KNOWN_RELEASE => ("x86_64-unknown-linux-gnu".as_ref(), "hipv4"),
        KNOWN_RELEASE.. => (wrapper.value("--host-triple=").unwrap_or_default(), "hip"),
    };
    let mut targets = joined("-targets=host-", host);
    for (triple, processor) in images {
        targets.push(format!(",{kind}-{triple}--{processor}"));
    }
    let output = joined("-output=", wrapper.output().unwrap_or_default());
    let compression = wrapper.args.iter().filter(|word| is_one_of(word, &COMPRESSION_OPTIONS));
    Line {
        program: "clang-offload-bundler".into(),
        args: ["-type=o".into(), targets, output].into_iter().chain(compression.cloned()).collect(),
    }
}

fn surprise(problem: &'static str) -> Error {
    Error::Answer { what: "its linker wrapper".into(), problem }
}
