//! Fetching the corpus into the SDK directory.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::install::Apts;
use super::libraries::{Library, Origin};
use super::{SdkDir, conda, pip};

impl SdkDir {
    /// The directory of the vendors' libraries.
    pub fn corpus(&self) -> PathBuf {
        self.root.join("corpus")
    }

    /// Where a library is once it is fetched. It appears there whole or not at all.
    pub fn library(&self, library: &Library) -> PathBuf {
        self.corpus().join(library.name)
    }

    /// Fetches the libraries that are missing. Without a client, says so and does the rest.
    pub fn fetch(&self, libraries: &[&Library]) -> Result<()> {
        let _lock = self.lock()?;
        fs::create_dir_all(self.corpus())?;
        let mut apts = Apts::new(&self.root);
        for library in libraries.iter().filter(|library| !self.library(library).exists()) {
            self.fetch_one(library, &mut apts)
                .with_context(|| format!("cannot fetch {}", library.name))?;
        }
        Ok(())
    }

    fn fetch_one(&self, library: &Library, apts: &mut Apts) -> Result<()> {
        let Library { name, package, licence, .. } = library;
        let announce =
            |source| eprintln!("{name}: fetching {package} from {source}, under {licence}");
        let download = tempfile::tempdir_in(&self.root)?;
        let directory = download.path().join("package");
        match library.origin {
            Origin::Debian => {
                let apt = apts.stable()?;
                announce("Debian");
                apt.unpack_alone([package], &[], &directory)?;
            }
            Origin::Conda => {
                let Some(client) = conda::find_client() else {
                    eprintln!("{name}: left out. {}", conda::HOW_TO_GET_A_CLIENT);
                    return Ok(());
                };
                announce("conda-forge");
                conda::create(&client, &[package], false, &directory)?;
            }
            Origin::Wheel(platforms) => {
                if !pip::is_installed() {
                    eprintln!("{name}: left out. {}", pip::HOW_TO_GET_PIP);
                    return Ok(());
                }
                announce("PyPI");
                pip::download(package, platforms, &directory)?;
                pip::unpack(&find(&directory, ".whl")?, &directory)?;
            }
        }
        Ok(fs::rename(find(&directory, &format!("/{name}"))?, self.library(library))?)
    }
}

/// The file below `directory` whose path has this ending.
fn find(directory: &Path, ending: &str) -> Result<PathBuf> {
    let entries = WalkDir::new(directory).into_iter().collect::<Result<Vec<_>, _>>()?;
    let files = entries.into_iter().filter(|entry| entry.file_type().is_file());
    let mut paths = files.map(walkdir::DirEntry::into_path);
    paths
        .find(|path| path.to_string_lossy().ends_with(ending))
        .with_context(|| format!("its package has no file that ends in {ending}"))
}
