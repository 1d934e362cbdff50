//! Ops that apply a region to elements: reductions, windows, `map` and `sort`.

use super::checked::{Checked, bounded, common_dims, dims_fit, list, shape_of};
use super::{Verdict, require};
use crate::error::counted;
use crate::ir::{Attr, DYNAMIC, Element, Shape, Type};
use crate::op;
use crate::ops::Window;

fn is_promotable(from: Element, to: Element) -> bool {
    let class = |element: Element| (element.is_bool(), element.is_integer(), element.is_float());
    class(from) == class(to) && from.bits() <= to.bits()
}

/// Region `index` combines two sets of accumulators for `inputs` into one. Gives their element types.
pub fn combiner(op: &Checked, index: usize, inputs: &[Shape]) -> Verdict<Vec<Element>> {
    let (takes, returns) = op.region_type(index)?;
    require!(
        returns.len() == inputs.len(),
        "needs its body to return {}, not {}",
        counted(inputs.len(), "value"),
        returns.len()
    );
    let twice = [&returns[..], &returns].concat();
    require!(
        takes == twice,
        "needs its body to take {}, as it returns {}, not {}",
        list(&twice),
        list(&returns),
        list(&takes)
    );
    let element = |(input, ty): (&Shape, Type)| {
        let accumulator = shape_of(ty)?;
        // Upstream lets reductions combine whole sub-tensors. Nothing compiles that, and `keep_reachable` refuses it.
        let is_part = matches!(op.name(), op::REDUCE | op::REDUCE_WINDOW) && accumulator.rank() < input.rank();
        require!(accumulator.rank() == 0 || is_part, "needs its body to work on scalars, not {accumulator}");
        require!(is_promotable(input.element, accumulator.element), "cannot accumulate {input} in {accumulator}");
        Ok(accumulator.element)
    };
    inputs.iter().zip(returns).map(element).collect()
}

/// The inputs' dimensions and the results' element types.
fn reduced(op: &Checked) -> Verdict<(Vec<i64>, Vec<Element>)> {
    let all = op.input_list()?;
    require!(!all.is_empty() && all.len() % 2 == 0, "needs inputs, and an initial value for each");
    let (inputs, initials) = all.split_at(all.len() / 2);
    let (dims, elements) = (common_dims("inputs", inputs)?, combiner(op, 0, inputs)?);
    let accumulators = op.region_type(0)?.1;
    for ((input, initial), accumulator) in inputs.iter().zip(initials).zip(accumulators) {
        let accumulator = shape_of(accumulator)?;
        let fits = initial.dims == accumulator.dims && is_promotable(initial.element, accumulator.element);
        require!(
            fits,
            "needs {} as the initial value for {input}, not {initial}",
            accumulator.with_element(input.element)
        );
    }
    Ok((dims, elements))
}

fn gives_each(op: &Checked, dims: &[i64], elements: Vec<Element>) -> Verdict {
    op.gives_all(&elements.into_iter().map(|element| Shape::new(dims, element)).collect::<Vec<_>>())
}

pub fn reduce(op: &Checked) -> Verdict {
    let (dims, elements) = reduced(op)?;
    let axes = op.axes("dimensions", dims.len())?;
    let kept = crate::ops::Kind::Reduce { axes }.result_dims(&[dims]).unwrap_or_default();
    for accumulator in op.region_type(0)?.1 {
        let (accumulator, mut sizes) = (shape_of(accumulator)?, kept.iter());
        let is_part = accumulator.dims.iter().all(|&wanted| sizes.any(|&size| dims_fit(&[size], &[wanted])));
        require!(is_part, "needs its body to work on scalars, not {accumulator}");
    }
    gives_each(op, &kept, elements)
}

/// An optional list of positive numbers, one for each axis; ones by default.
fn positive(op: &Checked, name: &str, rank: usize) -> Verdict<Vec<i64>> {
    if op.optional_ints(name)?.is_none_or(|values| values.is_empty()) {
        return Ok(vec![1; rank]);
    }
    let values = op.per_axis(name, rank)?;
    require!(values.iter().all(|&value| value > 0), "needs positive {name}, not {values:?}");
    Ok(values)
}

