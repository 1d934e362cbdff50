//! `bound-sizes`: gives every tensor its largest shape, and carries its live sizes beside it.
//!
//! What lies beyond the live sizes may be anything, so it is masked wherever it could reach a live element:
//!
//! ```mlir
//! %sum = reduce %x : tensor<?xf32>    =>    %sum = reduce (select (iota < hloc.size), %x, 0) : tensor<512xf32>
//! ```
//!
//! The result is a program of static shapes that is right as it stands. `@main` returns the sizes of its results after
//! them. Later passes only leave out work that no live element needs.

mod calls;
mod control;
mod formula;
mod indexing;
mod numbers;
mod reductions;
mod rules;
mod shaping;
mod site;
mod upstream;

use std::cell::RefCell;

use formula::{Atom, Atoms, Size};
use hloc_common::inline::{self, Functions};
use hloc_common::ranges::Range;
use hloc_common::rewrite::entry;
use hloc_common::sizes::{Failure, Signature, Varying};
use hloc_dialects::ir::{Block, DYNAMIC, Op, Type, Value};
use hloc_dialects::ops::Builder;
use hloc_dialects::ops::gradient::DerivativeOp;
use hloc_dialects::{Error, Result, keys, op, refuse};
use numbers::{Steps, Writer};
use rustc_hash::FxHashMap;
use site::{Array, Site};

use crate::shapes::{self, dynamic_ops};

pub struct Bounder {
    atoms: Atoms,
    /// The live sizes of the tensors that have some that vary.
    live: RefCell<FxHashMap<Value, Vec<Size>>>,
    /// The elements of small tensors of integers.
    known: RefCell<FxHashMap<Value, Vec<Size>>>,
    /// What the sizes of the inputs must satisfy.
    checks: RefCell<Vec<(Size, Failure)>>,
    inputs: RefCell<Vec<Varying>>,
    /// Conversions that only give a tensor a second name, for other sizes.
    renamings: RefCell<Vec<Op>>,
    functions: RefCell<Functions>,
    copies: RefCell<FxHashMap<calls::Specialization, calls::Copy>>,
    max_size: Option<i64>,
    is_differentiated: bool,
    is_from_jax: bool,
}

/// The bound that `#stablehlo.bounds` states for each axis.
fn stated_bounds(ty: Type) -> Vec<Option<i64>> {
    let list = || {
        ty.encoding()?
            .as_opaque()?
            .1
            .split_once("bounds")?
            .1
            .split(['<', '>', '[', ']'])
            .find(|part| part.contains(char::is_numeric))
    };
    list().map_or(Vec::new(), |list| {
        list.split(',').map(|bound| bound.trim().parse().ok().filter(|&bound| bound >= 0)).collect()
    })
}

/// Whether the flags or the program ask for sizes at run time.
pub fn is_wanted(module: Op) -> bool {
    let Some(main) = module.function("main") else { return false };
    let is_bounded = |value: &Value| !stated_bounds(value.ty()).is_empty();
    let has_range =
        |argument: &Value| is_bounded(argument) || main.argument_attr(argument.index(), keys::RANGES.name).is_some();
    let takes_data = |op: &Op| {
        let is_sized =
            op.name() == op::SET_DIMENSION_SIZE || dynamic_ops::is_dynamic(*op) && op.results().iter().any(is_bounded);
        is_sized && op.operands().last().is_some_and(|size| size.literal().is_none() || op.operand_count() > 2)
    };
    module.has(keys::MAX_SIZE) || main.body().arguments().iter().any(has_range) || module.walk().iter().any(takes_data)
}

pub fn bound_sizes(module: Op) -> Result<()> {
    let main = entry(module)?;
    hloc_dialects::read::check_growth(main)?;
    let stated: Vec<Vec<i64>> = main.signature().1.into_iter().map(|ty| ty.dims().unwrap_or_default()).collect();
    module.functions().into_iter().filter(|f| !f.blocks().is_empty()).for_each(crate::upstream::make_scalars_tensors);
    let all = Bounder {
        atoms: Atoms::default(),
        live: RefCell::default(),
        known: RefCell::default(),
        checks: RefCell::default(),
        inputs: RefCell::default(),
        renamings: RefCell::default(),
        functions: inline::functions_by_name(module).into(),
        copies: RefCell::default(),
        max_size: module.take(keys::MAX_SIZE),
        is_differentiated: module.walk().iter().any(|op| DerivativeOp::from_name(op.name()).is_some()),
        is_from_jax: module.attr("jax.uses_shape_polymorphism").is_some(),
    };
    main.body().arguments().into_iter().try_for_each(|argument| all.open_argument(main, argument))?;
    all.block(main.body())?;
    all.close(main, &stated)?.attach(module);
    all.renamings.take().into_iter().filter(|op| !op.is_erased()).for_each(|op| op.replace_with(&op.operands()));
    inline::remove_dead_functions(module)?;
    hloc_common::dead::prune_module(module)
}

