//! Fuzzes [`fuzz::options`].
#![cfg_attr(fuzzing, no_main)]

fuzz::target!(options);
