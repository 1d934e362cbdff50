//! Expands the ops that are short for others: batch norm, `map`, the deprecated ops and CHLO's implicit broadcasts.

use hloc_common::rewrite::{Replacement, one, replace_ops};
use hloc_common::{inline, regions};
use hloc_dialects::ir::{Attr, Element, Op, Shape, Value};
use hloc_dialects::ops::{Builder, DotDims, Gather, enum_value};
use hloc_dialects::{Result, op, refuse};

use crate::math::term::Term;

pub fn expand_shorthands(module: Op) -> Result<()> {
    replace_ops(module, expand)
}

/// The operands must have static shapes; the results need not.
pub fn expand(b: &Builder, op: Op) -> Replacement {
    let x = op.operands();
    match op.name() {
        op::BATCH_NORM_INFERENCE | op::BATCH_NORM_TRAINING | op::BATCH_NORM_GRAD => Ok(Some(batch_norm(b, op))),
        op::MAP => {
            if op.walk().into_iter().any(|op| inline::callee_attribute(op).is_some()) {
                let functions = inline::functions_by_name(op.root());
                hloc_dialects::read::check_growth(op)?;
                inline::inline_within(op, &functions)?;
            }
            regions::tidy(op.body());
            Ok(Some(regions::map(b, op.body(), &x)))
        }
        op::BROADCAST => {
            one(b.broadcast_to(x[0], &[op.ints_attr("broadcast_sizes").unwrap_or_default(), x[0].dims()].concat()))
        }
        op::DOT => {
            let dims =
                DotDims { lhs_contracting: vec![x[0].rank() - 1], rhs_contracting: vec![0], ..DotDims::default() };
            let shape = Shape::new(&dims.result_dims(&x[0].dims(), &x[1].dims()), op.result(0).element());
            one(b.value(&hloc_dialects::ops::Kind::Dot(dims), &x, &shape))
        }
        op::EINSUM | op::UNARY_EINSUM => one(einsum(b, op)?),
        op::TORCH_INDEX_SELECT => one(index_select(b, op)?),
        op::CHLO_CONSTANT | op::CONSTANT_LIKE => one(constant(b, op)?),
        op::BROADCAST_SELECT => {
            let [condition, yes, no] = broadcast_together(b, op)?[..] else { refuse!(op, "expected three operands") };
            one(b.select(condition, yes, no))
        }
        name => match name.strip_prefix("chlo.broadcast_") {
            Some(function) => one(broadcasting_binary(b, op, function)?),
            None => Ok(None),
        },
    }
}

fn constant(b: &Builder, op: Op) -> Result<Value> {
    let Some(value) = op.attr("value") else { refuse!(op, "{} has no value", op.name()) };
    if let Some(literal) = value.as_literal() {
        // The reader turns a complex number into a scalar tensor.
        return Ok(b.constant(op.operands().pop().map_or(literal, |model| literal.reshaped(&model.dims()))));
    }
    let Some(model) = op.operands().pop() else { refuse!(op, "chlo.constant needs a dense value") };
    let shape = model.shape().with_element(op.result(0).element());
    match (value.as_float(), value.as_int().or(value.as_bool().map(i64::from))) {
        (Some(number), _) => Ok(b.full(&shape, number)),
        (_, Some(number)) if !shape.element.is_complex() => Ok(b.full_int(&shape, number)),
        _ => refuse!(op, "chlo.constant_like needs one number, not {value}"),
    }
}

/// The dimensions that all of `shapes` broadcast to, by NumPy's rule.
pub fn broadcast_dims(shapes: &[Vec<i64>]) -> Option<Vec<i64>> {
    let mut dims = vec![1; shapes.iter().map(Vec::len).max().unwrap_or(0)];
    for shape in shapes {
        for (common, &size) in dims.iter_mut().rev().zip(shape.iter().rev()) {
            match (*common, size) {
                (1, _) => *common = size,
                (_, 1) => {}
                _ if *common == size => {}
                _ => return None,
            }
        }
    }
    Some(dims)
}

fn broadcast_together(b: &Builder, op: Op) -> Result<Vec<Value>> {
    let operands = op.operands();
    let rank = operands.iter().map(|x| x.rank()).max().unwrap_or(0);
    let given = op.axes_attr("broadcast_dimensions");
    let axes_of = |x: Value| match &given {
        Some(axes) if x.rank() < rank && axes.len() == x.rank() => axes.clone(),
        _ => (rank - x.rank()..rank).collect(),
    };
    let aligned = |&x: &Value| {
        let mut dims = vec![1; rank];
        axes_of(x)
            .into_iter()
            .zip(x.dims())
            .try_for_each(|(axis, size)| dims.get_mut(axis).map(|slot| *slot = size))?;
        Some(dims)
    };
    let Some(dims) = operands.iter().map(aligned).collect::<Option<Vec<_>>>().and_then(|all| broadcast_dims(&all))
    else {
        let shapes: Vec<String> = operands.iter().map(|x| x.ty().to_string()).collect();
        refuse!(op, "cannot broadcast {} to one shape", shapes.join(" and "));
    };
    Ok(operands.into_iter().map(|x| b.broadcast(x, &dims, &axes_of(x))).collect())
}

