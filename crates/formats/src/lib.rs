//! Containers of device code, to and from bytes.
