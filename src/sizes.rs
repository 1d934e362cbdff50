//! Calls with sizes at run time. In this process, the two lists of sizes travel as one more input and one more output.

use anyhow::{Result, ensure};
use hloc_common::sizes::{Function, Signature, Step, Varying};
use hloc_dialects::ir::{Element, Shape};

use crate::arrays::Array;
use crate::execute::check_status;
use crate::interface::{EntryPoint, Slot};

fn list(numbers: &[i64]) -> Result<Array> {
    let bytes: Vec<u8> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
    Array::from_bytes(&Shape::new(&[numbers.len() as i64], Element::I64), &bytes)
}

fn numbers(list: &Array) -> Vec<i64> {
    list.data.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect()
}

/// The shape of one array at these sizes.
fn shape_at(slot: &Slot, array: usize, varying: &[Varying], sizes: &[i64]) -> Shape {
    let mut shape = slot.shape();
    varying.iter().zip(sizes).filter(|(it, _)| it.array == array).for_each(|(it, &size)| shape.dims[it.axis] = size);
    shape
}

/// `tensor<1..8x64xf32>`.
pub fn describe(slot: &Slot, array: usize, varying: &[Varying]) -> String {
    let size = |(axis, size): (usize, &i64)| match varying.iter().find(|it| (it.array, it.axis) == (array, axis)) {
        Some(it) if it.low < it.high => format!("{}..{}x", it.low, it.high),
        _ => format!("{size}x"),
    };
    format!("tensor<{}{}>", slot.dims.iter().enumerate().map(size).collect::<String>(), slot.element)
}

/// What `NAME_output_dims` gives for sizes in range.
fn output_sizes(signature: &Signature, given: &[i64]) -> Result<Vec<i64>> {
    let mut values: Vec<i64> = Vec::new();
    for step in &signature.steps {
        let x = |operands: &[usize], at: usize| values[operands[at]];
        values.push(match step {
            Step::Constant(number) => *number,
            Step::Input(input) => given[*input],
            Step::Apply(function, of) => match (function, x(of, 0), x(of, 1)) {
                (Function::Add, a, b) => a.wrapping_add(b),
                (Function::Multiply, a, b) => a.wrapping_mul(b),
                (Function::Divide, a, b) => {
                    if b == 0 {
                        -1
                    } else {
                        a.wrapping_div(b)
                    }
                }
                (Function::Remainder, a, b) => {
                    if b == 0 {
                        a
                    } else {
                        a.wrapping_rem(b)
                    }
                }
                (Function::Min, a, b) => a.min(b),
                (Function::Max, a, b) => a.max(b),
                (Function::Less, a, b) => (a < b).into(),
                (Function::Equal, a, b) => (a == b).into(),
                (Function::Select, truth, yes) => {
                    if truth != 0 {
                        yes
                    } else {
                        x(of, 2)
                    }
                }
            },
        });
    }
    check_status(signature.checks.iter().find(|check| values[check.0] == 0).map_or(0, |check| check.1 as i32))?;
    Ok(signature.output_steps.iter().map(|&step| values[step]).collect())
}

impl EntryPoint {
    pub fn varying_inputs(&self) -> &[Varying] {
        self.sizes.as_ref().map_or(&[], |sizes| &sizes.inputs)
    }

    pub fn varying_outputs(&self) -> &[Varying] {
        self.sizes.as_ref().map_or(&[], |sizes| &sizes.outputs)
    }

    /// Whether some size can vary, so that there is no `NAME_call`.
    pub fn varies(&self) -> bool {
        self.varying_inputs().iter().chain(self.varying_outputs()).any(|it| it.low < it.high)
    }

    /// Whether an input may have these dimensions.
    pub fn takes(&self, input: usize, dims: &[i64]) -> bool {
        let range = |axis: usize| self.varying_inputs().iter().find(|it| (it.array, it.axis) == (input, axis));
        let fits = |(axis, (most, size))| range(axis).map_or(most == size, |it| (it.low..=it.high).contains(size));
        dims.len() == self.inputs[input].dims.len() && self.inputs[input].dims.iter().zip(dims).enumerate().all(fits)
    }

    /// The inputs, in order, and then the list of their sizes if the entry takes one.
    pub fn with_sizes(&self, mut inputs: Vec<Array>) -> Result<Vec<Array>> {
        if self.varies() {
            inputs.push(list(
                &self.varying_inputs().iter().map(|it| inputs[it.array].dims[it.axis]).collect::<Vec<_>>(),
            )?);
        }
        Ok(inputs)
    }

    /// Room for the results of a call on what [`with_sizes`](Self::with_sizes) gave.
    pub fn outputs_for(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let fits = |(at, input): (usize, &Array)| {
            self.takes(at, &input.dims)
                && input.data.len() as i64 == self.inputs[at].shape().with_dims(&input.dims).bytes()
        };
        let is_complete = inputs.len() == self.inputs.len() + usize::from(self.varies());
        ensure!(
            is_complete && inputs[..self.inputs.len()].iter().enumerate().all(fits),
            "the arrays do not fit the inputs"
        );
        let Some(signature) = self.sizes.as_ref().filter(|_| self.varies()) else { return self.new_outputs() };
        let sizes = output_sizes(signature, &numbers(&inputs[self.inputs.len()]))?;
        let room = |(at, slot)| Array::zeroed(&shape_at(slot, at, &signature.outputs, &sizes));
        self.outputs.iter().enumerate().map(room).chain([list(&sizes)]).collect()
    }

    /// Cuts the results of a call to the sizes that it has listed after them.
    pub fn trim(&self, outputs: &mut [Array]) -> Result<()> {
        for it in self.varying_outputs().iter().filter(|it| it.is_from_data && self.varies()) {
            let shape = shape_at(
                &self.outputs[it.array],
                it.array,
                self.varying_outputs(),
                &numbers(&outputs[self.outputs.len()]),
            );
            outputs[it.array] = Array::from_bytes(&shape, &outputs[it.array].data[..shape.bytes() as usize])?;
        }
        Ok(())
    }
}
