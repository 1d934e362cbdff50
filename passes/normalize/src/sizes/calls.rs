//! Calls and derivatives. Plain calls are inlined; a function that derivatives must still see is copied for its sizes.

use hloc_common::inline;
use hloc_dialects::ir::{Attr, Mapping, Op, Type, Use, Value};
use hloc_dialects::ops::gradient::{Derivative, DerivativeOp, JVP_RULE, VJP_RULE};
use hloc_dialects::ops::{Builder, types_of};
use hloc_dialects::{Result, op, refuse};

use super::Bounder;
use super::control::Carried;
use super::formula::Size;
use super::site::{Array, Site};

/// A function, and for each argument its type, its sizes and, if it is a size itself, its value.
pub type Specialization = (Op, Vec<(Type, Vec<Size>, Option<Size>)>);

#[derive(Clone)]
pub struct Copy {
    function: Op,
    results: Vec<Array>,
    carried: Vec<Carried>,
}

impl Bounder {
    pub fn should_inline(&self, call: Op, callee: Op) -> bool {
        let has_rules = [JVP_RULE, VJP_RULE].iter().any(|rule| callee.attr(rule).is_some());
        let is_fixed = |ty: &Type| ty.shape().is_some_and(|shape| shape.is_static());
        let (inputs, results) = callee.signature();
        // A function on floats of fixed shapes may be one that derivatives recognise.
        let is_formula = inputs.iter().chain(&results).all(is_fixed)
            && call.operands().into_iter().all(|x| x.is_inexact() && !self.is_sized(x))
            && callee.walk().into_iter().all(|op| op.result_types().iter().all(is_fixed));
        !has_rules && !is_formula
    }

    pub fn is_seed(&self, at: Use) -> bool {
        let callee =
            at.op.attr("callee").and_then(Attr::as_symbol).and_then(|name| self.functions.borrow().get(name).copied());
        DerivativeOp::from_name(at.op.name()).is_some()
            && callee.is_some_and(|callee| at.index >= callee.signature().0.len())
    }
}

