//! Fuzzes [`fuzz::containers`].
#![cfg_attr(fuzzing, no_main)]

fuzz::target!(containers);
