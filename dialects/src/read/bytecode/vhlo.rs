//! The encodings of VHLO's attributes and types, decoded to the builtin and StableHLO ones that they stand for.

use super::cursor::{Cursor, member};
use super::entries::{Entries, dense};
use super::stablehlo::{accuracy, accuracy_mode, bounds, enum_case, operand_alias};
use crate::Result;
use crate::ir::{Attr, Type};

pub fn attribute(entries: &mut Entries, code: u64, data: &mut Cursor) -> Result<Option<Attr>> {
    Ok(Some(match code {
        1 => Attr::array(&entries.attributes(data)?),
        2 => Attr::bool(*member(&[false, true], data.unsigned()?, "boolean")?),
        3 => enum_case("comparison_direction", data)?,
        4 => enum_case("comparison_type", data)?,
        5 => Attr::int32(*member(&[0, 1, 2, 3, 4], data.unsigned()?, "custom call API")?),
        6 => entries.dictionary(data)?,
        7 => enum_case("fft_type", data)?,
        8 => entries.float(data)?,
        9 => entries.integer(data)?,
        10 => operand_alias(data)?,
        11 => enum_case("precision", data)?,
        12 => enum_case("rng_algorithm", data)?,
        13 => enum_case("rng_distribution", data)?,
        14 => Attr::string(entries.string(data)?),
        15 => dense(entries.ty(data)?, data.blob()?.rest())?,
        16 => enum_case("transpose", data)?,
        17 => Attr::of_type(entries.ty(data)?),
        18 => bounds(data)?,
        19 => accuracy_mode(data)?,
        20 => accuracy(entries, data)?,
        21..=25 => Attr::opaque("stablehlo", &mesh_part(entries, code, data)?),
        _ => return Ok(None),
    }))
}

/// The attributes that name a collective's groups by the axes of a mesh.
fn mesh_part(entries: &mut Entries, code: u64, data: &mut Cursor) -> Result<String> {
    let unprefixed = |attribute: Attr, prefix: &str| attribute.to_string().replace(prefix, "");
    Ok(match code {
        21 => format!("sub_axis_info({}){}", data.signed()?, data.signed()?),
        22 => {
            let name = entries.attribute(data)?;
            let sub_axis = (data.unsigned()? != 0).then(|| entries.attribute(data)).transpose()?;
            let sub_axis = sub_axis.and_then(Attr::as_opaque).map(|(_, body)| body.replace("info", "info = "));
            format!("axis_ref<name = {name}{}>", sub_axis.map(|text| format!(", {text}")).unwrap_or_default())
        }
        23 => {
            let (mesh, axes) = (entries.attribute(data)?, entries.attribute(data)?);
            format!("replica_group_mesh_axes<mesh = {}, axes = {axes}>", mesh.as_str().map_or(mesh, Attr::symbol))
        }
        24 => format!("mesh_axis<name = {}, size = {}>", entries.attribute(data)?, data.signed()?),
        _ => {
            let axes = unprefixed(entries.attribute(data)?, "#stablehlo.mesh_axis");
            let devices = entries.optional_attribute(data)?.map(|devices| format!(", device_ids = {devices}"));
            format!("mesh<axes = {axes}{}>", devices.unwrap_or_default())
        }
    })
}

/// The types that are only a number.
#[rustfmt::skip]
const SCALARS: &[(u64, &str)] = &[
    (0, "i1"), (2, "bf16"), (3, "f16"), (4, "f32"), (5, "f64"), (6, "f8E4M3FN"), (7, "f8E5M2"), (9, "index"),
    (10, "i4"), (11, "i8"), (12, "i16"), (13, "i32"), (14, "i64"), (15, "ui4"), (16, "ui8"), (17, "ui16"),
    (18, "ui32"), (19, "ui64"), (26, "!shape.witness"), (27, "f8E4M3FNUZ"), (28, "f8E5M2FNUZ"), (29, "f8E4M3B11FNUZ"),
    (31, "i2"), (32, "ui2"), (33, "none"), (34, "tf32"), (35, "f8E4M3"), (36, "f8E3M4"), (37, "f4E2M1FN"),
    (38, "f6E2M3FN"), (39, "f6E3M2FN"), (40, "f8E8M0FNU"),
];

pub fn ty(entries: &mut Entries, code: u64, data: &mut Cursor) -> Result<Option<Type>> {
    Ok(Some(match code {
        1 => entries.complex_type(data)?,
        8 => Type::function(&entries.types(data)?, &entries.types(data)?),
        20 | 21 => entries.tensor_type(data, code == 21)?,
        22 => Type::token(),
        23 => Type::tuple(&entries.types(data)?),
        24 | 30 => quantized(entries, data, code == 30)?,
        25 => Type::unranked_tensor(entries.element_type(data)?),
        41 => Type::parse(&entries.tensor_type(data, false)?.to_string().replacen("tensor", "memref", 1))?,
        42 => {
            let members: Vec<String> = entries.types(data)?.iter().map(Type::to_string).collect();
            Type::opaque("stablehlo", &format!("future<{}>", members.join(", ")))
        }
        _ => return SCALARS.iter().find(|(number, _)| *number == code).map(|(_, name)| Type::parse(name)).transpose(),
    }))
}

fn quantized(entries: &mut Entries, data: &mut Cursor, is_per_axis: bool) -> Result<Type> {
    let (flags, storage, expressed) = (data.unsigned()?, entries.ty(data)?, entries.ty(data)?);
    let bits = storage.as_element().map_or(0, |element| element.bits());
    let point = |scale: f64, zero: i64| format!("{scale:.17e}:{zero}");
    let (parameters, low, high) = if is_per_axis {
        let (axis, low, high) = (data.unsigned()?, data.signed()?, data.signed()?);
        let (scales, zeros) = (data.list(Cursor::double)?, data.integers()?);
        let points: Vec<String> = scales.into_iter().zip(zeros).map(|(scale, zero)| point(scale, zero)).collect();
        (format!(":{axis}, {{{}}}", points.join(", ")), low, high)
    } else {
        (format!(", {}", point(data.double()?, data.signed()?)), data.signed()?, data.signed()?)
    };
    let sign = if flags & 1 == 1 { 'i' } else { 'u' };
    Type::parse(&format!("!quant.uniform<{sign}{bits}<{low}:{high}>:{expressed}{parameters}>"))
}
