//! What must hold for any source, and for any textual IR.

use super::ir::Ir;
use super::leading;
use crate::scan::{PROBES, Scan};

/// The dependency scan finds every header that a preamble would include.
pub fn check_source(text: &[u8]) {
    let scan = Scan::new(text, &PROBES);
    let includes = leading::includes(text);
    let end = includes.last().map_or(0, |include| include.end);
    assert_eq!(leading::includes(&text[..end]), includes);
    for include in includes {
        let name = &include.name[1..include.name.len() - 1];
        let is_found = scan.sought.iter().any(|sought| sought.name == name);
        assert!(is_found || scan.has_computed_include || scan.doubt.is_some());
    }
}

/// A module has no reordering relative to itself, and can be compared with a reordered copy.
pub fn check_ir(text: &[u8]) {
    let module = Ir(text.to_vec());
    module.digest();
    assert_eq!(module.displaced_in(&module), Some(Vec::new()));

    let middle = text[..text.len() / 2].iter().rposition(|&byte| byte == b'\n');
    let (first, second) = text.split_at(middle.map_or(0, |at| at + 1));
    let swapped = Ir([second, first].concat());
    for order in module.displaced_in(&swapped).unwrap_or_default() {
        // Dropping globals cannot bring the others out of order.
        assert!(swapped.keeps(&order, true) || !swapped.keeps(&order, false));
    }
}