impl Site<'_> {
    fn copy_for(&self, function: Op, arguments: &[Array]) -> Result<Copy> {
        let all = self.all;
        if arguments.iter().flat_map(|x| &x.sizes).any(|size| self.atoms.is_from_data(size)) {
            refuse!(
                self.op,
                "a size that depends on data cannot be passed to @{}; compute it inside",
                function.symbol_name()
            );
        }
        let number = |x: Value| {
            let is_scalar = x.rank() == 0 && x.element().is_signed();
            is_scalar.then(|| all.numbers(x).remove(0)).filter(|size| !self.atoms.is_from_data(size))
        };
        let key = (function, arguments.iter().map(|x| (x.value.ty(), x.sizes.clone(), number(x.value))).collect());
        if let Some(copy) = all.copies.borrow().get(&key) {
            return Ok(copy.clone());
        }
        let copy = Builder::before(function).copy(function, &mut Mapping::default());
        copy.set_attr("sym_name", Attr::string(&function.root().fresh_symbol(function.symbol_name())));
        copy.set_attr("sym_visibility", Attr::string("private"));
        all.functions.borrow_mut().insert(copy.symbol_name(), copy);
        for (own, given) in copy.body().arguments().into_iter().zip(arguments) {
            all.declare(own, given);
            if let Some(size) = number(given.value) {
                all.known.borrow_mut().insert(own, vec![size.clone()]);
                let b = Builder::at_start(copy.body(), copy.loc());
                own.replace_uses_with(b.convert(all.value(&b, &size), own.element()));
            }
        }
        all.block(copy.body())?;
        let (results, carried) = all.return_sizes(copy)?;
        let made = Copy { function: copy, results, carried };
        all.copies.borrow_mut().insert(key, made.clone());
        // Only now, because a rule may call the function that it belongs to.
        for (attribute, seeds) in [(JVP_RULE, arguments), (VJP_RULE, &made.results)] {
            let rule = copy.attr(attribute).and_then(|name| all.functions.borrow().get(name.as_symbol()?).copied());
            let Some(rule) = rule else { continue };
            let seeds = seeds.iter().filter(|x| x.value.is_inexact());
            let rule = self.copy_for(rule, &arguments.iter().chain(seeds).cloned().collect::<Vec<_>>())?;
            copy.set_attr(attribute, Attr::symbol(rule.function.symbol_name()));
        }
        Ok(made)
    }

    fn arguments(&self, count: usize) -> Vec<Array> {
        self.op.operands()[..count].iter().map(|&x| self.all.array(x)).map(|x| self.fitted(x.value, &x.sizes)).collect()
    }

    /// The arrays of a copy, as the results of a call of it.
    fn returned(&self, copy: &Copy, results: &[Value]) -> Vec<Array> {
        let arrays = copy.results.iter().zip(results).map(|(like, &result)| like.with(result)).collect();
        self.resized_by(arrays, &copy.carried, &results[copy.results.len()..])
    }

    pub fn call(&self) -> Result<Vec<Array>> {
        let callee = inline::callee(self.op, &self.all.functions.borrow())?.expect("a call has a callee");
        let arguments = self.arguments(self.op.operand_count());
        let copy = self.copy_for(callee, &arguments)?;
        if self.op.name() == op::COMPOSITE && !copy.carried.is_empty() {
            return Err(self.unsupported("the sizes of its results"));
        }
        let operands: Vec<Value> = arguments.iter().map(|x| x.value).collect();
        let call = self.b.recreate(self.op, &operands, &types_of(&copy.function.body().returned()));
        call.set_attr(inline::callee_attribute(call).unwrap_or("callee"), Attr::symbol(copy.function.symbol_name()));
        Ok(self.returned(&copy, &call.results()))
    }

    pub fn derivative(&self) -> Result<Vec<Array>> {
        let stated = Derivative::of(self.op, |name| self.all.functions.borrow().get(name).copied())?;
        let arguments = self.arguments(stated.callee.signature().0.len());
        let copy = self.copy_for(stated.callee, &arguments)?;
        let chosen =
            |arrays: &[Array], positions: &[usize]| positions.iter().map(|&at| arrays[at].clone()).collect::<Vec<_>>();
        let seeded = if stated.op == DerivativeOp::Jvp {
            chosen(&arguments, &stated.arguments)
        } else {
            chosen(&copy.results, &stated.results)
        };
        let (mut operands, mut seed_sizes): (Vec<Value>, _) = (arguments.iter().map(|x| x.value).collect(), Vec::new());
        for (&seed, like) in self.op.operands()[arguments.len()..].iter().zip(&seeded) {
            self.all.open_seed(seed, &like.sizes)?;
            operands.push(self.room(seed, &like.value.dims()));
            seed_sizes.push(self.all.array(seed).sizes);
        }
        let op = if stated.op == DerivativeOp::Grad { DerivativeOp::ValueAndGrad } else { stated.op };
        let mut results = Derivative { op, callee: copy.function, ..stated.clone() }.build(&self.b, &operands);
        let derivatives = results.split_off(copy.results.len() + copy.carried.len());
        let values = self.returned(&copy, &results);
        let (of, by) = (chosen(&values, &stated.results), chosen(&arguments, &stated.arguments));
        for (sizes, like) in seed_sizes.iter().zip(if op == DerivativeOp::Jvp { &by } else { &of }) {
            sizes.iter().zip(&like.sizes).try_for_each(|(seed, own)| self.agree(seed, own).map(drop))?;
        }
        let sizes: Vec<Vec<Size>> = match op {
            DerivativeOp::Jvp => of.into_iter().map(|x| x.sizes).collect(),
            DerivativeOp::Vjp => by.into_iter().map(|x| x.sizes).collect(),
            _ => of.iter().flat_map(|y| by.iter().map(|x| [&y.sizes[..], &x.sizes].concat())).collect(),
        };
        let derivatives = derivatives.into_iter().zip(sizes).map(|(value, sizes)| Array { value, sizes });
        let all = values.into_iter().filter(|_| stated.op != DerivativeOp::Grad).chain(derivatives);
        Ok(all
            .zip(self.op.results())
            .map(|(x, declared)| x.with(self.b.convert(x.value, declared.element())))
            .collect())
    }
}
