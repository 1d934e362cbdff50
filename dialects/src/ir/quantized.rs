//! `!quant.uniform`: an integer `q` that stands for `(q - zero point) * scale`.

use mlir_sys::*;

use super::{Element, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Quantized {
    pub storage: Element,
    pub expressed: Element,
    /// The least and the greatest integer in use.
    pub range: (i64, i64),
    /// The axis that has a scale and a zero point for each index; without one, the tensor has one of each.
    pub axis: Option<usize>,
    pub scales: Vec<f64>,
    pub zero_points: Vec<i64>,
}

impl Type {
    /// The element of a tensor that is quantized as a whole or along an axis, to an integer type that hloc has.
    pub fn quantized(self) -> Option<Quantized> {
        let raw = self.element_type().raw();
        unsafe {
            let (axis, scales, zero_points) = if mlirTypeIsAUniformQuantizedType(raw) {
                (None, vec![mlirUniformQuantizedTypeGetScale(raw)], vec![mlirUniformQuantizedTypeGetZeroPoint(raw)])
            } else if mlirTypeIsAUniformQuantizedPerAxisType(raw) {
                let indices = 0..mlirUniformQuantizedPerAxisTypeGetNumDims(raw);
                (
                    Some(mlirUniformQuantizedPerAxisTypeGetQuantizedDimension(raw).try_into().ok()?),
                    indices.clone().map(|at| mlirUniformQuantizedPerAxisTypeGetScale(raw, at)).collect(),
                    indices.map(|at| mlirUniformQuantizedPerAxisTypeGetZeroPoint(raw, at)).collect(),
                )
            } else {
                return None;
            };
            if !mlirTypeIsAInteger(mlirQuantizedTypeGetStorageType(raw)) {
                return None;
            }
            let bits = mlirQuantizedTypeGetStorageTypeIntegralWidth(raw);
            Some(Quantized {
                storage: if mlirQuantizedTypeIsSigned(raw) { Element::signed(bits) } else { Element::unsigned(bits) }?,
                expressed: Type::from_raw(mlirQuantizedTypeGetExpressedType(raw))?.as_element()?,
                range: (mlirQuantizedTypeGetStorageTypeMin(raw), mlirQuantizedTypeGetStorageTypeMax(raw)),
                axis,
                scales,
                zero_points,
            })
        }
    }
}
