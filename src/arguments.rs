//! The options that change what the entry function takes: shapes, bound arrays, lifted weights, the seed and externs.

use anyhow::{Result, ensure};
use hloc_dialects::ir::{Attr, Element, Literal, Op, Shape};
use hloc_dialects::refuse;
use hloc_normalize::{ALLOWED_EXTERNS, arguments};
use std::sync::Arc;

use crate::arrays::Array;
use crate::interface::{EntryPoint, Slot};

/// Arguments are numbered as the module has them, with tuples flattened and tokens left out.
#[derive(Clone, Default)]
pub struct Arguments {
    pub shapes: Vec<(usize, Vec<i64>)>,
    pub bindings: Vec<(usize, Arc<Array>)>,
    /// The dimensions of the arrays that will be passed, for the symbolic shapes that are still open.
    pub input_dims: Vec<Vec<i64>>,
    pub lift_constants: bool,
    /// The C functions that custom calls may name.
    pub externs: Vec<String>,
}

impl Arguments {
    /// Runs before the `normalize` stage.
    pub(crate) fn apply(&self, module: Op) -> Result<()> {
        if !self.externs.is_empty() {
            module.set_attr(ALLOWED_EXTERNS, Attr::array(&self.externs.iter().map(Attr::string).collect::<Vec<_>>()));
        }
        if self.shapes.is_empty() && self.bindings.is_empty() && self.input_dims.is_empty() {
            return Ok(());
        }
        arguments::flatten(module)?;
        for (index, dims) in &self.shapes {
            arguments::fix_shape(module, *index, dims)?;
        }
        let mut bindings: Vec<_> = self.bindings.iter().collect();
        bindings.sort_by_key(|(index, _)| std::cmp::Reverse(*index));
        ensure!(bindings.windows(2).all(|pair| pair[0].0 != pair[1].0), "--bind names one argument twice");
        for (index, array) in bindings {
            bind(module, *index, array)?;
        }
        for (index, dims) in self.input_dims.iter().enumerate() {
            let Ok(argument) = arguments::argument(module, index) else { break };
            if argument.ty().is_tensor() && !argument.ty().shape().is_some_and(|shape| shape.is_static()) {
                arguments::fix_shape(module, index, dims)?;
            }
        }
        Ok(())
    }

    /// Runs after the `normalize` stage, and gives the weights that became arguments.
    pub(crate) fn lift(&self, module: Op) -> Result<Vec<Arc<Array>>> {
        let weights = if self.lift_constants { arguments::lift_constants(module)? } else { Vec::new() };
        weights.into_iter().map(|weight| Ok(Arc::new(Array::from_bytes(&weight.shape(), &weight.bytes())?))).collect()
    }
}

fn bind(module: Op, index: usize, array: &Array) -> hloc_dialects::Result<()> {
    let ty = arguments::argument(module, index)?.ty();
    let Some(element) = ty.element_type().as_element().filter(|&element| array.dtype.holds(element)) else {
        refuse!(
            hloc_normalize::rewrite::entry(module)?,
            "argument {index} is {ty}, but the array bound to it is {array}"
        )
    };
    arguments::fix_shape(module, index, &array.dims)?;
    arguments::bind(module, index, Literal::from_bytes(&Shape::new(&array.dims, element), &array.data))
}

/// Gives a program that uses `stablehlo.rng` its last input.
pub(crate) fn add_seed(module: Op, entry: &mut EntryPoint) -> Result<()> {
    entry.is_seeded = hloc_normalize::add_seed(module)?.is_some_and(|seed| seed.index() == entry.inputs.len());
    if entry.is_seeded {
        entry.inputs.push(Slot { name: Some("seed".into()), element: Element::U64, dims: Vec::new() });
    }
    Ok(())
}

/// Compiled objects have nowhere to report a failed check.
pub(crate) fn drop_checks(module: Op) {
    let checks: Vec<Op> = module.walk().into_iter().filter(|&op| hloc_normalize::is_check(op)).collect();
    if !checks.is_empty() {
        tracing::warn!("the module's check ops are left out; only `hloc run` evaluates them");
    }
    checks.into_iter().for_each(Op::erase);
}

/// Records what the `legalize` stage added or left for the caller: the verdict of the checks, and the externs.
pub(crate) fn describe_legalized(module: Op, entry: &mut EntryPoint) {
    entry.checks = hloc_normalize::Checks::of(module);
    if !entry.checks.is_empty() {
        let length = hloc_normalize::CheckRecord::default().len() as i64;
        entry.outputs.push(Slot { name: Some("checks".into()), element: Element::I64, dims: vec![length] });
    }
    let calls = module.walk().into_iter().filter(|op| op.name() == "stablehlo.custom_call");
    for call in calls {
        let slots = |values: Vec<hloc_dialects::ir::Value>| {
            values.into_iter().map(|value| Slot { name: None, element: value.element(), dims: value.dims() }).collect()
        };
        let name = call.str_attr("call_target_name").unwrap_or_default().to_owned();
        let called = crate::interface::Extern { name, inputs: slots(call.operands()), outputs: slots(call.results()) };
        if !entry.externs.contains(&called) {
            entry.externs.push(called);
        }
    }
}

impl EntryPoint {
    /// Removes the verdict of the checks from the results of a run, and fails if one of them did.
    pub fn take_verdict(&self, results: &mut Vec<Array>) -> Result<()> {
        let Some(verdict) = results.pop_if(|_| !self.checks.is_empty()) else { return Ok(()) };
        let (words, _) = verdict.data.as_chunks();
        Ok(self.checks.verdict(std::array::from_fn(|index| i64::from_le_bytes(words[index])))?)
    }
}
