//! Elementwise ops, and the `check` ops that compare two tensors.

use super::checked::{Checked, common_dims, dims_fit, is_quantized, shape_of, shapes_fit, size_fits};
use super::{Verdict, require};
use crate::ir::{Attr, Element, Shape};
use crate::ops::{BinaryOp, Record, UnaryOp};

/// The element types that an op takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Any,
    Bits,
    Integer,
    Number,
    SignedNumber,
    Float,
    Inexact,
    /// What complex numbers are made of.
    Part,
}

impl Domain {
    pub fn description(self) -> &'static str {
        match self {
            Self::Any => "any type",
            Self::Bits => "booleans or integers",
            Self::Integer => "integers",
            Self::Number => "integers, floats or complex numbers",
            Self::SignedNumber => "signed integers, floats or complex numbers",
            Self::Float => "floats",
            Self::Inexact => "floats or complex numbers",
            Self::Part => "f32 or f64",
        }
    }

    pub fn admit(self, element: Element) -> Verdict {
        let is_inexact = element.is_float() || element.is_complex();
        let is_admitted = match self {
            Self::Any => true,
            Self::Bits => !is_inexact,
            Self::Integer => element.is_integer(),
            Self::Number => !element.is_bool(),
            Self::SignedNumber => element.is_signed() || is_inexact,
            Self::Float => element.is_float(),
            Self::Inexact => is_inexact,
            Self::Part => matches!(element, Element::F32 | Element::F64),
        };
        require!(is_admitted, "takes {}, not {element}", self.description());
        Ok(())
    }

    pub fn of_unary(op: UnaryOp) -> Self {
        use UnaryOp::*;
        match op {
            Abs | Sign => Self::SignedNumber,
            Neg => Self::Number,
            Not => Self::Bits,
            Clz | Popcnt => Self::Integer,
            Ceil | Erf | Floor | IsFinite | RoundAway | RoundEven => Self::Float,
            Cbrt | Cos | Exp | Exp2 | Expm1 | Imag | Log | Log1p | Log2 | Logistic | Real | Rsqrt | Sin | Sqrt
            | Tan | Tanh => Self::Inexact,
        }
    }

    pub fn of_binary(op: BinaryOp) -> Self {
        use BinaryOp::*;
        match op {
            Add | Max | Min | Mul => Self::Any,
            And | Or | Xor => Self::Bits,
            Shl | ShrArithmetic | ShrLogical => Self::Integer,
            Div | Pow | Rem | Sub => Self::Number,
            Atan2 => Self::Inexact,
            Complex => Self::Part,
        }
    }
}

pub fn common_element(shapes: &[Shape]) -> Verdict<Element> {
    let Some(first) = shapes.first() else { return Err("needs at least one operand".into()) };
    match shapes.iter().find(|shape| shape.element != first.element) {
        Some(other) => Err(format!("needs one element type, but has {} and {}", first.element, other.element)),
        None => Ok(first.element),
    }
}

/// `N` operands of one type in `domain`, and a result of their dimensions.
pub fn uniform<const N: usize>(op: &Checked, domain: Domain, result: impl Fn(Element) -> Element) -> Verdict {
    let inputs = op.inputs::<N>()?;
    let element = common_element(&inputs)?;
    domain.admit(element)?;
    op.gives(&common_dims("operands", &inputs)?, result(element))
}

