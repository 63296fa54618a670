//! The summary, the kernels, the check against GPUs, and extraction.

use super::*;

/// For `gfx90a:xnack+`, with a kernel named `f`.
fn code_object() -> Vec<u8> {
    let text = |text: &str| [&[0xa0 | text.len() as u8], text.as_bytes()].concat();
    let mut metadata = [&[0x81], &text("amdhsa.kernels")[..], &[0x91, 0x86]].concat();
    metadata.extend([".name", "f", ".symbol", "f.kd"].map(text).concat());
    for (key, value) in [
        (".vgpr_count", 64),
        (".sgpr_count", 12),
        (".vgpr_spill_count", 3),
        (".sgpr_spill_count", 2),
    ] {
        metadata.extend(text(key).into_iter().chain([value]));
    }
    let header = [7, metadata.len() as u32, 32].map(u32::to_le_bytes);
    let note = [header.as_flattened(), b"AMDGPU\0\0", &metadata].concat();
    device(EM_AMDGPU, 3, 0x73f, "f", &[(".note", &note)])
}

#[test]
fn the_summary_adds_up_each_processor_in_order_of_age() {
    let bundles = [bundle_of(&["gfx1030", "gfx90a"]), bundle_of(&["gfx90a"])].concat();
    let directory = Directory::with(&[("a.o", &elf(&[(".hip_fatbin", &bundles)]))]);
    let (_, report) = directory.json("--summary a.o");
    let input = &report["inputs"][0];
    assert_eq!(column(&input["processors"], "processor"), ["gfx90a", "gfx1030"]);
    let figures = [&input["bundles"], &input["images"], &input["processors"][0]["stored"]];
    assert_eq!(figures, [2, 3, 12]);
    assert_eq!(directory.json("--summary --arch gfx1030 a.o").1["inputs"][0]["stored"], 7);
}

#[test]
fn kernels_of_all_vendors_share_one_table() {
    let spirv = [0x0723_0203, 0, 0, 0, 0, 0x4_000f, 6, 1, u32::from(b'k')].map(u32::to_le_bytes);
    let spirv = Entry { id: "sycl-spir64", data: spirv.as_flattened() };
    let amd = Entry { id: "hip-amdgcn-amd-amdhsa--gfx90a", data: &code_object() };
    let directory =
        Directory::with(&[("a", &[cuda("sm_86"), bundle::write(&[spirv, amd], 8)].concat())]);
    let expected = "\
processor  size  registers  sgprs  shared  scratch  spills  name
gfx90a       32         64     12       0        0       5  f
sm_86        32         40      -     256       16       -  scale(float*)
spir64        -          -      -       -        -       -  k
";
    let note = "offload-dump: left out 1 image with no table of kernels (ptx)\n";
    assert_eq!(directory.run("--kernels --sort registers a"), (0, expected.into(), note.into()));
    let (_, report) = directory.json("--kernels --filter float a");
    assert_eq!(column(&report["kernels"], "symbol"), ["_Z5scalePf"]);
}

#[test]
fn every_bundle_needs_an_image() {
    let bundles = [bundle_of(&["gfx900", "gfx11-generic"]), bundle_of(&["gfx1100"])].concat();
    let directory = Directory::with(&[("a", &bundles), ("b", &cuda("sm_80")), ("c", &elf(&[]))]);
    let (status, report) = directory.json("--runs-on gfx1100,gfx900 a");
    assert_eq!((status, &report["gpus"][0]["runs"]), (1, &json!(true)));
    assert_eq!(
        report["gpus"][1]["lacking"],
        json!([{"file": "a", "bundle": 1, "has": ["gfx1100"]}])
    );

    for (arguments, status) in [
        ("gfx1100 a c", 0),
        ("gfx1100 --arch gfx1100 a", 1),
        ("gfx1100 c", 1),
        ("gfx1100 a missing", 2),
        ("gfx11oo a", 2),
        ("sm_120 b", 0),
        ("sm_120 --kind cubin b", 1),
    ] {
        assert_eq!(directory.run(&format!("--runs-on {arguments}")).0, status, "{arguments}");
    }
}

#[test]
fn bare_images_are_judged_together() {
    let directory = Directory::with(&[("a.hsaco", &code_object()), ("b.cubin", &cubin())]);
    assert_eq!(directory.run("--runs-on gfx90a,sm_89 .").0, 0);
    assert_eq!(directory.run("--runs-on gfx90a:xnack- .").0, 1);
}

#[test]
fn extraction_expands_and_stays_in_its_directory() {
    let compressed = bundle::compressed::write(&bundle_of(&["/../../x"]), 3, None).unwrap();
    let directory =
        Directory::with(&[("a", &compressed), ("b", &cuda("sm_80")), ("kept", b"kept")]);
    let path = |name| directory.0.path().join(name);
    fs::create_dir(path("out")).unwrap();
    std::os::unix::fs::symlink("../kept", path("out/b.1.sm_80.ptx")).unwrap();

    let (status, out, _) = directory.run("--extract out --kind ptx,unknown a b a");
    let expected: [(_, &[u8]); 3] = [
        ("out/a.0._.._.._x.bin", b"/../../x"),
        ("out/b.1.sm_80.ptx", PTX),
        ("out/a~2.0._.._.._x.bin", b"/../../x"),
    ];
    assert_eq!((status, Vec::from_iter(out.lines())), (0, expected.map(|it| it.0).to_vec()));
    for (name, data) in expected.into_iter().chain([("kept", &b"kept"[..])]) {
        assert_eq!(fs::read(path(name)).unwrap(), data, "{name}");
    }
    assert_eq!(directory.run("--extract out --arch gfx900 b").0, 1);
}
