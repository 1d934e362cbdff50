//! What the entry function takes: the requests that change it, and the arrays that are passed to it.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use hloc_common::names;
use hloc_dialects::ir::{Attr, Element, Literal, Op, Shape};
use hloc_dialects::keys::{self, Stored};
use hloc_dialects::op;

use crate::arrays::Array;
use crate::interface::{EntryPoint, Slot, printable};

/// Arguments are chosen by number or by name.
#[derive(Clone, Default)]
pub struct Arguments {
    pub shapes: Vec<(String, Vec<Size>)>,
    pub max_size: Option<i64>,
    pub bindings: Vec<Binding>,
    /// The keys and dimensions of the arrays that will be passed.
    given: Option<Vec<(String, Vec<i64>)>>,
    pub lift_constants: bool,
    /// The C functions that custom calls may name.
    pub externs: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Size {
    Fixed(i64),
    Range(i64, i64),
}

#[derive(Clone)]
pub struct Binding {
    pub argument: String,
    pub file: String,
    pub arrays: Arc<[Array]>,
}

impl Arguments {
    pub fn expect(&mut self, inputs: &[Array]) {
        self.given = Some(inputs.iter().map(|input| (input.key.clone(), input.dims.clone())).collect());
    }

    /// Writes the requests on the module, where passes read them.
    pub(crate) fn attach(&self, module: Op) {
        let sized = |name: &str, list: &[(String, Vec<i64>)]| -> Vec<Attr> {
            list.iter().map(|(text, dims)| Attr::dictionary(&[(name, text.store()), ("dims", dims.store())])).collect()
        };
        if !self.externs.is_empty() {
            module.set(keys::EXTERNS, self.externs.clone());
        }
        if !self.shapes.is_empty() {
            module.set(
                keys::SHAPES,
                self.shapes.iter().map(|(argument, sizes)| shape_request(argument, sizes)).collect(),
            );
        }
        self.max_size.into_iter().for_each(|most| module.set(keys::MAX_SIZE, most));
        if !self.bindings.is_empty() {
            module.set(keys::BINDINGS, self.bindings.iter().map(Binding::attr).collect());
        }
        self.given.iter().for_each(|given| module.set(keys::GIVEN, sized("key", given)));
        if self.lift_constants {
            module.set(keys::LIFTED, Vec::new());
        }
    }
}

fn shape_request(argument: &str, sizes: &[Size]) -> Attr {
    let ends = |size: &Size| match *size {
        Size::Fixed(size) => (size, size),
        Size::Range(low, high) => (low, high),
    };
    let (least, most): (Vec<i64>, Vec<i64>) = sizes.iter().map(ends).unzip();
    let least = sizes.iter().any(|size| matches!(size, Size::Range(..))).then(|| ("least", least.store()));
    Attr::dictionary(
        &[("argument", Attr::string(argument)), ("dims", most.store())].into_iter().chain(least).collect::<Vec<_>>(),
    )
}

impl Binding {
    fn attr(&self) -> Attr {
        let literal = |array: &Array| {
            Literal::from_bytes(&Shape::new(&array.dims, array.dtype.element().unwrap_or(Element::U8)), &array.data)
        };
        let mut fields = vec![
            ("argument", self.argument.store()),
            ("file", self.file.store()),
            ("keys", self.arrays.iter().map(|array| array.key.clone()).collect::<Vec<_>>().store()),
            ("values", self.arrays.iter().map(literal).collect::<Vec<_>>().store()),
        ];
        fields
            .extend(self.arrays.iter().any(|array| array.dtype.element().is_none()).then(|| ("opaque", Attr::unit())));
        Attr::dictionary(&fields)
    }
}

/// Gives a program that uses `stablehlo.rng` its last input.
pub(crate) fn add_seed(module: Op, entry: &mut EntryPoint) -> Result<()> {
    entry.is_seeded = hloc_legalize::random::add_seed(module)?.is_some_and(|seed| seed.index() == entry.inputs.len());
    if entry.is_seeded {
        entry.inputs.push(Slot { name: Some("seed".into()), element: Element::U64, dims: Vec::new(), sparse: None });
    }
    Ok(())
}

/// Compiled objects have nowhere to report a failed check.
pub(crate) fn drop_checks(module: Op) {
    let checks: Vec<Op> = module.walk().into_iter().filter(|&op| hloc_legalize::checks::is_check(op)).collect();
    if !checks.is_empty() {
        tracing::warn!("the module's check ops are left out; only `hloc run` evaluates them");
    }
    checks.into_iter().for_each(Op::erase);
}

/// Records what the `legalize` stage added or left for the caller: the verdict of the checks, and the externs.
pub(crate) fn describe_legalized(module: Op, entry: &mut EntryPoint) {
    entry.checks = hloc_legalize::checks::Checks::of(module);
    if !entry.checks.is_empty() {
        let length = hloc_legalize::checks::Record::default().len() as i64;
        entry.outputs.push(Slot {
            name: Some("checks".into()),
            element: Element::I64,
            dims: vec![length],
            sparse: None,
        });
    }
    let calls = module.walk().into_iter().filter(|op| op.name() == op::CUSTOM_CALL);
    for call in calls {
        let slots = |values: Vec<hloc_dialects::ir::Value>| {
            values
                .into_iter()
                .map(|value| Slot { name: None, element: value.element(), dims: value.dims(), sparse: None })
                .collect()
        };
        let name = call.str_attr("call_target_name").unwrap_or_default().to_owned();
        let called = crate::interface::Extern { name, inputs: slots(call.operands()), outputs: slots(call.results()) };
        if !entry.externs.contains(&called) {
            entry.externs.push(called);
        }
    }
}

impl EntryPoint {
    /// Puts arrays in the order of the inputs. Lifted weights and the seed may be left out.
    pub fn accept(&self, mut given: Vec<Array>) -> Result<Vec<Array>> {
        let (wanted, seeds) = (self.inputs.len(), usize::from(self.is_seeded));
        let mut slots: Vec<Option<Array>> = self.inputs.iter().map(|_| None).collect();
        if given.len() + seeds < wanted && given.len() + self.lifted.len() + seeds >= wanted {
            for (at, weight) in (self.first_lifted..).zip(&self.lifted) {
                slots[at] = Some(Array::from_bytes(&self.inputs[at].shape(), &weight.data)?);
            }
        }
        let open: Vec<usize> = (0..wanted).filter(|&at| slots[at].is_none()).collect();
        if self.is_seeded && given.len() + 1 == open.len() {
            given.push(Array::zeroed(&self.inputs[wanted - 1].shape())?);
        }
        let count = hloc_dialects::error::counted(wanted, "input");
        ensure!(open.len() == given.len(), "the function takes {count}, but --input gave {}", given.len());
        let names: Vec<Option<&str>> = self.inputs.iter().map(|slot| slot.name.as_deref()).collect();
        let keys: Vec<Option<&str>> = given.iter().map(|array| Some(&*array.key)).collect();
        for (at, array) in
            names::arrange(&names, &keys, &open).map_err(|problem| anyhow!(problem))?.into_iter().zip(given)
        {
            let slot = &self.inputs[at];
            if !self.takes(at, &array.dims) || !array.dtype.holds(slot.element) {
                let name = slot.name.as_ref().map(|name| format!(" ({})", printable(name))).unwrap_or_default();
                let key = if array.key.is_empty() || array.key.starts_with("arr_") {
                    String::new()
                } else {
                    format!(", `{}`,", printable(&array.key))
                };
                bail!(
                    "input {at}{name} must be {}, but the array given{key} is {array}",
                    crate::sizes::describe(slot, at, self.varying_inputs())
                );
            }
            slots[at] = Some(array);
        }
        self.with_sizes(
            slots
                .into_iter()
                .collect::<Option<_>>()
                .ok_or_else(|| anyhow!("the arrays given leave an input without one"))?,
        )
    }

    /// Removes the list of sizes and the verdict of the checks from the results of a run, and fails if one of them did.
    pub fn take_verdict(&self, results: &mut Vec<Array>) -> Result<()> {
        results.truncate(self.outputs.len());
        let Some(verdict) = results.pop_if(|_| !self.checks.is_empty()) else { return Ok(()) };
        let (words, _) = verdict.data.as_chunks();
        Ok(self.checks.verdict(std::array::from_fn(|index| i64::from_le_bytes(words[index])))?)
    }
}
