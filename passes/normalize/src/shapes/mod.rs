//! Makes every shape static, starting from the types of the public functions' arguments.
//!
//! One walk in program order gives each op the result types that its operands imply, folds the small tensors that
//! shapes are computed from, and replaces `dynamic_*` ops and those of the upstream dialects by static StableHLO.
//! A called function is copied for each set of argument types and constants. A module with nothing dynamic in it is
//! left as it is.
//!
//! ```text
//! %n = get_dimension_size %x, dim = 0
//! %y = dynamic_iota (reshape %n) : tensor<?xi32>    =>    %y = iota : tensor<8xi32>
//! ```

pub mod dynamic_ops;
mod infer;

use hloc_common::dead::prune;
use hloc_common::fold::fold;
use hloc_common::inline::{self, Functions};
use hloc_common::rewrite::Replacement;
use hloc_dialects::ir::{Attr, Block, DYNAMIC, Literal, Mapping, Op, Type, Value};
use hloc_dialects::ops::gradient::{Derivative, DerivativeOp, JVP_RULE, VJP_RULE, is_differentiable};
use hloc_dialects::ops::{Builder, Kind, types_of};
use hloc_dialects::{Error, Result, limits, op, refuse, verify};
use hloc_expand::shorthands;
use rustc_hash::{FxHashMap, FxHashSet};

use super::upstream;

/// The longest chain of calls through which shapes are followed.
const MAX_CALL_DEPTH: usize = 200;

/// Room for the paddings of a tensor of any sensible rank.
const MOST_FOLDED: i64 = 64;

fn small_integers(value: Value) -> Option<Literal> {
    value.literal().filter(|literal| literal.count() as i64 <= MOST_FOLDED && !literal.element().real().is_float())
}

/// Evaluates the ops that frontends compute shapes with.
fn folded(op: Op) -> Option<Literal> {
    let is_small = |value: Value| value.ty().shape().is_some_and(|shape| shape.count() <= MOST_FOLDED);
    let suits = op.result_count() == 1 && op.is_pure() && op.operands().into_iter().chain(op.results()).all(is_small);
    (suits && op.name() != op::CONSTANT).then(|| fold(op, &op.kind(), &op.result(0).shape(), MOST_FOLDED))?
}

fn is_static(ty: Type) -> bool {
    !ty.is_tensor() || ty.dims().is_some_and(|dims| !dims.contains(&DYNAMIC))
}

/// JAX marks the arguments that hold a size or the number of the platform, which decide shapes and branches.
fn takes_global_constants(op: Op) -> bool {
    op.attr("arg_attrs")
        .and_then(Attr::as_array)
        .into_iter()
        .flatten()
        .any(|at| at.get("jax.global_constant").is_some())
}

fn needs_work(op: Op) -> bool {
    upstream::is_upstream(op)
        || takes_global_constants(op)
        || dynamic_ops::is_dynamic(op)
        || op.defined_values().into_iter().any(|value| !is_static(value.ty()) || upstream::is_scalar(value.ty()))
}

pub fn fix_shapes(module: Op) -> Result<()> {
    let functions = inline::functions_by_name(module);
    let unfinished: FxHashSet<Op> =
        functions.values().copied().filter(|f| f.walk().into_iter().any(needs_work)).collect();
    if unfinished.is_empty() {
        return Ok(());
    }
    let roots: Vec<Op> = module.functions().into_iter().filter(|function| !function.blocks().is_empty()).collect();
    roots.iter().copied().for_each(upstream::make_scalars_tensors);
    let mut refiner = Refiner { functions, unfinished, copies: FxHashMap::default(), depth: 0 };
    for &function in roots.iter().filter(|function| function.is_public() || function.symbol_name() == "main") {
        hloc_dialects::read::check_growth(function)?;
        let mut arguments = function.body().arguments().into_iter();
        if let Some(open) = arguments.find(|argument| !is_static(argument.ty())) {
            return Err(unbounded(function, open));
        }
        refiner.function(function)?;
        refiner.custom_rules(function)?;
    }
    inline::remove_dead_functions(module)?;
    // What is still reached is called with its own types.
    for function in module.functions() {
        if refiner.unfinished.contains(&function) && function.signature().0.into_iter().all(is_static) {
            hloc_dialects::read::check_growth(function)?;
            refiner.function(function)?;
        }
    }
    inline::remove_dead_functions(module)?;
    match module.functions().into_iter().find(|function| refiner.unfinished.contains(function)) {
        Some(open) => refuse!(open, "the shapes of the arguments of @{} are not known", open.symbol_name()),
        None => Ok(()),
    }
}

/// The error for an argument with a `?` that no flag has bounded.
pub fn unbounded(function: Op, argument: Value) -> Error {
    let (index, ty) = (argument.index(), argument.ty());
    let spelled = |open: &str| {
        let size = |size: i64| if size == DYNAMIC { open.to_owned() } else { size.to_string() };
        ty.dims().unwrap_or(vec![DYNAMIC; 2]).into_iter().map(size).collect::<Vec<_>>().join("x")
    };
    let message = format!("argument {index} has the symbolic shape {ty}; fix it with --shape {index}={}", spelled("8"));
    Error::at(function.loc(), message)
        .note(format!("or take any size in a range, with --shape {index}={} or --max-size 512", spelled("1..512")))
}

