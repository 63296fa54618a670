//! The property files and the table that `sycl-post-link` writes.

use std::os::unix::ffi::OsStrExt;

use formats::Error;
use formats::sycl::{self, PropertySet, Row, Value};

/// What is read writes back and reads the same, and an error points at the start of a line.
pub fn check(input: &[u8]) {
    if let Ok(text) = str::from_utf8(input) {
        match sycl::read_properties(text) {
            Ok(sets) => assert_eq!(sycl::read_properties(&write_properties(&sets)), Ok(sets)),
            Err(error) => assert_at_a_line(&error, input),
        }
    }
    match sycl::read_table(input) {
        Ok(rows) => assert_eq!(sycl::read_table(&write_table(&rows)), Ok(rows)),
        Err(error) => assert_at_a_line(&error, input),
    }
}

fn assert_at_a_line(error: &Error, input: &[u8]) {
    let &Error::Expected { offset, .. } = error else { panic!("{error}") };
    assert!(matches!(input[..offset as usize], [] | [.., b'\n']), "{error}");
}

fn write_properties(sets: &[PropertySet]) -> String {
    let mut text = String::new();
    for set in sets {
        text += &format!("[{}]\n", set.name);
        for property in &set.properties {
            text += &match &property.value {
                Value::Number(number) => format!("{}=1|{number}\n", property.name),
                Value::Bytes(bytes) => format!("{}=2|{}\n", property.name, digits(bytes)),
            };
        }
    }
    text
}

/// Six bits to a digit, the least significant first.
fn digits(bytes: &[u8]) -> String {
    let alphabet = Vec::from_iter(('A'..='Z').chain('a'..='z').chain('0'..='9').chain(['+', '/']));
    let of_group = |group: &[u8]| {
        let bits = group.iter().rfold(0, |bits, &byte| bits << 8 | usize::from(byte));
        String::from_iter((0..=group.len()).map(|place| alphabet[bits >> (6 * place) & 63]))
    };
    bytes.chunks(3).map(of_group).collect()
}

fn write_table(rows: &[Row]) -> Vec<u8> {
    let mut lines = vec![b"[Code|Properties|Symbols]".to_vec()];
    for Row { code, properties, symbols } in rows {
        lines.push([code, properties, symbols].map(|it| it.as_os_str().as_bytes()).join(&b'|'));
    }
    lines.join(&b'\n')
}

/// A file of each kind.
pub fn seeds() -> Vec<Vec<u8>> {
    let properties = "[SYCL/specialization constants]\n\
        _ZTS5scale=2|gBAAAAAAAAAAAAAAAAAAAQAAAAA\n\
        [SYCL/devicelib req mask]\nDeviceLibReqMask=1|0\n\
        [SYCL/device requirements]\naspects=2|gAAAAAAAAAgBAAAA\n\
        [SYCL/misc properties]\noptLevel=1|4294967295\n";
    let table = "[Code|Properties|Symbols]\na_0.bc|a_0.prop|a_0.sym\n/t/é 1.bc|1.prop|1.sym\n";
    vec![properties.into(), table.into()]
}
