//! Fuzzes [`fuzz::properties`].
#![cfg_attr(fuzzing, no_main)]

fuzz::target!(properties);
