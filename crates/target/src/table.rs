//! Every processor that we know by name. To add one, add it to the row that describes it.

use crate::Isa;

/// Processors that share their properties.
pub(crate) struct Family {
    pub(crate) names: &'static [&'static str],
    /// The features that a target ID may switch on or off.
    pub(crate) features: &'static [&'static str],
    /// Whether single-precision denormals are slow, and so flushed by default.
    pub(crate) flushes_denormals: bool,
}

/// SPIR-V that AMD's runtime compiles for whichever GPU it finds.
pub(crate) const AMD_SPIRV: &str = "amdgcnspirv";

const XNACK: &[&str] = &["xnack"];
pub(crate) const ALL_AMD_FEATURES: &[&str] = &["sramecc", "xnack"];

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    Family { features: &[], flushes_denormals: true, names: &[
        "gfx600", "gfx601", "gfx602", "gfx700", "gfx701", "gfx702", "gfx703", "gfx704", "gfx705",
        "gfx802", "gfx803", "gfx805",
    ] },
    Family { features: XNACK, flushes_denormals: true, names: &["gfx810"] },
    Family { features: XNACK, flushes_denormals: false, names: &[
        "gfx801", "gfx900", "gfx902", "gfx904", "gfx909", "gfx90c", "gfx9-generic",
        "gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx10-1-generic",
    ] },
    Family { features: ALL_AMD_FEATURES, flushes_denormals: false, names: &[
        "gfx906", "gfx908", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx950", "gfx9-4-generic",
    ] },
    Family { features: &[], flushes_denormals: false, names: &[
        "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036",
        "gfx10-3-generic",
        "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
        "gfx1154", "gfx11-generic",
        "gfx1170", "gfx1171", "gfx1172", "gfx11-7-generic",
        "gfx1200", "gfx1201", "gfx12-generic", "gfx12-5-generic",
        "gfx1310", "gfx13-generic",
    ] },
    Family { features: &["sramecc"], flushes_denormals: false, names: &["gfx1250", "gfx1251"] },
    Family { features: &[], flushes_denormals: false, names: &[
        "sm_20", "sm_21", "sm_30", "sm_32", "sm_35", "sm_37", "sm_50", "sm_52", "sm_53",
        "sm_60", "sm_61", "sm_62", "sm_70", "sm_72", "sm_75",
        "sm_80", "sm_86", "sm_87", "sm_88", "sm_89", "sm_90", "sm_90a",
        "sm_100", "sm_100a", "sm_100f", "sm_101", "sm_101a", "sm_101f",
        "sm_103", "sm_103a", "sm_103f", "sm_110", "sm_110a", "sm_110f",
        "sm_120", "sm_120a", "sm_120f", "sm_121", "sm_121a", "sm_121f",
    ] },
];

/// The processors that each generic one stands for.
#[rustfmt::skip]
const GENERICS: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx940", "gfx941", "gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    ("gfx10-3-generic", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    ("gfx11-generic", &[
        "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
        "gfx1154",
    ]),
    ("gfx11-7-generic", &["gfx1170", "gfx1171", "gfx1172"]),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
    ("gfx12-5-generic", &["gfx1250", "gfx1251"]),
    ("gfx13-generic", &["gfx1310"]),
];

/// AMD's early GPUs, each followed by the code names that clang takes for it.
#[rustfmt::skip]
const CODE_NAMES: &[&[&str]] = &[
    &["gfx600", "tahiti"], &["gfx601", "pitcairn", "verde"], &["gfx602", "hainan", "oland"],
    &["gfx700", "kaveri"], &["gfx701", "hawaii"], &["gfx703", "kabini", "mullins"],
    &["gfx704", "bonaire"], &["gfx801", "carrizo"], &["gfx802", "iceland", "tonga"],
    &["gfx803", "fiji", "polaris10", "polaris11"], &["gfx805", "tongapro"], &["gfx810", "stoney"],
];

/// Intel's GPUs as DPC++ names them, each followed by its aliases.
#[rustfmt::skip]
const INTEL: &[&[&str]] = &[
    &["bdw", "8_0_0"], &["skl", "9_0_9"], &["kbl", "9_1_9"], &["cfl", "9_2_9"],
    &["apl", "9_3_0", "bxt"], &["glk", "9_4_0"], &["whl", "9_5_0"], &["aml", "9_6_0"],
    &["cml", "9_7_0"], &["icllp", "11_0_0", "icl"], &["ehl", "11_2_0", "jsl"],
    &["tgllp", "12_0_0", "tgl"], &["rkl", "12_1_0"], &["adl_s", "12_2_0", "rpl_s"],
    &["adl_p", "12_3_0"], &["adl_n", "12_4_0"], &["dg1", "12_10_0"], &["dg2"],
    &["acm_g10", "12_55_8", "dg2_g10"], &["acm_g11", "12_56_5", "dg2_g11"],
    &["acm_g12", "12_57_0", "dg2_g12"], &["pvc", "12_60_7"], &["pvc_vg", "12_61_7"],
    &["mtl_u", "12_70_4", "arl_s", "arl_u", "mtl_s"], &["mtl_h", "12_71_4"], &["arl_h", "12_74_4"],
    &["bmg_g21", "20_1_4"], &["bmg_g31", "20_2_0"], &["lnl_m", "20_4_4"],
    &["ptl_h", "30_0_4"], &["ptl_u", "30_1_1"], &["wcl", "30_3_0"],
];

pub(crate) fn intel_name(alias: &str) -> Option<&'static str> {
    INTEL.iter().find(|names| names.contains(&alias)).map(|names| names[0])
}

pub(crate) fn amd_name(alias: &str) -> Option<&'static str> {
    CODE_NAMES.iter().find(|names| names.contains(&alias)).map(|names| names[0])
}

pub(crate) fn is_generic_for(generic: &str, name: &str) -> bool {
    GENERICS.iter().any(|(known, names)| *known == generic && names.contains(&name))
}

pub(crate) fn family(name: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.names.contains(&name))
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().flat_map(|family| family.names).copied().chain([AMD_SPIRV])
}

/// A processor to show in messages, for the instruction sets that need one.
pub(crate) fn example(isa: Isa) -> Option<&'static str> {
    match isa {
        Isa::Amdgcn => Some("gfx90a"),
        Isa::Nvptx => Some("sm_80"),
        Isa::Spir | Isa::Cpu => None,
    }
}

/// A hint for the error about the unknown processor `name`.
pub(crate) fn advice(name: &str) -> String {
    let name = name.to_ascii_lowercase().replace("compute_", "sm_");
    // Break ties by alphabetical distance: gfx90b suggests gfx90a, not gfx900.
    let alphabetical_distance = |known: &str| -> u32 {
        known.bytes().zip(name.bytes()).map(|(a, b)| u32::from(a.abs_diff(b))).sum()
    };
    let nearest = names()
        .map(|known| {
            (strsim::damerau_levenshtein(known, &name), alphabetical_distance(known), known)
        })
        .min();
    match nearest {
        Some((distance, _, known)) if distance <= 3 => format!("did you mean '{known}'?"),
        _ => "processors have names such as 'gfx90a' and 'sm_80'".into(),
    }
}
