//! The arrays of an entry point by name, for C and Rust: constants for their positions and shapes, and tables.
//!
//! A name from the module reaches the text only as letters and digits, or as an escaped string.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{Result, Write};
use std::ops::Range;

use super::header::identifier;
use super::rust::rust_element;
use crate::interface::{EntryPoint, Slot};

/// The names of one side's constants, in capitals.
struct Constants {
    /// Each named array, with its position.
    leaves: Vec<(String, usize)>,
    /// Each subtree whose arrays stand together.
    subtrees: Vec<(String, Range<usize>)>,
}

impl Constants {
    fn of(slots: &[Slot]) -> Self {
        let mut taken = HashSet::new();
        let mut claim = |stem: &str, suffixes: &[String]| {
            let is_free = suffixes.iter().all(|suffix| !taken.contains(&format!("{stem}{suffix}")));
            taken.extend(suffixes.iter().filter(|_| is_free).map(|suffix| format!("{stem}{suffix}")));
            is_free
        };
        let (mut leaves, mut members) = (Vec::new(), BTreeMap::<String, Vec<usize>>::new());
        for (index, slot) in slots.iter().enumerate() {
            let name = slot.name.as_deref().unwrap_or_default();
            let steps = name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            let steps: Vec<_> = steps.map(|step| identifier(step).to_uppercase()).filter(|s| !s.is_empty()).collect();
            if steps.is_empty() {
                continue;
            }
            (1..steps.len()).for_each(|count| members.entry(steps[..count].join("_")).or_default().push(index));
            let fixed = ["", "_RANK", "_DIMS", "_ELEMENTS", "_BYTES"].map(String::from);
            let suffixes: Vec<_> = (0..slot.dims.len()).map(|axis| format!("_DIM{axis}")).chain(fixed).collect();
            let mut stem = steps.join("_");
            while !claim(&stem, &suffixes) {
                stem = format!("{stem}_{index}");
            }
            leaves.push((stem, index));
        }
        let subtree = |(stem, at): (String, Vec<usize>)| {
            let range = at[0]..at[at.len() - 1] + 1;
            (range.len() == at.len() && claim(&stem, &["_FIRST".into(), "_COUNT".into()])).then_some((stem, range))
        };
        Self { leaves, subtrees: members.into_iter().filter_map(subtree).collect() }
    }
}

fn sides(entry: &EntryPoint) -> [(&'static str, &'static str, &[Slot]); 2] {
    [("IN", "input", &entry.inputs), ("OUT", "output", &entry.outputs)]
}

fn joined(dims: &[i64]) -> String {
    dims.iter().map(i64::to_string).collect::<Vec<_>>().join(", ")
}

/// Octal escapes end after three digits, and leave no `?` to start a trigraph.
fn c_string(text: &str) -> String {
    let spelled = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(spelled).collect::<String>())
}

pub(super) fn write_c(out: &mut String, entry: &EntryPoint) -> Result {
    let (name, upper) = (&entry.name, entry.name.to_ascii_uppercase());
    writeln!(out, "{}", include_str!("array.h"))?;
    for (tag, role, slots) in sides(entry) {
        let constants = Constants::of(slots);
        for (stem, index) in constants.leaves {
            let (named, numbered) =
                (format!("{upper}_{tag}_{stem}"), format!("{upper}_{}{index}", role.to_uppercase()));
            writeln!(out, "#define {named} {index}")?;
            let dims = (0..slots[index].dims.len()).map(|axis| format!("DIM{axis}"));
            for suffix in dims.chain(["RANK", "ELEMENTS", "BYTES"].map(String::from)) {
                writeln!(out, "#define {named}_{suffix} {numbered}_{suffix}")?;
            }
        }
        for (stem, range) in constants.subtrees {
            writeln!(out, "#define {upper}_{tag}_{stem}_FIRST {}", range.start)?;
            writeln!(out, "#define {upper}_{tag}_{stem}_COUNT {}", range.len())?;
        }
        writeln!(out, "\n/* A row for each {role}, then one whose name is null. */")?;
        writeln!(out, "static inline const hloc_array *{name}_{role}_table(void) {{")?;
        let dims: String = slots.iter().flat_map(|slot| &slot.dims).map(|size| format!("{size}, ")).collect();
        writeln!(out, "  static const int64_t dims[] = {{{dims}0}};\n  static const hloc_array rows[] = {{")?;
        let mut start = 0;
        for slot in slots {
            let (name, rank) = (c_string(slot.name.as_deref().unwrap_or_default()), slot.dims.len());
            writeln!(out, "    {{{name}, \"{}\", {rank}, dims + {start}, {}}},", slot.element.name(), slot.bytes())?;
            start += rank;
        }
        writeln!(out, "    {{NULL, NULL, 0, dims + {start}, 0}}\n  }};\n  return rows;\n}}\n")?;
    }
    Ok(())
}

pub(super) fn rust(entry: &EntryPoint) -> String {
    let mut text = include_str!("array.rs.in").to_owned();
    write_rust(&mut text, entry).expect("writing to a string cannot fail");
    text
}

fn write_rust(out: &mut String, entry: &EntryPoint) -> Result {
    for (_, role, slots) in sides(entry) {
        writeln!(out, "\n#[allow(dead_code)]\npub const {}S: [Array; {}] = [", role.to_uppercase(), slots.len())?;
        for slot in slots {
            writeln!(
                out,
                "    Array {{ name: {:?}, element: {:?}, dims: &[{}], bytes: {}, stored_as: {:?} }},",
                slot.name.as_deref().unwrap_or_default(),
                slot.element.name(),
                joined(&slot.dims),
                slot.bytes(),
                rust_element(slot.element)
            )?;
        }
        writeln!(out, "];\n\n/// Positions and shapes by name.\n#[allow(dead_code)]\npub mod {role} {{")?;
        let constants = Constants::of(slots);
        let mut constant = |stem: &str, suffix: &str, ty: &str, value: String| {
            let guard = if stem.starts_with(|letter: char| letter.is_ascii_digit()) { "_" } else { "" };
            writeln!(out, "    pub const {guard}{stem}{suffix}: {ty} = {value};")
        };
        for (stem, index) in constants.leaves {
            let slot = &slots[index];
            constant(&stem, "", "usize", index.to_string())?;
            constant(&stem, "_DIMS", &format!("[usize; {}]", slot.dims.len()), format!("[{}]", joined(&slot.dims)))?;
            constant(&stem, "_ELEMENTS", "usize", slot.shape().count().to_string())?;
        }
        for (stem, range) in constants.subtrees {
            constant(&stem, "_FIRST", "usize", range.start.to_string())?;
            constant(&stem, "_COUNT", "usize", range.len().to_string())?;
        }
        writeln!(out, "}}")?;
    }
    Ok(())
}
