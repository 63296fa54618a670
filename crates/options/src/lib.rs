//! Clang's command line as a typed request.
