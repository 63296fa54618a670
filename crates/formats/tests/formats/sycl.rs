use std::os::unix::ffi::OsStrExt;

use formats::Error;
use formats::sycl::{Value, read_properties, read_table};
use proptest::prelude::*;

#[test]
fn properties_are_numbers_or_bytes() {
    let text = "[empty]\n[SYCL/misc]\noptLevel=1|2\naspects=2|gAAAAAAAAAgBAAAA\nodd=2|//B\n";
    let sets = read_properties(text).unwrap();
    assert_eq!(
        (&*sets[0].name, sets[0].properties.len(), &*sets[1].name),
        ("empty", 0, "SYCL/misc")
    );
    let found: Vec<_> = sets[1].properties.iter().map(|p| (&*p.name, p.value.clone())).collect();
    assert_eq!(
        found,
        [
            ("optLevel", Value::Number(2)),
            ("aspects", Value::Bytes(vec![32, 0, 0, 0, 0, 0, 0, 0, 6, 0, 0, 0])),
            ("odd", Value::Bytes(vec![0xff, 0x1f])),
        ]
    );
}

#[test]
fn a_bad_property_is_located() {
    for line in ["a", "a=1", "a=1|x", "a=1|4294967296", "a=2|*", "a=3|1", "[open"] {
        let result = read_properties(&format!("[set]\n{line}\n"));
        assert!(matches!(result, Err(Error::Expected { offset: 6, .. })), "{line}");
    }
    assert!(matches!(read_properties("a=1|2"), Err(Error::Expected { offset: 0, .. })));
}

#[test]
fn a_table_has_a_heading_and_three_paths_a_row() {
    let rows = read_table(b"[Code|Properties|Symbols]\n\xff 0.bc|0.prop|0.sym\n").unwrap();
    let [row] = &rows[..] else { panic!("{rows:?}") };
    assert_eq!(row.code.as_os_str().as_bytes(), b"\xff 0.bc");
    assert_eq!([row.properties.as_os_str(), row.symbols.as_os_str()], ["0.prop", "0.sym"]);

    assert!(matches!(read_table(b"[Code]\n0.bc\n"), Err(Error::Expected { offset: 0, .. })));
    let short = read_table(b"[Code|Properties|Symbols]\n0.bc|0.prop\n");
    assert!(matches!(short, Err(Error::Expected { offset: 26, .. })));
}

proptest! {
    #[test]
    fn garbage_gives_properties_or_an_offset(text in r"(\[é?\]\n|a?=[123]\|[A9é/]{0,6}\n?|\PC){0,8}") {
        if let Err(error) = read_properties(&text) {
            prop_assert!(error.to_string().contains("at offset 0x"));
        }
    }
}
