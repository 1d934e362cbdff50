//! The encodings of Shardy's attributes, decoded to the text that Shardy prints, which is how hloc carries them.

use super::cursor::{Cursor, member};
use super::damaged;
use super::entries::Entries;
use crate::Result;
use crate::ir::Attr;

pub fn attribute(entries: &mut Entries, code: u64, data: &mut Cursor) -> Result<Option<Attr>> {
    let (mnemonic, body) = match code {
        0 => ("manual_axes", format!("{{{}}}", joined(entries.attributes(data)?.iter().map(Attr::to_string)))),
        1 => ("mesh_axis", format!("{}={}", quoted(entries, data)?, data.signed()?)),
        2 => {
            let (axes, devices) = (parts(entries, data)?, data.integers()?);
            let devices = if devices.is_empty() { String::new() } else { format!(", device_ids={devices:?}") };
            ("mesh", format!("<[{axes}]{devices}>"))
        }
        3 => ("sub_axis_info", format!("({}){}", data.signed()?, data.signed()?)),
        4 => {
            let name = quoted(entries, data)?;
            let sub_axis = entries.optional_attribute(data)?.map(part).transpose()?;
            ("axis_ref", sub_axis.map_or_else(|| name.clone(), |sub_axis| format!("{name}:{sub_axis}")))
        }
        5 => ("dimension_sharding", dimension(entries, data)?),
        6 | 15 | 17 => ("sharding", sharding(entries, code, data)?),
        7 | 16 => ("sharding_per_value", format!("<[{}]>", parts(entries, data)?)),
        8 => ("dim_mapping", data.integers()?.into_iter().map(factor).collect()),
        9 => ("tensor_mapping", format!("[{}]", parts(entries, data)?)),
        10 => ("op_sharding_rule", rule(entries, data)?),
        11 => ("axis_ref_list", format!("{{{}}}", parts(entries, data)?)),
        12 => ("list_of_axis_ref_lists", format!("[{}]", parts(entries, data)?)),
        13 => ("all_to_all_param", format!("{{{}}}: {}->{}", parts(entries, data)?, data.signed()?, data.signed()?)),
        14 => ("all_to_all_param_list", format!("[{}]", parts(entries, data)?)),
        _ => return Ok(None),
    };
    let gap = if body.starts_with(char::is_alphabetic) { " " } else { "" };
    Ok(Some(Attr::opaque("sdy", &format!("{mnemonic}{gap}{body}"))))
}

fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

fn quoted(entries: &mut Entries, data: &mut Cursor) -> Result<String> {
    Ok(Attr::string(entries.string(data)?).to_string())
}

/// An attribute as it is written inside another: without its mnemonic.
fn part(attribute: Attr) -> Result<&'static str> {
    match attribute.as_opaque() {
        Some(("sdy", body)) => {
            Ok(body.trim_start_matches(|letter: char| letter.is_alphabetic() || letter == '_').trim())
        }
        _ => Err(damaged("a sharding holds something else")),
    }
}

fn parts(entries: &mut Entries, data: &mut Cursor) -> Result<String> {
    Ok(entries.attributes(data)?.into_iter().map(part).collect::<Result<Vec<_>>>()?.join(", "))
}

/// `{"x", ?}p1`
fn dimension(entries: &mut Entries, data: &mut Cursor) -> Result<String> {
    let (axes, is_closed, (priority, has_priority)) = (parts(entries, data)?, data.byte()? != 0, data.flagged()?);
    let open = match (is_closed, axes.is_empty()) {
        (true, _) => "",
        (false, true) => "?",
        (false, false) => ", ?",
    };
    Ok(format!("{{{axes}{open}}}{}", if has_priority { format!("p{priority}") } else { String::new() }))
}

/// `<@mesh, [{"x"}, {}], replicated={"y"}>`
fn sharding(entries: &mut Entries, code: u64, data: &mut Cursor) -> Result<String> {
    let mesh = entries.attribute(data)?;
    let mesh = mesh.as_opaque().map_or_else(|| mesh.to_string(), |(_, body)| body.to_owned());
    let (dimensions, replicated) = (parts(entries, data)?, parts(entries, data)?);
    let unreduced = if code == 6 { String::new() } else { parts(entries, data)? };
    let reduction = if code == 17 { member(&["", "max", "min"], data.signed()? as u64, "reduction")? } else { "" };
    let axes = |key: &str, axes: &str| if axes.is_empty() { String::new() } else { format!(", {key}{{{axes}}}") };
    let (replicated, unreduced) =
        (axes("replicated=", &replicated), axes(&format!("unreduced={reduction}"), &unreduced));
    Ok(format!("<{mesh}, [{dimensions}]{replicated}{unreduced}>"))
}

/// Factors are named `i` to `z`, then `z_1`, `z_2`, ...
fn factor(index: i64) -> String {
    match u8::try_from(index) {
        Ok(index @ ..=17) => char::from(b'i' + index).to_string(),
        _ => format!("z_{}", index.saturating_sub(17)),
    }
}

/// `<([i, k], [k, j])->([i, j]) {i=8, j=16, k=32} reduction={k}>`
fn rule(entries: &mut Entries, data: &mut Cursor) -> Result<String> {
    let sizes = joined((0..).zip(data.integers()?).map(|(index, size)| format!("{}={size}", factor(index))));
    let mut text = format!("<({})->({})", parts(entries, data)?, parts(entries, data)?);
    if !sizes.is_empty() {
        text += &format!(" {{{sizes}}}");
    }
    for kind in ["reduction", "need_replication", "permutation", "blocked_propagation"] {
        let factors = joined(data.integers()?.into_iter().map(factor));
        if !factors.is_empty() {
            text += &format!(" {kind}={{{factors}}}");
        }
    }
    Ok(text + if data.byte()? != 0 { ", custom>" } else { ">" })
}