/// Refines one op of fixed operands, and gives what replaces it.
pub fn refine_alone(op: Op, functions: &Functions) -> Replacement {
    let functions = if op.regions().is_empty() { Functions::default() } else { functions.clone() };
    Refiner { functions, unfinished: FxHashSet::default(), copies: FxHashMap::default(), depth: 0 }
        .replacement(&Builder::before(op), op)
}

/// A function, and the types and known values of the arguments it is called with.
type Specialization = (Op, Vec<Type>, Vec<Option<Literal>>);

struct Refiner {
    functions: Functions,
    unfinished: FxHashSet<Op>,
    copies: FxHashMap<Specialization, Op>,
    depth: usize,
}

impl Refiner {
    fn function(&mut self, function: Op) -> Result<()> {
        self.unfinished.remove(&function);
        self.block(function.body())?;
        prune(function.body());
        function.update_signature();
        Ok(())
    }

    /// What replaces an op is visited in its turn.
    fn block(&mut self, block: Block) -> Result<()> {
        let mut done: Option<Op> = None;
        while let Some(op) = done.map_or_else(|| block.first_op(), Op::next) {
            match self.replacement(&Builder::before(op), op)? {
                Some(values) => {
                    op.results()
                        .into_iter()
                        .zip(&values)
                        .try_for_each(|(old, new)| check_fits(op, old.ty(), new.ty()))?;
                    op.replace_with(&values);
                }
                None => done = Some(op),
            }
        }
        Ok(())
    }

    fn replacement(&mut self, b: &Builder, op: Op) -> Replacement {
        if op.name() == op::FUNCTION_RETURN || op.name() == op::RETURN {
            return Ok(None);
        }
        if upstream::is_upstream(op) {
            return upstream::lower(b, op).map(Some);
        }
        if let Some(function) = inline::callee(op, &self.functions)? {
            return self.call(op, function).map(|()| None);
        }
        if DerivativeOp::from_name(op.name()).is_some() {
            return self.derivative(op).map(|()| None);
        }
        // The other branches need not make sense for these shapes, or on a CPU.
        if let Some(branch) = op.taken_branch() {
            return Ok(Some(b.inline(branch, &[])));
        }
        if matches!(op.kind(), Kind::While | Kind::If | Kind::Case) {
            return self.control_flow(op).map(|()| None);
        }
        if op.name() == op::SCAN {
            verify::op_alone(op)?;
            infer::scan_arguments(op);
        }
        op.blocks().into_iter().try_for_each(|block| self.block(block))?;
        verify::op_alone(op)?;
        if let Some(values) = dynamic_ops::lower(b, op)? {
            return Ok(Some(values));
        }
        if let Some(values) = shorthands::expand(b, op)? {
            return Ok(Some(values));
        }
        if !op.result_types().into_iter().all(is_static) {
            let Some(dims) = infer::result_dims(op) else {
                refuse!(
                    op,
                    "the shape of the result of {} is known only at run time, which is not supported",
                    op.name()
                )
            };
            for (result, dims) in op.results().into_iter().zip(dims) {
                retype(op, result, Type::tensor(&dims, result.ty().element_type(), None))?;
            }
            verify::op_alone(op)?;
        }
        for shape in op.result_types().into_iter().filter_map(Type::shape) {
            limits::check_shape(&shape.dims, shape.element.bytes() as u64)
                .map_err(|problem| Error::at(op.loc(), problem))?;
        }
        if op.kind() == Kind::Convert && op.operand(0).ty() == op.result(0).ty() {
            return Ok(Some(op.operands()));
        }
        Ok(folded(op).map(|literal| vec![b.constant(literal)]))
    }

    fn call(&mut self, call: Op, function: Op) -> Result<()> {
        let known: Vec<Option<Literal>> = call.operands().into_iter().map(small_integers).collect();
        let (inputs, results) = function.signature();
        let types = types_of(&call.operands());
        let is_fixed = inputs == types && results.into_iter().all(is_static);
        let computes_on_constants = !known.is_empty() && known.iter().all(Option::is_some);
        if is_fixed && !computes_on_constants && !self.unfinished.contains(&function) {
            return Ok(());
        }
        let copy = self.copy_for(call, (function, types, known))?;
        call.set_attr(inline::callee_attribute(call).unwrap_or("callee"), Attr::symbol(copy.symbol_name()));
        for (result, returned) in call.results().into_iter().zip(copy.body().returned()) {
            retype(call, result, returned.ty())?;
            if let Some(literal) = small_integers(returned) {
                result.replace_uses_with(Builder::before(call).constant(literal));
            }
        }
        Ok(())
    }