impl Bounder {
    fn array(&self, value: Value) -> Array {
        let live =
            self.live.borrow().get(&value).map(|sizes| sizes.iter().map(|size| self.atoms.canonical(size)).collect());
        Array { value, sizes: live.unwrap_or_else(|| value.dims().into_iter().map(Size::from).collect()) }
    }

    fn is_sized(&self, value: Value) -> bool {
        self.live.borrow().contains_key(&value)
    }

    /// Gives an argument or a result its sizes, and the room of `like`.
    fn declare(&self, value: Value, like: &Array) {
        value.set_type(Type::tensor(&like.value.dims(), value.ty().element_type(), None));
        self.record(&like.with(value));
    }

    fn record(&self, array: &Array) {
        if array.sizes.iter().any(Size::varies) {
            self.live.borrow_mut().insert(array.value, array.sizes.clone());
        }
    }

    /// The seeds of a derivative get their ranges from what they stand for, in [`open_seed`](Self::open_seed).
    fn open_argument(&self, main: Op, argument: Value) -> Result<()> {
        let (index, ty) = (argument.index(), argument.ty());
        let given = main.argument_attr(index, keys::RANGES.name).and_then(|ranges| ranges.as_ints());
        let Some(dims) = ty.dims() else {
            refuse!(main, "argument {index} is {ty}; give its rank with --shape {index}=DIMS")
        };
        let is_seed =
            given.is_none() && !argument.is_unused() && argument.uses().into_iter().all(|at| self.is_seed(at));
        let (bounds, first) = (stated_bounds(ty), self.inputs.borrow().len());
        for axis in (0..dims.len()).filter(|&axis| dims[axis] == DYNAMIC) {
            let stated = bounds.get(axis).copied().flatten();
            let range = given.as_ref().map(|ends| (ends[2 * axis], ends[2 * axis + 1]));
            let Some((low, high)) = range.or(stated.or(self.max_size).or(is_seed.then_some(0)).map(|high| (0, high)))
            else {
                return Err(shapes::unbounded(main, argument));
            };
            if let Some(bound) = stated.filter(|&bound| high > bound) {
                refuse!(main, "axis {axis} of argument {index} has the bound {bound}, so it cannot be {high}");
            }
            self.inputs.borrow_mut().push(Varying { array: index, axis, low, high, is_from_data: false });
        }
        if !is_seed && self.inputs.borrow().len() > first {
            self.size_argument(main, argument)?;
        }
        Ok(())
    }

    fn size_argument(&self, main: Op, argument: Value) -> Result<()> {
        let mut sizes: Vec<Size> = argument.dims().into_iter().map(Size::from).collect();
        for (number, input) in
            self.inputs.borrow().iter().enumerate().filter(|(_, input)| input.array == argument.index())
        {
            let range = Range { low: input.low.into(), high: input.high.into() };
            sizes[input.axis] =
                if input.low == input.high { input.low.into() } else { self.atoms.intern(Atom::Input(number), range) };
        }
        let site = Site::new(self, main);
        site.check_room(&sizes)?;
        argument.set_type(Type::tensor(&site.dims(&sizes), argument.ty().element_type(), None));
        self.record(&Array { value: argument, sizes });
        Ok(())
    }

    fn open_seed(&self, seed: Value, like: &[Size]) -> Result<()> {
        let Some(main) = seed.block().and_then(Block::parent_op).filter(|_| seed.dims().contains(&DYNAMIC)) else {
            return Ok(());
        };
        for input in self.inputs.borrow_mut().iter_mut().filter(|input| input.array == seed.index()) {
            let range = self.atoms.range(&like[input.axis]);
            (input.low, input.high) = (range.low.max(0) as i64, range.high as i64);
        }
        self.size_argument(main, seed)
    }

    fn block(&self, block: Block) -> Result<()> {
        let mut next = block.first_op();
        while let Some(op) = next.filter(|op| op.next().is_some()) {
            // What is built from an op of another dialect, or inlined for it, is visited in its turn.
            let anchor = Builder::before(op).index(0).defining_op();
            next = op.next();
            match self.lowered(op)? {
                Some(values) => {
                    op.replace_with(&values);
                    next = anchor.and_then(Op::next);
                }
                None if op.operands().iter().all(|&x| !x.dims().contains(&DYNAMIC))
                    || DerivativeOp::from_name(op.name()).is_some() =>
                {
                    self.bound(op)?
                }
                None => {
                    return Err(Error::at(op.loc(), format!("{} takes a tensor whose size has no bound", op.name())));
                }
            }
            anchor.into_iter().for_each(Op::erase);
        }
        Ok(())
    }

