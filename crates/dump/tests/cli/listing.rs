//! The default view, and the files that lead to it.

use super::*;

fn heading(name: &str) -> String {
    format!("\n{name}:\tfile format elf64-x86-64\n")
}

fn block(number: usize, kind: &str, arch: &str, producer: &str) -> String {
    format!(
        "\nOFFLOADING IMAGE [{number}]:\nkind            {kind}\narch            {arch}\n\
         triple          amdgcn-amd-amdhsa\nproducer        {producer}\n"
    )
}

#[test]
fn the_images_of_all_sections_are_numbered_together() {
    let sections = elf(&[(".llvm.offloading", &openmp("gfx906")), (".hip_fatbin", &hip())]);
    let entries = [
        Entry { id: "sycl-amdgcn-amd-amdhsa-gfx908", data: b"BC\xc0\xde" },
        Entry { id: "host-x86_64-unknown-linux-gnu", data: b"" },
    ];
    let object = bundler::embed_bundle_sections(&sections, &entries, &[]).unwrap();
    let expected = [
        heading("a.o"),
        block(0, "llvm ir", "gfx906", "openmp"),
        block(1, "elf", "gfx90a:xnack+", "hip"),
        block(2, "llvm ir", "gfx908", "sycl"),
    ];
    assert_eq!(dump(&[("a.o", Some(&object))]), (0, expected.concat(), String::new()));
}

#[test]
fn bare_containers_have_no_heading() {
    let expected = block(0, "llvm ir", "", "openmp") + &block(0, "elf", "gfx90a:xnack+", "hip");
    assert_eq!(
        dump(&[("a", Some(&openmp(""))), ("b", Some(&hip()))]),
        (0, expected, String::new())
    );
}

