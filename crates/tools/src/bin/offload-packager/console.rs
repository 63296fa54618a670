//! Messages on standard error.

pub(crate) fn warn(message: &str) {
    eprintln!("offload-packager: warning: {message}");
}