/// The op's window attributes, for a window of these `sizes`.
pub fn window(op: &Checked, sizes: Vec<i64>, [base, window]: [&str; 2]) -> Verdict<Window> {
    let rank = sizes.len();
    let is_pairs = |attr: &Attr| {
        attr.as_literal().is_some_and(|pairs| pairs.shape().dims == [rank as i64, 2] || pairs.count() + rank == 0)
    };
    let pairs =
        op.optional("padding", &format!("a tensor<{rank}x2xi64>"), |attr| attr.as_ints().filter(|_| is_pairs(&attr)))?;
    Ok(Window {
        sizes,
        strides: positive(op, "window_strides", rank)?,
        padding: pairs.unwrap_or(vec![0; 2 * rank]).chunks(2).map(|pair| (pair[0], pair[1])).collect(),
        base_dilations: positive(op, base, rank)?,
        window_dilations: positive(op, window, rank)?,
    })
}

/// How many windows fit along each axis.
pub fn window_counts(window: &Window, input: &[i64]) -> Verdict<Vec<i64>> {
    let count = |(axis, &size): (usize, &i64)| {
        let spans = [(size, window.base_dilations[axis]), (window.sizes[axis], window.window_dilations[axis])];
        for (size, dilation) in spans {
            bounded(i128::from(size.max(1)) * i128::from(dilation))?;
        }
        for amount in [window.padding[axis].0, window.padding[axis].1, window.strides[axis]] {
            bounded(amount.into())?;
        }
        Ok(if size == DYNAMIC || window.sizes[axis] == DYNAMIC { DYNAMIC } else { window.count(axis, size) })
    };
    input.iter().enumerate().map(count).collect()
}

fn pooled(op: &Checked, dims: &[i64]) -> Verdict<Vec<i64>> {
    if !dims.is_empty() || op.attr("window_dimensions").is_some() {
        op.per_axis("window_dimensions", dims.len())?;
    }
    let sizes = positive(op, "window_dimensions", dims.len())?;
    window_counts(&window(op, sizes, ["base_dilations", "window_dilations"])?, dims)
}

pub fn reduce_window(op: &Checked) -> Verdict {
    let (dims, elements) = reduced(op)?;
    gives_each(op, &pooled(op, &dims)?, elements)
}

pub fn select_and_scatter(op: &Checked) -> Verdict {
    let [operand, source, initial] = op.inputs()?;
    let scalar = scalar_of(op.operand(0).ty());
    op.region_is(0, "select region", &[scalar; 2], &[Shape::scalar(Element::I1).ty()])?;
    let windows = operand.with_dims(&pooled(op, &operand.dims)?);
    let fits = source.element == operand.element && dims_fit(&source.dims, &windows.dims);
    require!(fits, "needs a source of {windows}, one value for each window, not {source}");
    require!(initial == Shape::scalar(operand.element), "needs an initial value of {scalar}, not {initial}");
    gives_each(op, &operand.dims, combiner(op, 1, &[source])?)
}

fn scalar_of(tensor: Type) -> Type {
    Type::tensor(&[], tensor.element_type(), None)
}

pub fn map(op: &Checked) -> Verdict {
    let (dims, result) = (common_dims("inputs", &op.input_list()?)?, op.output()?);
    let axes = op.ints("dimensions")?;
    require!(axes.iter().copied().eq(0..dims.len() as i64), "needs all {} axes in order, not {axes:?}", dims.len());
    let scalars: Vec<Type> = op.operands().into_iter().map(|input| scalar_of(input.ty())).collect();
    op.region_is(0, "body", &scalars, &[scalar_of(op.result(0).ty())])?;
    op.gives(&dims, result.element)
}

pub fn sort(op: &Checked) -> Verdict {
    let inputs = op.input_list()?;
    let rank = common_dims("inputs", &inputs)?.len() as i64;
    let axis = op.optional("dimension", "an integer", Attr::as_int)?.unwrap_or(-1);
    require!((-rank..rank).contains(&axis), "has dimension {axis}, which is out of range for rank {rank}");
    op.optional_flags(&["is_stable"])?;
    let pairs: Vec<Type> = op.operands().into_iter().flat_map(|input| [scalar_of(input.ty()); 2]).collect();
    op.region_is(0, "comparator", &pairs, &[Shape::scalar(Element::I1).ty()])?;
    op.gives_all(&inputs)
}