fn broadcasting_binary(b: &Builder, op: Op, function: &str) -> Result<Value> {
    let operands = broadcast_together(b, op)?;
    let dialect = if matches!(function, "next_after" | "polygamma" | "zeta") { "chlo" } else { "stablehlo" };
    let choices = [("comparison_direction", "comparison_direction"), ("compare_type", "comparison_type")];
    let translate = |(name, kind)| Some((name, hloc_dialects::ops::enum_attr(kind, enum_value(op.attr(name)?)?)));
    let attrs: Vec<(&str, Attr)> = choices.into_iter().filter_map(translate).collect();
    let result = operands[0].shape().with_element(op.result(0).element()).ty();
    Ok(b.op(&format!("{dialect}.{function}"), &operands, &[result], &attrs, &[]).result(0))
}

fn batch_norm(b: &Builder, op: Op) -> Vec<Value> {
    // Statistics of many 16-bit numbers need more than 16 bits.
    let element = op.operand(0).element();
    let wide = if element.bits() < 32 { Element::F32 } else { element };
    let operands: Vec<Term> = op.operands().into_iter().map(|x| Term::new(b, x).convert(wide)).collect();
    let (x, scale, dims) = (operands[0], operands[1], op.operand(0).dims());
    let feature = op.int_attr("feature_index").unwrap_or(0) as usize;
    let epsilon = op.attr("epsilon").and_then(Attr::as_float).unwrap_or(0.0);
    let others: Vec<usize> = (0..dims.len()).filter(|&axis| axis != feature).collect();
    let count = others.iter().map(|&axis| dims[axis] as f64).product::<f64>();
    let spread = |statistic: Term| Term::new(b, b.broadcast(statistic.value, &dims, &[feature]));
    let sum = |x: Term| Term::new(b, b.sum(x.value, &others));
    let normalized =
        |centred: Term, variance: Term| centred * spread(scale * (variance + epsilon).rsqrt()) + spread(operands[2]);

    let results = match op.name() {
        op::BATCH_NORM_INFERENCE => vec![normalized(x - spread(operands[3]), operands[4])],
        op::BATCH_NORM_TRAINING => {
            let mean = sum(x) / count;
            let centred = x - spread(mean);
            let variance = sum(centred * centred) / count;
            vec![normalized(centred, variance), mean, variance]
        }
        _ => {
            let (mean, variance, gradient) = (operands[2], operands[3], operands[4]);
            let inverse_deviation = (variance + epsilon).rsqrt();
            let standard = (x - spread(mean)) * spread(inverse_deviation);
            let (by_scale, by_offset) = (sum(gradient * standard), sum(gradient));
            let projected = gradient - spread(by_offset / count) - standard * spread(by_scale / count);
            vec![projected * spread(scale * inverse_deviation), by_scale, by_offset]
        }
    };
    results.into_iter().map(|result| result.convert(element).value).collect()
}

/// `result[batch.., before.., index.., after..] = operand[batch.., before.., indices[batch.., index..], after..]`
fn index_select(b: &Builder, op: Op) -> Result<Value> {
    let (x, indices) = (op.operand(0), op.operand(1));
    let from_end = |name: &str, rank: usize| {
        op.int_attr(name).map_or(0, |axis| if axis < 0 { axis + rank as i64 } else { axis }) as usize
    };
    let (axis, batch) = (from_end("dim", x.rank()), from_end("batch_dims", indices.rank()));
    if axis >= x.rank() || batch > axis.min(indices.rank()) || x.dims()[..batch] != indices.dims()[..batch] {
        refuse!(op, "dim and batch_dims do not fit {} and {}", x.ty(), indices.ty());
    }
    let (mut slice_sizes, inserted) = (x.dims(), indices.rank() - batch);
    (0..batch).chain([axis]).for_each(|single| slice_sizes[single] = slice_sizes[single].min(1));
    let gather = Gather {
        offset_dims: (batch..axis).chain(axis + inserted..x.rank() - 1 + inserted).collect(),
        collapsed_slice_dims: vec![axis],
        operand_batching_dims: (0..batch).collect(),
        start_indices_batching_dims: (0..batch).collect(),
        start_index_map: vec![axis],
        index_vector_dim: indices.rank(),
        slice_sizes,
    };
    Ok(b.gather(x, indices, gather))
}

