//! The action graph of a request.
