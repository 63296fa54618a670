//! Entry IDs as the bundler spells and matches them.
//!
//! Any triple and processor will do here, where the driver takes only those that it can build for.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use formats::bundle::Id;

const KINDS: [&str; 4] = ["host", "hip", "hipv4", "openmp"];
const UNKNOWN: &str = "unknown";

/// `KIND-ARCH-VENDOR-OS-ENVIRONMENT-PROCESSOR:FEATURE+`, of which the later parts may be missing.
pub(crate) struct Target<'a> {
    pub(crate) id: &'a str,
    kind: &'a str,
    /// As many of the four fields as were written.
    triple: Vec<&'a str>,
    /// The processor and its features, or `""`.
    pub(crate) target_id: &'a str,
}

impl<'a> Target<'a> {
    /// Splits an ID from a file, which is never refused: at worst it matches nothing.
    pub(crate) fn new(id: &'a str) -> Self {
        let Id { kind, triple, processor: rest } = Id::split(id, |_, it| starts_with_processor(it));
        // LLVM 19 puts a dash after a processor that it does not know.
        let target_id = if rest.contains(':') { rest } else { rest.trim_end_matches('-') };
        Self { id, kind, triple: triple.split('-').collect(), target_id }
    }

    /// Splits an ID from the command line.
    pub(crate) fn checked(id: &'a str) -> Result<Self> {
        let target = Self::new(id);
        let (kind, kinds) = (target.kind, KINDS.join(", "));
        ensure!(
            KINDS.contains(&kind),
            "the target '{id}' has the kind '{kind}'; use one of {kinds}"
        );
        ensure!(target.normal_triple()[0] != UNKNOWN, "the target '{id}' has no triple");
        if let Some(feature) = target.features().into_iter().find(|it| !it.ends_with(['+', '-'])) {
            bail!("the feature '{feature}' of the target '{id}' must end in + or -");
        }
        Ok(target)
    }

    pub(crate) fn is_host(&self) -> bool {
        self.kind == "host"
    }

    pub(crate) fn is_hip(&self) -> bool {
        self.kind.starts_with("hip")
    }

    /// The ID to write. LLVM 19 and 20 only pad a triple to four fields. Later releases take none
    /// that is shorter, and normalize it.
    pub(crate) fn spelled_for(&self, llvm_major: Option<u32>) -> String {
        let mut triple = self.normal_triple();
        if llvm_major.is_some_and(|major| major < 21) || self.triple.len() < 4 {
            triple = std::array::from_fn(|field| self.triple.get(field).copied().unwrap_or(""));
        } else if triple[2] == "amdhsa" {
            // AMD's runtime looks for this spelling.
            triple[3] = "";
        }
        format!("{}-{}-{}", self.kind, triple.join("-"), self.target_id)
    }

    /// How well an entry with this ID suits `wanted`, if at all. Greater is better.
    pub(crate) fn fit(&self, wanted: &Self, mixes_hip_and_openmp: bool) -> Option<(usize, bool)> {
        let is_hip = |it: &Self| it.is_hip() || (mixes_hip_and_openmp && it.kind == "openmp");
        let is_same_kind = self.kind == wanted.kind;
        let fits = (is_same_kind || (is_hip(self) && is_hip(wanted)))
            && self.has_processor_of(wanted)
            && self.features().is_subset(&wanted.features());
        fits.then(|| (self.features().len(), is_same_kind))
    }

    fn has_processor_of(&self, other: &Self) -> bool {
        self.normal_triple() == other.normal_triple() && self.processor() == other.processor()
    }

    fn normal_triple(&self) -> [&'a str; 4] {
        let mut fields = self.triple.clone();
        // Debian's triples leave the vendor out.
        if fields.get(1) == Some(&"linux") {
            fields.insert(1, UNKNOWN);
        }
        std::array::from_fn(|at| {
            fields.get(at).copied().filter(|it| !it.is_empty()).unwrap_or(UNKNOWN)
        })
    }

    fn processor(&self) -> &'a str {
        self.target_id.split_once(':').map_or(self.target_id, |(processor, _)| processor)
    }

    fn features(&self) -> BTreeSet<&'a str> {
        self.target_id.split(':').skip(1).collect()
    }
}

fn starts_with_processor(text: &str) -> bool {
    text.starts_with("gfx") || text.starts_with("sm_") || ["generic", "amdgcnspirv"].contains(&text)
}

/// Refuses the IDs of one bundle if one leaves open a feature that another pins, because a runtime
/// could not choose between them.
pub(crate) fn check_conflicts<'a>(targets: &[Target<'a>]) -> Result<()> {
    let pinned = |target: &Target<'a>| -> BTreeSet<&str> {
        target.features().into_iter().map(|it| it.trim_end_matches(['+', '-'])).collect()
    };
    for (number, one) in targets.iter().enumerate() {
        for other in &targets[..number] {
            ensure!(
                one.kind != other.kind
                    || !one.has_processor_of(other)
                    || pinned(one) == pinned(other),
                "the targets '{}' and '{}' conflict: only one of them pins a feature",
                other.id,
                one.id
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Target;

    #[test]
    fn an_entry_fits_if_the_target_has_its_features() {
        let fits = |entry: &str, wanted: &str, mixes| {
            let id = |short: &str| short.replacen(' ', "-amdgcn-amd-amdhsa-", 1);
            Target::new(&id(entry)).fit(&Target::new(&id(wanted)), mixes).is_some()
        };
        assert!(fits("hipv4 -gfx906", "hip gfx906:xnack-", false));
        assert!(fits("hip unknown-gfx90a:xnack-:sramecc+", "hip -gfx90a:sramecc+:xnack-", false));
        assert!(fits("hip -gfx9999-", "hip -gfx9999", false));
        assert!(fits("openmp -gfx906", "hipv4 -gfx906", true));
        assert!(!fits("openmp -gfx906", "hipv4 -gfx906", false));
        assert!(!fits("hip -gfx906:xnack+", "hip -gfx906", false));
        assert!(!fits("hip -gfx906:xnack+", "hip -gfx906:xnack-", false));
        assert!(!fits("hip -gfx9-generic", "hip -gfx906", false));
    }
}
