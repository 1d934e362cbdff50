//! Batch norm, linear algebra, FFTs and random numbers.

use super::checked::{Checked, dims_fit, shapes_fit, size_fits};
use super::elementwise::{Domain, common_element};
use super::shaping::output_shape;
use super::{Verdict, require};
use crate::ir::{Attr, Element, Shape};

/// The lists say which operands and results are whole tensors; the others have one value for each feature.
pub fn batch_norm(op: &Checked, operands: &[bool], results: &[bool]) -> Verdict {
    let inputs = op.input_list()?;
    require!(inputs.len() == operands.len(), "takes {} operands, not {}", operands.len(), inputs.len());
    Domain::Float.admit(common_element(&inputs)?)?;
    op.required("epsilon", "a float", Attr::as_float)?;
    let features = inputs[0].with_dims(&[inputs[0].dims[op.axis("feature_index", inputs[0].rank())?]]);
    let expected = |&is_whole: &bool| if is_whole { inputs[0].clone() } else { features.clone() };
    for (index, (input, expected)) in inputs.iter().zip(operands.iter().map(expected)).enumerate() {
        require!(shapes_fit(input, &expected), "needs operand {index} to be {expected}, not {input}");
    }
    op.gives_all(&results.iter().map(expected).collect::<Vec<_>>())
}

fn square_matrices(a: &Shape) -> Verdict {
    Domain::Inexact.admit(a.element)?;
    require!(matches!(a.dims[..], [.., rows, columns] if size_fits(rows, columns)), "needs square matrices, not {a}");
    Ok(())
}

pub fn cholesky(op: &Checked) -> Verdict {
    let [a] = op.inputs()?;
    square_matrices(&a)?;
    op.optional_flags(&["lower"])?;
    op.gives_all(&[a])
}

pub fn triangular_solve(op: &Checked) -> Verdict {
    let inputs @ [a, b] = &op.inputs()?;
    common_element(inputs)?;
    square_matrices(a)?;
    for flag in ["left_side", "lower", "unit_diagonal"] {
        op.required(flag, "true or false", Attr::as_bool)?;
    }
    require!(op.case("transpose_a", "transpose")? != "TRANSPOSE_INVALID", "has an invalid transpose_a");
    let batch = a.rank() - 2;
    require!(
        a.rank() == b.rank() && dims_fit(&a.dims[..batch], &b.dims[..batch]),
        "needs {a} and {b} to share batch axes"
    );
    let shared = b.dims[batch + usize::from(!op.flag("left_side"))];
    require!(size_fits(a.dims[batch], shared), "cannot solve {a} against {b} on this side");
    op.gives(&b.dims, b.element)
}

pub fn fft(op: &Checked) -> Verdict {
    let ([operand], kind, lengths) = (op.inputs()?, op.case("fft_type", "fft_type")?, op.ints("fft_length")?);
    require!((1..=3).contains(&lengths.len()), "transforms 1 to 3 axes, not {}", lengths.len());
    require!(lengths.len() <= operand.rank(), "cannot transform {} axes of {operand}", lengths.len());
    require!(lengths.iter().all(|&length| length >= 0), "has a negative length in {lengths:?}");
    let whole = [&operand.dims[..operand.rank() - lengths.len()], &lengths].concat();
    let mut half = whole.clone();
    half.last_mut().into_iter().filter(|length| **length > 0).for_each(|length| *length = *length / 2 + 1);
    let is_complex = operand.element.is_complex();
    let (takes, gives, element) = match (kind, operand.element.complex()) {
        ("RFFT", Some(complex)) if !is_complex => (&whole, &half, complex),
        ("RFFT", _) => return Err(format!("of type RFFT takes f32 or f64, not {}", operand.element)),
        _ if !is_complex => return Err(format!("of type {kind} takes complex numbers, not {}", operand.element)),
        ("IRFFT", _) => (&half, &whole, operand.element.real()),
        _ => (&operand.dims, &operand.dims, operand.element),
    };
    require!(
        dims_fit(&operand.dims, takes),
        "of lengths {lengths:?} takes {}, not {operand}",
        operand.with_dims(takes)
    );
    op.gives(gives, element)
}

pub fn rng(op: &Checked) -> Verdict {
    let ([a, b, _], result) = (op.inputs()?, op.output()?);
    require!(a.rank() == 0 && b.rank() == 0, "needs scalar parameters, not {a} and {b}");
    let element = common_element(&[a, b, result])?;
    require!(!element.is_complex(), "cannot draw complex numbers");
    if op.case("rng_distribution", "rng_distribution")? == "NORMAL" {
        Domain::Float.admit(element)?;
    }
    output_shape(op, 2)
}

pub fn rng_bit_generator(op: &Checked) -> Verdict {
    let [state] = op.inputs()?;
    op.case("rng_algorithm", "rng_algorithm")?;
    op.result_arity(2)?;
    let bits = op.output_list()?.remove(1);
    for element in [state.element, bits.element] {
        require!(element != Element::I1 && !element.is_complex(), "works on integers and floats, not {element}");
    }
    op.gives_all(&[state, bits])
}