#[test]
fn archive_members_keep_their_order_and_may_share_a_name() {
    let fat = elf(&[(".llvm.offloading", &openmp("gfx906"))]);
    let mut archive = b"!<arch>\n".to_vec();
    for (name, data) in
        [("z.o/", &fat[..]), ("notes/", b"text"), ("a.o/", &elf(&[])), ("z.o/", &fat)]
    {
        archive
            .extend(format!("{name:16}{:<12}{0:<6}{0:<6}{0:<8}{:<10}`\n", 0, data.len()).bytes());
        archive.extend(data);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    let fat = heading("l.a(z.o)") + &block(0, "llvm ir", "gfx906", "openmp");
    let expected = format!("{fat}{}{fat}", heading("l.a(a.o)"));
    assert_eq!(dump(&[("l.a", Some(&archive))]), (0, expected, String::new()));
}

#[test]
fn the_index_of_a_sycl_program_separates_its_images() {
    let (spirv, amd) = (b"\x03\x02\x23\x07", hip());
    let index = [0, 4, 4, amd.len() as u64].map(u64::to_le_bytes);
    let mut program = elf(&[
        ("__CLANG_OFFLOAD_BUNDLE__sycl-amdgcn-amd-amdhsa", &[spirv, &amd[..]].concat()),
        (".tgtimg", index.as_flattened()),
    ]);
    program[16] = object::elf::ET_EXEC.0 as u8;
    let expected =
        heading("a") + &block(0, "spir-v", "", "sycl") + &block(1, "elf", "gfx90a:xnack+", "sycl");
    assert_eq!(dump(&[("a", Some(&program))]), (0, expected, String::new()));
}

#[test]
fn a_file_without_device_code_says_so() {
    let message = "offload-dump: 'a.o' has no device code\n".to_owned();
    assert_eq!(dump(&[("a.o", Some(&elf(&[])))]), (0, heading("a.o"), message));
}

#[test]
fn bad_input_hides_no_other_image() {
    let half = elf(&[(".llvm.offloading", b"junk"), (".hip_fatbin", &hip())]);
    let files = [
        ("missing", None),
        ("empty", Some(&b""[..])),
        ("cut", Some(&half[..99])),
        ("half", Some(&half)),
    ];
    let (status, out, errors) = dump(&files);
    assert_eq!((status, out), (1, heading("half") + &block(0, "elf", "gfx90a:xnack+", "hip")));

    let starts = [
        "'missing': No such file",
        "'empty': not an ELF file",
        "'cut': damaged ELF file",
        "'half': in section .llvm.offloading (at offset 0x40): in the container",
    ];
    assert_eq!(errors.lines().count(), starts.len(), "{errors}");
    for (line, start) in errors.lines().zip(starts) {
        assert!(line.starts_with(&format!("offload-dump: error: {start}")), "{line}");
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, hip()).unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Command::new(DUMP).arg(file.path()).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn compressed_and_text_bundles_list_like_plain_ones() {
    let expected = (0, block(0, "elf", "gfx90a:xnack+", "hip"), String::new());
    for version in 1..=3 {
        let compressed = bundle::compressed::write(&hip(), version, None).unwrap();
        assert_eq!(dump(&[("a", Some(&compressed))]), expected);
    }
    let text = bundle::write_text(&bundle::read(&hip()).unwrap()[0], "//");
    assert_eq!(dump(&[("a", Some(&text))]), expected);
}

#[test]
fn a_damaged_container_hides_neither_its_other_entries_nor_its_neighbours() {
    let mut first = bundle_of(&["gfx900", "gfx906"]);
    // The top byte of the first entry's size.
    first[47] = 1;
    let directory = Directory::with(&[("a.o", &elf(&[(".hip_fatbin", &[first, hip()].concat())]))]);
    let (status, report) = directory.json("a.o");
    assert_eq!((status, arches(&report)), (1, vec!["gfx906", "gfx90a:xnack+"]));
    assert_eq!(report["errors"].as_array().unwrap().len(), 1);
    assert!(report["errors"][0]["message"].as_str().unwrap().contains("gfx900 (at offset 0x"));
}

#[test]
fn images_outside_known_sections_are_found_by_scanning() {
    let hidden = [&b"CCOB\x02\0"[..], &cuda("sm_80"), &zstd::bulk::compress(&cubin(), 1).unwrap()];
    let object = elf(&[(".hip_fatbin", &hip()), (".ldata", &hidden.concat())]);
    let directory = Directory::with(&[("a.o", &object), ("cut.o", &object[..object.len() - 1])]);
    let all = ["gfx90a:xnack+", "sm_80", "sm_80", "sm_86"];
    for (command, status, expected) in
        [("a.o", 0, &all[..1]), ("--scan a.o", 0, &all), ("cut.o", 1, &all)]
    {
        let (actual, report) = directory.json(command);
        assert_eq!((actual, &arches(&report)[..]), (status, expected), "{command}");
    }
}

#[test]
fn a_directory_shows_its_wheels_and_thin_archives_and_nothing_else() {
    let thin = format!("!<thin>\n{:48}{:<10}`\n", "c.bin/", 0);
    let directory = Directory::with(&[
        ("a.whl", &zip(&[("README", b"text"), ("lib/x.so", &elf(&[(".hip_fatbin", &hip())]))])),
        ("b.a", thin.as_bytes()),
        ("c.bin", &cubin()),
        ("host.o", &elf(&[])),
        ("notes", b"text"),
    ]);
    let (status, report) = directory.json(".");
    assert_eq!(column(&report["files"], "file"), ["./a.whl(lib/x.so)", "./b.a(c.bin)", "./c.bin"]);
    assert_eq!((status, arches(&report)), (0, vec!["gfx90a:xnack+", "sm_86", "sm_86"]));
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth| (0..depth).fold(hip(), |inner, _| zip(&[("z", &inner)]));
    assert_eq!(dump(&[("a", Some(&nested(4)))]).0, 0);
    let (status, _, errors) = dump(&[("a", Some(&nested(5)))]);
    assert!(status == 1 && errors.contains("nested more than 4 deep"), "{errors}");
}

#[test]
fn unknown_names_are_kept_and_control_characters_escaped() {
    let entry = Entry { id: "acc-amdgcn-amd-amdhsa--gfx\x1b[2J", data: b"?" };
    let (_, out, _) = dump(&[("a", Some(&bundle::write(&[entry], 1)))]);
    assert_eq!(out, block(0, "<none>", r"gfx\u{1b}[2J", "acc"));
}
