//! The encodings of StableHLO's and CHLO's own attributes, some of which VHLO shares.

use super::cursor::{Cursor, member};
use super::damaged;
use super::entries::Entries;
use crate::Result;
use crate::ir::{Attr, DYNAMIC};
use crate::ops::{ConvDims, Record, enum_attr, enum_value};
use crate::syntax::{enum_cases, record_fields};

pub fn attribute(entries: &mut Entries, code: u64, data: &mut Cursor) -> Result<Option<Attr>> {
    Ok(Some(match code {
        1 => stored_record("channel_handle", data)?,
        2 => enum_case("comparison_direction", data)?,
        3 => enum_case("comparison_type", data)?,
        4 => stored_record("conv", data)?,
        5 => stored_record("dot", data)?,
        6 => enum_case("fft_type", data)?,
        7 => stored_record("gather", data)?,
        8 => enum_case("precision", data)?,
        9 => enum_case("rng_algorithm", data)?,
        10 => enum_case("rng_distribution", data)?,
        11 => stored_record("scatter", data)?,
        12 => enum_case("transpose", data)?,
        13 => bounds(data)?,
        14 => operand_alias(data)?,
        15 => {
            let mut values = Vec::new();
            for field in 0..ALGORITHM_FIELDS.len() {
                values.push(match field {
                    0..3 => entries.ty(data)?.to_string(),
                    3..6 => data.signed()?.to_string(),
                    _ => (data.byte()? != 0).to_string(),
                });
            }
            algorithm(values)
        }
        16 => accuracy_mode(data)?,
        17 => accuracy(entries, data)?,
        _ => return Ok(None),
    }))
}

pub fn chlo_attribute(code: u64, data: &mut Cursor) -> Result<Option<Attr>> {
    let Some(kind) = ["comparison_direction", "comparison_type"].get(code as usize) else { return Ok(None) };
    let case = enum_value(enum_case(kind, data)?).unwrap_or_default();
    Ok(Some(Attr::opaque("chlo", &format!("{kind} {case}"))))
}

pub fn enum_case(kind: &str, data: &mut Cursor) -> Result<Attr> {
    let first = u64::from(kind == "rng_distribution");
    Ok(enum_attr(kind, member(enum_cases(kind).unwrap_or_default(), data.unsigned()?.wrapping_sub(first), kind)?))
}

/// `#stablehlo.name<...>`. `field` gives the numbers of a field, told its name and whether it is a list.
pub fn record(name: &str, mut field: impl FnMut(&str, bool) -> Result<Vec<i64>>) -> Result<Attr> {
    let mut record = Record::new(name);
    for spelled in record_fields(name).unwrap_or_default() {
        let key = spelled.trim_end_matches("[]");
        let is_list = key != *spelled;
        match (is_list, field(key, is_list)?.as_slice()) {
            (true, []) if name != "output_operand_alias" => {}
            (true, numbers) => record.fields.push((key.into(), format!("{numbers:?}"))),
            (false, [number]) => record.fields.push((key.into(), number.to_string())),
            (false, _) => return Err(damaged(format!("`{key}` is not one number"))),
        }
    }
    if name != "conv" {
        return Ok(record.attr());
    }
    let fields: Vec<String> = record.fields.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    let dims = ConvDims::parse(&format!("raw {}", fields.join(", ")));
    dims.map(|dims| dims.attr()).ok_or_else(|| damaged("a convolution's axes make no sense"))
}

fn stored_record(name: &str, data: &mut Cursor) -> Result<Attr> {
    record(name, |_, is_list| if is_list { axes(data) } else { Ok(vec![data.signed()?]) })
}

fn axes(data: &mut Cursor) -> Result<Vec<i64>> {
    let axes = data.integers()?;
    if axes.len() > crate::limits::RANK { Err(damaged("a list of axes is longer than any rank")) } else { Ok(axes) }
}

pub fn operand_alias(data: &mut Cursor) -> Result<Attr> {
    stored_record("output_operand_alias", data)
}

pub fn bounds(data: &mut Cursor) -> Result<Attr> {
    let bound = |bound: i64| if bound == DYNAMIC { "?".to_owned() } else { bound.to_string() };
    let bounds: Vec<String> = axes(data)?.into_iter().map(bound).collect();
    Ok(Attr::opaque("stablehlo", &format!("bounds<{}>", bounds.join(", "))))
}

pub const ALGORITHM_FIELDS: [&str; 7] = [
    "lhs_precision_type",
    "rhs_precision_type",
    "accumulation_type",
    "lhs_component_count",
    "rhs_component_count",
    "num_primitive_operations",
    "allow_imprecise_accumulation",
];

/// From the text of each of [`ALGORITHM_FIELDS`].
pub fn algorithm(values: Vec<String>) -> Attr {
    let fields = ALGORITHM_FIELDS.into_iter().map(String::from).zip(values).collect();
    Record { name: "dot_algorithm".into(), fields }.attr()
}

pub fn accuracy_mode(data: &mut Cursor) -> Result<Attr> {
    let mode = member(&["DEFAULT", "HIGHEST", "TOLERANCE"], data.unsigned()?, "accuracy mode")?;
    Ok(Attr::opaque("stablehlo", &format!("result_accuracy_mode<{mode}>")))
}

pub fn accuracy(entries: &mut Entries, data: &mut Cursor) -> Result<Attr> {
    let (absolute, relative, ulps) = (data.double()?, data.double()?, data.signed()?);
    let mode = enum_value(entries.attribute(data)?).ok_or_else(|| damaged("an accuracy has no mode"))?;
    let fields = [
        ("atol", (absolute != 0.0).then(|| format!("{absolute:.17e}"))),
        ("rtol", (relative != 0.0).then(|| format!("{relative:.17e}"))),
        ("ulps", (ulps != 0).then(|| ulps.to_string())),
        ("mode", Some(format!("#stablehlo.result_accuracy_mode<{mode}>"))),
    ];
    let fields = fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    Ok(Record { name: "result_accuracy".into(), fields }.attr())
}
