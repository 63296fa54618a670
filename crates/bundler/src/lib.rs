//! Device code into and out of host ELF files.
