//! `emit-kernels`: writes one function for each distinct `hloc.kernel`, and replaces the op by a launch of it.
//!
//! ```mlir
//! %y = "hloc.launch"(%x) {callee = @exponential.1, workspace = 0, reusable = array<i64: 0, 0>}
//! ```
//!
//! A kernel's function takes a pointer for each operand and each result, then the workspace and the pool.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hloc_dialects::ir::{Attr, Element, Op, Type, Value};
use hloc_dialects::ops::{Builder, Kernel};
use hloc_dialects::{Error, Result};
use rustc_hash::FxHashMap;

use crate::code::{Code, Inlining, Pointer, Unit};

type Emitter = fn(&Code, &Frame) -> Result<()>;

/// The emitter of each family of kernels.
const FAMILIES: &[(&str, Emitter)] = &[
    ("extern", crate::externs::emit),
    ("fft", crate::fourier::emit),
    ("linalg", crate::linalg::emit),
    ("loop", crate::loops::emit),
    ("scan", crate::scan::emit),
    ("tiles", crate::loops::emit_tiles),
    ("sort", crate::sort::emit),
    ("dense", crate::dense::emit),
];

/// What an emitter works with. Buffers are dense and row-major, and do not overlap unless the emitter says they may.
pub struct Frame {
    pub kernel: Kernel,
    pub operands: Vec<Pointer>,
    pub results: Vec<Pointer>,
    /// For [`Code::parallel`].
    pub pool: Value,
    workspace: Value,
    workspace_bytes: Cell<i64>,
    ties: RefCell<Vec<i64>>,
    reusable: RefCell<Vec<i64>>,
    inlining: Cell<Inlining>,
}

impl Frame {
    /// The buffer of one of the kernel's block arguments.
    pub fn operand(&self, value: Value) -> Option<Pointer> {
        value.defining_op().is_none().then(|| self.operands[value.index()])
    }

    /// The buffer of a value that the kernel returns.
    pub fn result(&self, value: Value) -> Option<Pointer> {
        self.kernel.0.body().returned().iter().position(|&returned| returned == value).map(|at| self.results[at])
    }

    /// The elements of a block argument, or of a constant inside the kernel.
    pub fn input(&self, b: &Code, value: Value) -> Pointer {
        self.operand(value).unwrap_or_else(|| {
            let literal = value.literal().expect("an argument or a constant");
            if !literal.is_splat() || literal.count() <= 64 {
                return b.table(literal);
            }
            let filled = self.workspace(b, literal.element(), literal.count() as i64);
            b.repeat(literal.count(), |b, i| b.store(filled, i, b.bits(literal.bits(0), literal.element(), 1)));
            filled
        })
    }

    /// Uninitialised memory for the length of this kernel, aligned to 64 bytes.
    pub fn workspace(&self, b: &Code, element: Element, count: i64) -> Pointer {
        let start = self.workspace_bytes.get();
        self.workspace_bytes.set(start.saturating_add(count.saturating_mul(element.bytes())).saturating_add(63) & !63);
        Pointer { address: b.advance(self.workspace, start, Type::integer(8)), element }
    }

    /// Demands that the result start as the operand's contents. The kernel must then reach them only through the result.
    pub fn tie(&self, result: usize, operand: usize) {
        self.ties.borrow_mut().extend([result as i64, operand as i64]);
    }

    /// Says that the kernel is still right if the result is given the operand's buffer.
    pub fn may_reuse(&self, result: usize, operand: usize) {
        self.reusable.borrow_mut().extend([result as i64, operand as i64]);
    }

    /// Asks to be inlined into the caller, so that tiny buffers become registers.
    pub fn inline(&self) {
        self.inlining.set(Inlining::Always);
    }
}

pub fn emit_kernels(module: Op) -> Result<()> {
    let unit = Unit::new(module);
    let mut emitted: FxHashMap<Vec<usize>, Vec<(&'static str, Attr)>> = FxHashMap::default();
    for op in module
        .walk()
        .into_iter()
        .filter(|op| op.name() == "hloc.kernel" && op.parent().is_some_and(|outer| outer.name() != op.name()))
    {
        let attrs = match emitted.entry(fingerprint(op)) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(new) => new.insert(emit(&unit, Kernel(op))?),
        };
        op.replace_with(
            &Builder::before(op).op("hloc.launch", &op.operands(), &op.result_types(), attrs, &[]).results(),
        );
    }
    Ok(())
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
    let mut attrs = vec![("callee", Attr::symbol(&name)), ("hloc.workspace", Attr::int(frame.workspace_bytes.get()))];
    for (name, pairs) in [("hloc.tied", frame.ties.take()), ("hloc.reusable", frame.reusable.take())] {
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
    for op in kernel
        .ops()
        .into_iter()
        .flat_map(|op| if op.name() == "hloc.kernel" { Kernel(op).ops() } else { vec![op] })
        .rev()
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

/// Equal for kernels that need the same code. MLIR interns names, types and attributes, so addresses will do.
fn fingerprint(kernel: Op) -> Vec<usize> {
    let mut numbers: FxHashMap<Value, usize> = FxHashMap::default();
    let mut key = Vec::new();
    for op in kernel.walk() {
        let arguments: Vec<Value> = op.blocks().into_iter().flat_map(|block| block.arguments()).collect();
        let attrs = op.attrs();
        key.extend([op.name().as_ptr() as usize, op.operand_count(), op.result_count(), arguments.len(), attrs.len()]);
        key.extend(attrs.into_iter().flat_map(|(name, value)| [name.as_ptr() as usize, value.raw().ptr as usize]));
        if op != kernel {
            key.extend(op.operands().iter().map(|operand| numbers[operand]));
        }
        for value in op.results().into_iter().chain(arguments) {
            key.push(value.ty().raw().ptr as usize);
            numbers.insert(value, numbers.len());
        }
    }
    key
}
