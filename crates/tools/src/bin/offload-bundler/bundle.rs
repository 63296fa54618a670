//! Makes a bundle.

use anyhow::{Context, Result, bail, ensure};
use formats::bundle::{self, Entry};

use crate::args::{Args, FileType};
use crate::read::is_elf;
use crate::target::{Target, check_conflicts};

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(args.file_type != FileType::A, "an archive can only be unbundled");
    let [output] = &args.output[..] else {
        bail!("a bundle is written to one -output, but got {}", args.output.len());
    };
    args.check_one_each("input", &args.input)?;
    let targets = args.targets()?;
    check_conflicts(&targets)?;
    let host = targets.iter().position(Target::is_host);
    ensure!(
        host.is_some() || targets.iter().all(Target::is_hip),
        "a host target is needed, unless all targets are for HIP"
    );

    let llvm_major = args.release.major()?;
    let ids: Vec<_> = targets.iter().map(|target| target.spelled_for(llvm_major)).collect();
    let inputs = args.input.iter().map(|path| files::read(path)).collect::<Result<Vec<_>, _>>()?;
    let entries: Vec<_> = ids.iter().zip(&inputs).map(|(id, data)| Entry { id, data }).collect();

    let bytes = match host.filter(|&host| args.file_type == FileType::O && is_elf(&inputs[host])) {
        // The result must stay an object, so it is never compressed.
        Some(host) => bundler::embed_bundle_sections(&inputs[host], &entries, &[])
            .with_context(|| format!("'{}'", args.input[host].display()))?,
        None => args.compressed(match args.file_type.comment() {
            Some(comment) => bundle::write_text(&entries, comment),
            None => bundle::write(&entries, args.bundle_align.into()),
        })?,
    };
    Ok(files::write(output, &bytes)?)
}