/// A tensor and the letter of each axis.
type Labelled = (Value, Vec<char>);

/// Takes the diagonals of repeated letters, and sums over the letters that are not `wanted`.
fn reduce_letters(b: &Builder, (mut x, letters): Labelled, wanted: impl Fn(char) -> bool) -> Labelled {
    let first = |axis: usize| letters.iter().position(|&letter| letter == letters[axis]).unwrap_or(axis);
    for axis in (0..letters.len()).filter(|&axis| first(axis) != axis) {
        let positions = x.shape().with_element(Element::I64);
        x = b.select(b.eq(b.iota(&positions, axis), b.iota(&positions, first(axis))), x, b.like(x, 0.0));
    }
    let (kept, summed): (Vec<usize>, Vec<usize>) =
        (0..letters.len()).partition(|&axis| first(axis) == axis && wanted(letters[axis]));
    (b.sum(x, &summed), kept.into_iter().map(|axis| letters[axis]).collect())
}

fn einsum(b: &Builder, op: Op) -> Result<Value> {
    let config = op.str_attr("einsum_config").unwrap_or_default().replace(' ', "");
    let malformed =
        || hloc_dialects::Error::at(op.loc(), format!("einsum_config {config:?} does not fit the operands"));
    let (inputs, output) = config.split_once("->").ok_or_else(malformed)?;
    let mut inputs: Vec<&str> = inputs.split(',').collect();
    if op.operand_count() == 1 && inputs.len() == 2 && inputs[0].is_empty() {
        inputs.remove(0);
    }
    // An ellipsis stands for the letters that are missing, counted from its end.
    let spare =
        |count: usize| (0..count as u32).rev().filter_map(|number| char::from_u32(0xe000 + number)).collect::<String>();
    let hidden = |(text, x): (&&str, Value)| {
        (x.rank() + 3).saturating_sub(text.chars().count()) * usize::from(text.contains("..."))
    };
    let counts: Vec<usize> = inputs.iter().zip(op.operands()).map(hidden).collect();
    let output: Vec<char> = output.replace("...", &spare(counts.iter().copied().max().unwrap_or(0))).chars().collect();
    let element = op.result(0).element();
    let label = |((text, count), x): ((&&str, usize), Value)| {
        (b.convert(x, element), text.replace("...", &spare(count)).chars().collect())
    };
    let mut terms: Vec<Labelled> = inputs.iter().zip(counts).zip(op.operands()).map(label).collect();

    let mut sizes = rustc_hash::FxHashMap::default();
    let mut fits = |(x, letters): &Labelled| {
        x.rank() == letters.len()
            && letters.iter().zip(x.dims()).all(|(&letter, size)| *sizes.entry(letter).or_insert(size) == size)
    };
    if inputs.len() != op.operand_count() || !terms.iter().all(&mut fits) {
        return Err(malformed());
    }
    if let [left, right] = &terms[..] {
        let (lhs, lhs_letters) =
            reduce_letters(b, left.clone(), |letter| output.contains(&letter) || right.1.contains(&letter));
        let (rhs, rhs_letters) =
            reduce_letters(b, right.clone(), |letter| output.contains(&letter) || left.1.contains(&letter));
        let mut dims = DotDims::default();
        for (axis, letter) in lhs_letters.iter().enumerate() {
            let Some(other) = rhs_letters.iter().position(|other| other == letter) else { continue };
            if output.contains(letter) {
                dims.lhs_batch.push(axis);
                dims.rhs_batch.push(other);
            } else {
                dims.lhs_contracting.push(axis);
                dims.rhs_contracting.push(other);
            }
        }
        let from_lhs = dims.lhs_batch.iter().copied().chain(dims.lhs_free(lhs.rank())).map(|axis| lhs_letters[axis]);
        let letters = from_lhs.chain(dims.rhs_free(rhs.rank()).into_iter().map(|axis| rhs_letters[axis])).collect();
        terms = vec![(b.dot(lhs, rhs, dims), letters)];
    }
    let (result, letters) = reduce_letters(b, terms.swap_remove(0), |letter| output.contains(&letter));
    let permutation: Option<Vec<usize>> =
        output.iter().map(|letter| letters.iter().position(|other| other == letter)).collect();
    let result = b.transpose(result, &permutation.filter(|axes| axes.len() == letters.len()).ok_or_else(malformed)?);
    Ok(result)
}
