//! A made-up machine, whose files are all empty.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::Environment;

pub(crate) struct Machine {
    root: tempfile::TempDir,
    pub(crate) environment: Environment,
}

impl Machine {
    pub(crate) fn with(files: &[impl AsRef<str>]) -> Self {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            let path = root.path().join(file.as_ref());
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, "").unwrap();
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        }
        let environment = Environment::made_up(root.path());
        Self { root, environment }
    }

    pub(crate) fn set(&mut self, variable: &str, path: &str) {
        self.environment.set(variable, self.path(path));
    }

    pub(crate) fn root(&self) -> &str {
        self.root.path().to_str().unwrap()
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }
}
