//! Runs jobs on a build farm, so that they give what they would give here.
//!
//! A job travels with its program and with every file that it reads. One that could give anything else
//! on another machine stays here, as does every job when the farm is in trouble.
#![doc(hidden)]

mod copies;
mod digests;
mod doctor;
mod farm;
mod front_end;
mod mirror;
mod overlays;
mod scanned;
mod settings;
mod shipment;
mod step;
mod tools;

pub use doctor::diagnose;
pub use farm::Farm;
pub use settings::Settings;
