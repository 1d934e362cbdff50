//! `emit-kernels`: writes one function for each distinct `hloc.kernel`, and replaces the op by a launch of it.
//!
//! ```mlir
//! %y = "hloc.launch"(%x) {callee = @exponential.1, workspace = 0, reusable = array<i64: 0, 0>}
//! ```
//!
//! A kernel's function takes a pointer for each operand and each result, then the workspace and the pool.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hloc_common::identity::{Identity, identity_as_function};
use hloc_dialects::ir::{Attr, Op, Type, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::contraction::Schedule;
use hloc_dialects::ops::{Builder, Kernel};
use hloc_dialects::{Error, Result, keys, op};
use rustc_hash::FxHashMap;

use crate::builder::{Code, Inlining, Pointer, Unit};
use crate::frame::Frame;

const LEAST_WIDE_POINTS: i64 = 4096;

type Emitter = fn(&Code, &Frame) -> Result<()>;

/// The emitter of each family of kernels.
const FAMILIES: &[(&str, Emitter)] = &[
    ("extern", crate::externs::emit),
    ("fft", crate::fourier::emit),
    ("linalg", crate::factorizations::emit),
    ("layout", crate::sizes::emit_layout),
    ("loop", crate::loops::emit),
    ("narrow", crate::narrow::emit),
    ("scan", crate::scan::emit),
    ("tiles", crate::loops::emit_tiles),
    ("stages", crate::stages::emit),
    ("sort", crate::sort::emit),
    ("dense", crate::dense::emit),
];

pub fn emit_kernels(module: Op) -> Result<()> {
    let unit = Unit::new(module);
    let narrowed = unit.narrowed();
    let mut emitted: FxHashMap<Identity, Vec<(&'static str, Attr)>> = FxHashMap::default();
    for op in module
        .walk()
        .into_iter()
        .filter(|op| op.name() == op::KERNEL && op.parent().is_some_and(|outer| outer.name() != op.name()))
    {
        let attrs = match emitted.entry(identity_as_function(op)) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(new) => {
                let is_wide = unit.target.narrowed().is_none() || fills_wide_vectors(Kernel(op), &unit.target);
                new.insert(emit(if is_wide { &unit } else { &narrowed }, Kernel(op))?)
            }
        };
        op.replace_with(&Builder::before(op).op(op::LAUNCH, &op.operands(), &op.result_types(), attrs, &[]).results());
    }
    Ok(())
}

/// Whether a kernel has enough work, in long enough runs, for vectors of more than 256 bits.
fn fills_wide_vectors(kernel: Kernel, target: &MachineModel) -> bool {
    let largest = kernel.0.results().into_iter().chain(kernel.0.operands()).map(|x| x.shape().count()).max();
    match (kernel.family(), kernel.0.ints_attr("domain")) {
        ("narrow", _) => true,
        ("dense", _) => kernel
            .ops()
            .pop()
            .and_then(|op| Some((Schedule::of(op)?, op)))
            .map_or(largest >= Some(LEAST_WIDE_POINTS), |(schedule, op)| {
                schedule.lanes * op.body().argument(0).element().bytes() > 32
            }),
        ("loop", Some(domain)) => {
            domain.iter().product::<i64>() >= LEAST_WIDE_POINTS
                && domain.iter().any(|&extent| extent >= 16)
                && !crate::loops::mostly_splits_lines(kernel.0, target)
        }
        _ => largest >= Some(LEAST_WIDE_POINTS),
    }
}

/// Defines the kernel's function, and gives the attributes of a launch of it.
fn emit(unit: &Rc<Unit>, kernel: Kernel) -> Result<Vec<(&'static str, Attr)>> {
    let (op, family) = (kernel.0, kernel.family());
    let (_, emitter) = FAMILIES
        .iter()
        .find(|(name, _)| *name == family)
        .ok_or_else(|| Error::at(op.loc(), format!("no kernel family is named '{family}'")))?;
    let name = unit.fresh_name(&describe(kernel));
    let buffers = [op.operands(), op.results()].concat();
    let mut outcome = None;
    let function =
        unit.define(&name, &vec![Type::pointer(); buffers.len() + 2], Inlining::Never, op.loc(), |b, arguments| {
            let pointer = |(buffer, &address): (&Value, &Value)| Pointer { address, element: buffer.element() };
            let mut operands: Vec<Pointer> = buffers.iter().zip(arguments).map(pointer).collect();
            let frame = Frame {
                kernel,
                results: operands.split_off(op.operand_count()),
                operands,
                workspace: arguments[buffers.len()],
                pool: arguments[buffers.len() + 1],
                workspace_bytes: Cell::new(0),
                ties: RefCell::default(),
                reusable: RefCell::default(),
                inlining: Cell::new(Inlining::Never),
            };
            outcome = Some(emitter(b, &frame).map(|()| frame));
            None
        });
    let frame = outcome.expect("the body has run")?;
    let mut attrs =
        vec![("callee", Attr::symbol(&name)), (keys::WORKSPACE.name, Attr::int(frame.workspace_bytes.get()))];
    for (name, pairs) in [(keys::TIED.name, frame.ties.take()), (keys::REUSABLE.name, frame.reusable.take())] {
        attrs.extend((!pairs.is_empty()).then(|| (name, Attr::ints(&pairs))));
    }
    if frame.inlining.get() == Inlining::Always {
        function.remove_attr("no_inline");
        function.set_attr("always_inline", Attr::unit());
        attrs.push(("inlined", Attr::unit()));
    }
    Ok(attrs)
}

/// A name for profilers and debuggers: the kernel's most telling ops and its first result's dimensions.
fn describe(kernel: Kernel) -> String {
    let plumbing = ["constant", "broadcast_in_dim", "reshape", "convert", "slice", "iota"];
    let mut words: Vec<&str> = Vec::new();
    for op in
        kernel.ops().into_iter().flat_map(|op| if op.name() == op::KERNEL { Kernel(op).ops() } else { vec![op] }).rev()
    {
        let word = op.name().rsplit('.').next().unwrap_or_default();
        if !plumbing.contains(&word) && !words.contains(&word) {
            words.push(word);
        }
    }
    words.truncate(3);
    words.reverse();
    let dims: Vec<String> =
        kernel.0.results().first().map_or(Vec::new(), |result| result.dims()).iter().map(i64::to_string).collect();
    let dims = dims.join("x");
    [kernel.family()].into_iter().chain(words).chain((!dims.is_empty()).then_some(&*dims)).collect::<Vec<_>>().join("_")
}