    fn derivative(&mut self, op: Op) -> Result<()> {
        let derivative = Derivative::of(op, |name| self.functions.get(name).copied())?;
        if !self.unfinished.contains(&derivative.callee) && op.result_types().into_iter().all(is_static) {
            return Ok(());
        }
        let types = types_of(&op.operands()[..derivative.callee.signature().0.len()]);
        let known = vec![None; types.len()];
        let callee = self.copy_for(op, (derivative.callee, types, known))?;
        op.set_attr("callee", Attr::symbol(callee.symbol_name()));
        for (result, ty) in op.results().into_iter().zip(Derivative { callee, ..derivative }.result_types()) {
            retype(op, result, Type::tensor(&ty.dims().unwrap_or_default(), result.ty().element_type(), None))?;
        }
        Derivative::of(op, |name| self.functions.get(name).copied()).map(drop)
    }

    fn copy_for(&mut self, call: Op, key: Specialization) -> Result<Op> {
        if let Some(&copy) = self.copies.get(&key) {
            return Ok(copy);
        }
        let copy = self.specialize(call, &key)?;
        self.copies.insert(key, copy);
        // Only now, because a rule may call the function that it belongs to.
        self.custom_rules(copy).map(|()| copy)
    }

    /// Gives a finished function's rules the shapes that it has.
    fn custom_rules(&mut self, function: Op) -> Result<()> {
        let (inputs, results) = function.signature();
        for (attribute, seeds) in [(JVP_RULE, &inputs), (VJP_RULE, &results)] {
            let rule = function.attr(attribute).and_then(|name| self.functions.get(name.as_symbol()?).copied());
            let Some(rule) = rule.filter(|rule| self.unfinished.contains(rule)) else { continue };
            let seeds = seeds.iter().filter(|&&ty| is_differentiable(ty));
            let types: Vec<Type> = inputs.iter().chain(seeds).copied().collect();
            let known = vec![None; types.len()];
            function.set_attr(attribute, Attr::symbol(self.copy_for(function, (rule, types, known))?.symbol_name()));
        }
        Ok(())
    }

    fn specialize(&mut self, call: Op, (function, types, known): &Specialization) -> Result<Op> {
        if self.depth == MAX_CALL_DEPTH {
            refuse!(call, "symbolic shapes pass through more than {MAX_CALL_DEPTH} nested calls");
        }
        let copy = Builder::before(*function).copy(*function, &mut Mapping::default());
        let mut names = (self.functions.len()..).map(|number| format!("{}_{number}", function.symbol_name()));
        let name = names.find(|name| !self.functions.contains_key(name.as_str())).unwrap_or_default();
        copy.set_attr("sym_name", Attr::string(&name));
        copy.set_attr("sym_visibility", Attr::string("private"));
        self.functions.insert(copy.symbol_name(), copy);
        let b = Builder::at_start(copy.body(), copy.loc());
        for ((argument, &ty), literal) in copy.body().arguments().into_iter().zip(types).zip(known) {
            retype(call, argument, ty)?;
            literal.iter().for_each(|&literal| argument.replace_uses_with(b.constant(literal)));
        }
        self.depth += 1;
        self.function(copy)?;
        self.depth -= 1;
        Ok(copy)
    }

    fn control_flow(&mut self, op: Op) -> Result<()> {
        let blocks = op.blocks();
        let is_loop = op.kind() == Kind::While;
        if is_loop {
            for (index, init) in op.operands().into_iter().enumerate() {
                let is_invariant = blocks[1].terminator().operand(index) == blocks[1].argument(index);
                for carry in [blocks[0].argument(index), blocks[1].argument(index), op.result(index)] {
                    retype(op, carry, init.ty())?;
                    if is_invariant && small_integers(init).is_some() {
                        carry.replace_uses_with(init);
                    }
                }
            }
        }
        blocks.iter().try_for_each(|&block| self.block(block))?;
        let expected = if is_loop { op.result_types() } else { types_of(&blocks[0].returned()) };
        for block in &blocks[1..] {
            if let Some((ty, other)) = expected.iter().zip(block.returned()).find(|(ty, value)| **ty != value.ty()) {
                refuse!(
                    op,
                    "a shape depends on the path taken at run time ({ty} or {}), which is not supported",
                    other.ty()
                );
            }
        }
        op.results().into_iter().zip(expected).try_for_each(|(result, ty)| retype(op, result, ty))
    }
}

fn retype(op: Op, value: Value, ty: Type) -> Result<()> {
    check_fits(op, value.ty(), ty).map(|()| value.set_type(ty))
}

/// The sizes that the program states must be those that were worked out.
fn check_fits(op: Op, declared: Type, found: Type) -> Result<()> {
    let (Some(stated), Some(dims)) = (declared.dims(), found.dims()) else { return Ok(()) };
    if stated.len() == dims.len() && stated.iter().zip(&dims).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC) {
        return Ok(());
    }
    Err(Error::at(
        op.loc(),
        format!("with these input shapes, {} has {found} where the program states {declared}", op.name()),
    ))
}
