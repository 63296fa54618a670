//! Round trips, known layouts and damaged input for every format.
#![cfg(test)]

mod amdgpu;
mod archive;
mod bitcode;
mod bundle;
mod compressed_bundle;
mod fatbin;
mod offload_binary;
mod sycl;

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}
