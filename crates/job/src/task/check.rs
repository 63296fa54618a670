//! Checks after a link that every kernel that the host can launch is in every image.

use std::path::PathBuf;

use exec::{FileId, Paths};
use files::Bytes;
use link::{LeftOut, Object};
use target::{Model, Target};

use super::inputs::{Error, read};

#[derive(Debug, Clone, Hash)]
pub struct Check {
    pub openmp: Vec<(Target, FileId)>,
    pub languages: Vec<Registered>,
    /// The link's inputs, to find the one that a missing kernel belongs to.
    pub inputs: Vec<PathBuf>,
    pub left_out: LeftOut,
}

/// The images of HIP or of CUDA, and the objects whose kernels are registered with them.
#[derive(Debug, Clone, Hash)]
pub struct Registered {
    pub model: Model,
    pub images: Vec<(Target, FileId)>,
    pub objects: Vec<Object>,
}

impl Check {
    pub(super) fn images(&self) -> impl Iterator<Item = FileId> {
        let of_languages = self.languages.iter().flat_map(|it| &it.images);
        self.openmp.iter().chain(of_languages).map(|(_, file)| *file)
    }

    /// `has_table` says whether `program` has OpenMP's table of kernels.
    pub(super) fn run(&self, program: FileId, has_table: bool, paths: &Paths) -> Result<(), Error> {
        // A linker that was only asked for its version has written nothing.
        if paths[program].exists() {
            let program = read(paths, program)?;
            if has_table {
                link::check_openmp(&program, &contents(&self.openmp, paths)?, &self.inputs)?;
            }
            self.left_out.check(&program, &self.inputs)?;
        }
        for Registered { model, images, objects } in &self.languages {
            link::check_registered(*model, objects, &contents(images, paths)?)?;
        }
        Ok(())
    }
}

fn contents<'a>(
    images: &'a [(Target, FileId)],
    paths: &Paths,
) -> Result<Vec<(&'a Target, Bytes)>, Error> {
    images.iter().map(|(target, file)| Ok((target, read(paths, *file)?))).collect()
}
