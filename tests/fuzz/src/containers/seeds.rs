//! A small file from each of our writers.

use bundler::{HIP_FATBIN_PLACEHOLDER, Machine, SyclImage, SyclTarget};
use formats::bundle::{self, Entry, compressed};
use formats::offload_binary::{self, Image, ImageKind, Producer};
use formats::{archive, fatbin};
use object::write::Object;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};

use crate::metadata::write_spirv;

const PTX: &[u8] = b".version 8.4\n.target sm_80\n.entry idle() { ret; }\n";
const CUBIN: &[u8] = b"\x7fELF\x02\x01\x01\x33\x07";

/// Each container, bare and in a host file.
pub fn seeds() -> Vec<Vec<u8>> {
    let host = object(BinaryFormat::Elf, bundle::HIP_SECTION, HIP_FATBIN_PLACEHOLDER);
    let entries = [
        Entry { id: "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", data: b"code" },
        Entry { id: "sycl-nvptx64-nvidia-cuda-sm_80", data: PTX },
        Entry { id: "host-x86_64-unknown-linux-gnu", data: &host },
    ];
    let bundle = bundle::write(&entries, 8);
    let [v1, v2, v3] = [1, 2, 3].map(|version| unhashed(&bundle, version));
    let binary = offload_binary::write(&image(b"code"), 22);
    let images = [("sm_80", PTX), ("sm_90a", CUBIN)];
    let fatbin = fatbin::write_compressed(&images).unwrap();
    let mut archive = Vec::new();
    archive::write_indexed(&mut archive, &[(b"a.o", &binary), (b"b.o", PTX)], &[("f", 1)]).unwrap();
    vec![
        bundler::embed_bundle_sections(&host, &entries, &["f".into()]).unwrap(),
        bundler::embed_offload_binaries(&host, &binary).unwrap(),
        bundler::replace_hip_fatbin(&host, &[&v2[..], &bundle].concat()).unwrap(),
        bundler::register_openmp(Machine::X86_64, 22, &[image(b"code")], true).unwrap(),
        sycl_registration(&bundle),
        object(BinaryFormat::Coff, fatbin::SECTION, &fatbin),
        bundle::write_text(&entries[..2], "//"),
        fatbin::write(&images).unwrap(),
        zstd::bulk::compress(PTX, 1).unwrap(),
        binary.repeat(2),
        archive,
        bundle,
        fatbin,
        v1,
        v3,
    ]
}

pub(super) fn image(data: &[u8]) -> Image<'_> {
    let strings = vec![("feature", "+a,-b"), ("arch", "gfx90a"), ("triple", "amdgcn-amd-amdhsa")];
    Image { kind: ImageKind::Object, producer: Producer::OpenMp, flags: 0, strings, data }
}

fn object(format: BinaryFormat, section: &str, data: &[u8]) -> Vec<u8> {
    let mut object = Object::new(format, Architecture::X86_64, Endianness::Little);
    let section = object.add_section(Vec::new(), section.into(), SectionKind::ReadOnlyData);
    object.append_section_data(section, data, 8);
    object.write().unwrap()
}

/// A compressed bundle without its hash, so that a changed stream is still read to its end.
fn unhashed(bundle: &[u8], version: u16) -> Vec<u8> {
    let mut packed = compressed::write(bundle, version, None).unwrap();
    let header_size = packed.len() - compressed::Header::parse(&packed).unwrap().payload.len();
    packed[header_size - size_of::<u64>()..header_size].fill(0);
    packed
}

fn sycl_registration(bundle: &[u8]) -> Vec<u8> {
    let spirv = write_spirv(&["idle"]);
    let packed = zstd::bulk::compress(bundle, 1).unwrap();
    let images = [(&spirv, None), (&packed, Some(bundle.len()))].map(|(code, expanded_size)| {
        SyclImage { code, expanded_size, kernels: vec!["idle"], properties: Vec::new() }
    });
    let target =
        SyclTarget { name: "spir64", compile_options: "", link_options: "", images: images.into() };
    bundler::register_sycl(Machine::X86_64, &[target]).unwrap()
}
