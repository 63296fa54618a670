//! Fuzzes [`fuzz::metadata`].
#![cfg_attr(fuzzing, no_main)]

fuzz::target!(metadata);
