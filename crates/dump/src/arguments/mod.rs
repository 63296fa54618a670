//! The command line, and the images that it selects.

mod definition;

pub(crate) use definition::{Arguments, Sort};

use crate::image::{Format, Label};
use crate::kind::Kind;

impl Arguments {
    /// Whether `--arch` and `--kind` let an image through.
    pub(crate) fn selects(&self, label: &Label) -> bool {
        let names = |wanted: &String| {
            let (mut wanted_parts, mut parts) = (wanted.split(':'), label.arch.split(':'));
            let is_processor = wanted_parts.next() == parts.next()
                && wanted_parts.all(|feature| parts.clone().any(|own| own == feature));
            is_processor
                || *wanted == label.triple
                || label.triple.split('-').next() == Some(wanted)
        };
        let kind = if let Format::Other(_) = label.kind { Format::None } else { label.kind };
        (self.arch.is_empty() || self.arch.iter().any(names))
            && (self.kind.is_empty() || self.kind.contains(&kind))
    }
}