    fn lowered(&self, op: Op) -> Result<Option<Vec<Value>>> {
        let (b, site) = (Builder::before(op), Site::new(self, op));
        let callee = inline::callee(op, &self.functions.borrow())?;
        if let Some(callee) = callee.filter(|&callee| op.name() == op::CALL && self.should_inline(op, callee)) {
            return Ok(Some(b.inline(callee.body(), &op.operands())));
        }
        if let Some(branch) = op.taken_branch() {
            return Ok(Some(b.inline(branch, &[])));
        }
        if crate::upstream::is_upstream(op) {
            return site.upstream().map(Some);
        }
        let is_plain = !op.inputs().into_iter().any(|x| self.is_sized(x)) && !dynamic_ops::is_dynamic(op);
        if !is_plain || op.is_control() || callee.is_some() || op.dialect() == "gradient" {
            return site.shorthand();
        }
        shapes::refine_alone(op, &self.functions.borrow())
    }

    fn bound(&self, op: Op) -> Result<()> {
        let site = Site::new(self, op);
        let results = match op.name() {
            _ if op.is_control() => site.control()?,
            op::CALL | op::COMPOSITE => site.call()?,
            name if DerivativeOp::from_name(name).is_some() => site.derivative()?,
            _ if op.captures().into_iter().any(|x| self.is_sized(x)) => {
                return Err(site.unsupported("the shapes inside its region"));
            }
            _ if op.operands().into_iter().any(|x| self.is_sized(x))
                || dynamic_ops::is_dynamic(op)
                || op.name() == op::STOP =>
            {
                site.rule()?
            }
            _ => return Ok(()),
        };
        let named = |(declared, array): (Value, Array)| {
            let array = site.as_declared(declared.ty(), array)?;
            if !array.sizes.iter().any(Size::varies) && !self.is_sized(array.value) {
                return Ok(array.value);
            }
            let renamed = site.b.op(op::CONVERT, &[array.value], &[array.value.ty()], &[], &[]);
            self.renamings.borrow_mut().push(renamed);
            self.record(&array.with(renamed.result(0)));
            Ok(renamed.result(0))
        };
        op.replace_with(&op.results().into_iter().zip(results).map(named).collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    /// Makes `main` also return a size for each `?` that it `stated`.
    fn close(&self, main: Op, stated: &[Vec<i64>]) -> Result<Signature> {
        let (site, mut outputs, mut sizes) = (Site::new(self, main.body().terminator()), Vec::new(), Vec::new());
        let mut returned = Vec::new();
        for (array, result) in site.operands().into_iter().enumerate() {
            let result =
                site.as_declared(Type::tensor(&stated[array], result.value.ty().element_type(), None), result)?;
            for (axis, size) in result.sizes.iter().enumerate() {
                if size.varies() || stated[array].get(axis) == Some(&DYNAMIC) {
                    let (low, is_from_data) = (self.atoms.range(size).low.max(0) as i64, self.atoms.is_from_data(size));
                    outputs.push(Varying { array, axis, low, high: result.value.dims()[axis], is_from_data });
                    sizes.push(size.clone());
                }
            }
            returned.push(result.value);
        }
        let attrs = main.attr("res_attrs").and_then(|attrs| attrs.as_array());
        let arrays = returned.len();
        returned.extend(sizes.iter().map(|size| self.value(&site.b, size)));
        site.op.set_operands(&returned);
        if let Some(mut attrs) = attrs {
            attrs.resize(returned.len(), hloc_dialects::ir::Attr::dictionary(&[]));
            main.set_attr("res_attrs", hloc_dialects::ir::Attr::array(&attrs));
        }
        main.update_signature();

        let mut writer = Steps { atoms: &self.atoms, steps: Vec::new(), made: FxHashMap::default() };
        let mut seen = rustc_hash::FxHashSet::default();
        let checks = self.checks.take().into_iter().filter(|check| seen.insert(check.0.clone()));
        let checks = checks.map(|(holds, failure)| (writer.polynomial(&holds), failure)).collect();
        let room = |(output, size): (&Varying, &Size)| {
            if output.is_from_data { writer.constant(output.high) } else { writer.polynomial(size) }
        };
        let output_steps = outputs.iter().zip(&sizes).map(room).collect();
        Ok(Signature { inputs: self.inputs.take(), outputs, arrays, steps: writer.steps, checks, output_steps })
    }
}
