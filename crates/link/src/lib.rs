//! Which device code a link takes.
