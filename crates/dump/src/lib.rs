//! Shows the device code in a file.
