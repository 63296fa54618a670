//! Adds each model's runtime library to the host link, where the program will find it again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use exec::Arg;
use link::Library;
use options::Opt;
use target::Model;

use super::stage::Stage;
use crate::arguments::joined;
use crate::vendor::device_link::{SYCL_PREVIEW, Split};
use crate::{Error, vendor};

impl Stage<'_> {
    /// Adds the runtimes of `models`. One that no flag asks for yields to any library that the user
    /// has named in its place.
    pub(super) fn add_runtimes(&mut self, models: &BTreeSet<Model>) -> Result<(), Error> {
        let request = self.build.request;
        if [Opt::NoDefaultLibraries, Opt::Relocatable, Opt::StaticLibrary, Opt::SyclDeviceLink]
            .iter()
            .any(|&opt| request.has(opt))
        {
            return Ok(());
        }
        let mut searched = self.build.environment.loader_dirs(request);
        for &model in models {
            // Clang leaves it to CUDA's users to name a runtime, and many name the static one.
            let is_stated = model != Model::Cuda && request.uses(model);
            let is_declined = model == Model::Hip && request.has(Opt::NoHipRuntime);
            if is_declined || (!is_stated && request.has(Opt::Static)) {
                continue;
            }
            let libraries = match self.runtime_of(model) {
                Ok(libraries) => libraries,
                Err(Error::Missing { .. }) if !is_stated && model.is_language() => continue,
                Err(missing) => return Err(missing),
            };

            let need = if is_stated { "--no-as-needed" } else { "--as-needed" };
            let mut args: Vec<Arg> = vec!["--push-state".into(), need.into()];
            for library in &libraries {
                args.push(self.spelling(library));
                let dir = dir(library).canonicalize().map_err(Error::io("locate", library))?;
                if request.switch(Opt::RuntimeRpath) != Some(false) && !searched.contains(&dir) {
                    args.extend(["-rpath".into(), (&dir).into()]);
                    searched.push(dir);
                }
            }
            args.push("--pop-state".into());
            self.host.append(args);
        }
        Ok(())
    }

    /// A library's path, or only its directory if clang's own command names it, perhaps statically.
    fn spelling(&self, library: &Path) -> Arg {
        let stem = library.file_stem().unwrap_or_default().to_string_lossy();
        match self.host.has(&stem.replacen("lib", "-l", 1)) {
            true => joined("-L", dir(library)).into(),
            false => library.into(),
        }
    }

    fn of_dpcpp(&self, name: &str) -> Option<PathBuf> {
        Some(self.build.compiler.prefix.join("lib").join(name)).filter(|path| path.exists())
    }

    fn sycl_library(&self) -> &'static str {
        let is_preview = self.build.request.flags().any(|flag| flag.words[0] == SYCL_PREVIEW);
        if is_preview { "libsycl-preview.so" } else { "libsycl.so" }
    }

    /// The version of the image struct that the output's SYCL runtime reads.
    pub(super) fn sycl_image_version(&self, splits: &[Split], libraries: &[Library]) -> u16 {
        let is_new =
            |split: &Split| split.has_preview_layout() || self.sycl_abi(libraries) >= Some(9);
        if splits.iter().any(is_new) { 3 } else { 2 }
    }

    /// The number in the name of the SYCL runtime that the output will load, as in `libsycl.so.9`.
    /// That is the first among the link's `libraries`, or else DPC++'s own.
    fn sycl_abi(&self, libraries: &[Library]) -> Option<u32> {
        let own = self.of_dpcpp(self.sycl_library());
        libraries.iter().map(|it| &it.path).chain(&own).find_map(|path| {
            let soname = bundler::soname(&files::read(path).ok()?)?;
            let (name, number) = soname.split_once(".so.")?;
            number.parse().ok().filter(|_| ["libsycl", "libsycl-preview"].contains(&name))
        })
    }

    fn runtime_of(&mut self, model: Model) -> Result<Vec<PathBuf>, Error> {
        let (major, sdks) = (self.build.compiler.major, self.sdks);
        let (found, advice) = match vendor::of_language(model) {
            Some(language) => {
                let (name, path, advice) = language.runtime(self.build, sdks, self.driver)?;
                (vec![(name, path)], advice.into())
            }
            None if model == Model::OpenMp => (
                ["libomptarget.so", "libomp.so"]
                    .map(|name| (name, sdks.openmp.file(name)))
                    .to_vec(),
                format!(
                    "install the OpenMP runtime of LLVM {major} (Debian: 'libomp-{major}-dev', \
                     and 'liboffload-{major}-dev' if there is one)"
                ),
            ),
            None => {
                let names = [self.sycl_library(), "libsycl-devicelib-host.a"];
                let mut found = names.map(|name| (name, self.of_dpcpp(name))).to_vec();
                // Not every release has the second.
                found.pop_if(|(_, path)| path.is_none());
                (found, "install DPC++ whole".into())
            }
        };
        let purpose = format!("linking {model} code");
        let missing = |name| Error::Missing {
            name: format!("'{name}'"),
            purpose: purpose.clone(),
            advice: advice.clone(),
        };
        found.into_iter().map(|(name, path)| path.ok_or_else(|| missing(name))).collect()
    }
}

fn dir(library: &Path) -> &Path {
    library.parent().unwrap_or(library)
}