pub fn verify(op: &Checked, name: &str) -> Verdict {
    if let Some(unary) = UnaryOp::from_name(op.name()) {
        accuracy(op)?;
        return uniform::<1>(op, Domain::of_unary(unary), |element| match unary {
            UnaryOp::Abs | UnaryOp::Real | UnaryOp::Imag => element.real(),
            UnaryOp::IsFinite => Element::I1,
            _ => element,
        });
    }
    if let Some(binary) = BinaryOp::from_name(op.name()) {
        let result = |element: Element| element.complex().filter(|_| binary == BinaryOp::Complex).unwrap_or(element);
        return uniform::<2>(op, Domain::of_binary(binary), result);
    }
    match name {
        "fma" => uniform::<3>(op, Domain::Number, |element| element),
        "compare" => {
            comparison(op)?;
            uniform::<2>(op, Domain::Any, |_| Element::I1)
        }
        "convert" | "uniform_quantize" | "uniform_dequantize" => {
            let element = op.output()?.element;
            uniform::<1>(op, Domain::Any, |_| element)
        }
        "reduce_precision" => {
            let (exponent, mantissa) = (op.int("exponent_bits")?, op.int("mantissa_bits")?);
            require!((1..1 << 31).contains(&exponent), "needs at least 1 exponent bit, not {exponent}");
            require!((0..1 << 31).contains(&mantissa), "cannot keep {mantissa} mantissa bits");
            uniform::<1>(op, Domain::Float, |element| element)
        }
        "select" => {
            let [predicate, on_true, on_false] = op.inputs()?;
            require!(predicate.element.is_bool(), "needs a predicate of i1, not {predicate}");
            let mut shapes = vec![on_true, on_false];
            let element = common_element(&shapes)?;
            shapes.extend((predicate.rank() > 0).then_some(predicate));
            op.gives(&common_dims("operands", &shapes)?, element)
        }
        "clamp" => {
            let inputs @ [min, operand, max] = &op.inputs()?;
            for bound in [min, max] {
                let fits = bound.rank() == 0 || dims_fit(&bound.dims, &operand.dims);
                require!(fits, "needs bounds that are scalars or shaped as {operand}, not {bound}");
            }
            op.gives(&operand.dims, common_element(inputs)?)
        }
        "bitcast_convert" => bitcast(op),
        _ => Ok(()),
    }
}

pub fn comparison(op: &Checked) -> Verdict {
    op.case("comparison_direction", "comparison_direction")?;
    if op.attr("compare_type").is_some() {
        op.case("compare_type", "comparison_type")?;
    }
    Ok(())
}

fn accuracy(op: &Checked) -> Verdict {
    let Some(record) = op.optional("result_accuracy", "#stablehlo.result_accuracy<...>", Record::from_attr)? else {
        return Ok(());
    };
    let tolerances =
        ["atol", "rtol", "ulps"].map(|name| record.text(name).and_then(|text| text.parse().ok()).unwrap_or(0.0));
    require!(tolerances.iter().all(|&tolerance: &f64| tolerance >= 0.0), "has a negative tolerance in result_accuracy");
    let is_tolerance = record.text("mode").is_some_and(|mode| mode.contains("TOLERANCE"));
    require!(is_tolerance || tolerances == [0.0; 3], "can give tolerances in result_accuracy only in mode TOLERANCE");
    Ok(())
}

fn bitcast(op: &Checked) -> Verdict {
    let ([from], to) = (op.inputs()?, op.output()?);
    if is_quantized(op.operand(0).ty()) || is_quantized(op.result(0).ty()) {
        return Ok(());
    }
    require!(from.element.is_complex() == to.element.is_complex(), "cannot cast between real and complex types");
    let (narrow, wide) = if from.element.bits() < to.element.bits() { (&from, &to) } else { (&to, &from) };
    let (parts, rest) = (wide.element.bits() / narrow.element.bits(), wide.element.bits() % narrow.element.bits());
    require!(rest == 0, "cannot split {} into whole {}s", wide.element, narrow.element);
    let fits = match narrow.dims.split_last() {
        _ if parts == 1 => dims_fit(&narrow.dims, &wide.dims),
        Some((&last, outer)) => size_fits(last, parts.into()) && dims_fit(outer, &wide.dims),
        None => false,
    };
    require!(fits, "cannot cast {from} to {to}: each {} holds {parts} of {}", wide.element, narrow.element);
    Ok(())
}

pub fn check(op: &Checked, name: &str) -> Verdict {
    op.result_arity(0)?;
    require!(op.regions().is_empty(), "takes no region");
    let [actual, expected] = if name.ends_with("_const") {
        let [actual] = op.inputs()?;
        [actual, shape_of(op.required("value", "a dense constant", Attr::as_literal)?.attr().ty())?]
    } else {
        op.inputs()?
    };
    require!(shapes_fit(&actual, &expected), "compares {actual} with {expected}");
    op.optional("tolerance", "a float that is not negative", |attr| attr.as_float().filter(|&value| value >= 0.0))?;
    for bound in ["max_ulp_difference", "min_ulp_difference"] {
        op.optional(bound, "an integer", Attr::as_int)?;
    }
    if name.starts_with("expect_eq") { Ok(()) } else { Domain::Inexact.admit(actual.element) }
}
