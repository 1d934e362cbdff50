//! Traces a factor of a contraction back to what is stored: one tensor of codes, and smaller sides such as scales.

use hloc_dialects::ir::{Element, Op, Region, Shape, Value};
use hloc_dialects::ops::contraction::Contraction;
use hloc_dialects::ops::{BinaryOp, Builder, Kind};
use rustc_hash::FxHashMap;

use crate::dense::view;

/// Enough for the bit arithmetic that decodes a small float, and a scale of the same kind.
const MOST_TERMS: usize = 96;
const MOST_SIDES: usize = 4;

/// A tensor, and the buffer of the nest whose strides address it.
#[derive(Clone, Copy)]
pub struct Place {
    pub value: Value,
    pub layout: usize,
}

impl Place {
    /// The same elements, in the tensor that these are a view of.
    pub fn behind_view(self, nest: &mut Contraction) -> Option<Self> {
        let (op, copy) = (self.value.defining_op()?, nest.offsets.len());
        let widened = nest.select(&(0..copy).chain([self.layout]).collect::<Vec<_>>());
        *nest = view::of_source(op)?.redirect(&widened, copy)?;
        Some(Self { value: op.operand(0), layout: copy })
    }

    pub fn behind_views(mut self, nest: &mut Contraction) -> Self {
        while let Some(source) = self.behind_view(nest) {
            self = source;
        }
        self
    }

    /// Whether it has an element of its own for each of `factor`'s.
    pub fn is_as_large_as(self, factor: usize, nest: &Contraction) -> bool {
        nest.all_axes().all(|axis| axis.size == 1 || axis.strides[factor] == 0 || axis.strides[self.layout] != 0)
    }
}

#[derive(Clone)]
enum Term {
    Codes(Place),
    Side(Place),
    Splat(Value),
    Apply(Op, Vec<usize>),
}

#[derive(Clone)]
pub struct Decoding {
    /// The contraction, with a further buffer for each view that was passed.
    pub nest: Contraction,
    factor: usize,
    terms: Vec<Term>,
    known: FxHashMap<(Value, usize), usize>,
    /// The factor is this term, times `scale` if there is one.
    weight: usize,
    scale: Option<usize>,
}

impl Decoding {
    fn new(nest: &Contraction, factor: usize) -> Self {
        Self { nest: nest.clone(), factor, terms: vec![], known: FxHashMap::default(), weight: 0, scale: None }
    }

    /// Codes that are the weights themselves.
    pub fn plain(nest: &Contraction, factor: usize, codes: Place) -> Self {
        Self { terms: vec![Term::Codes(codes)], ..Self::new(nest, factor) }
    }

    /// `None` unless all that is large about `value`, the operand `factor`, is one tensor of at most 16 bits.
    pub fn of(nest: &Contraction, factor: usize, value: Value) -> Option<Self> {
        let mut decoding = Self::new(nest, factor);
        decoding.weight = decoding.trace(Place { value, layout: factor });
        if let Term::Apply(op, operands) = &decoding.terms[decoding.weight]
            && op.kind() == Kind::Binary(BinaryOp::Mul)
            && value.element() == Element::F32
            && let Some(at) = operands.iter().position(|&term| !decoding.reads_codes(term))
        {
            (decoding.weight, decoding.scale) = (operands[1 - at], Some(operands[at]));
        }
        (decoding.has_narrow_codes() && decoding.sides().len() <= MOST_SIDES).then_some(decoding)
    }

    fn has_narrow_codes(&self) -> bool {
        let mut codes = self.terms.iter().filter(|term| matches!(term, Term::Codes(_)));
        codes.next().is_some() && codes.next().is_none() && is_narrow(self.codes().value.element())
    }

    fn reads_codes(&self, term: usize) -> bool {
        let mut reads: Vec<bool> = vec![];
        for term in &self.terms[..=term] {
            reads.push(match term {
                Term::Apply(_, operands) => operands.iter().any(|&operand| reads[operand]),
                other => matches!(other, Term::Codes(_)),
            });
        }
        reads[term]
    }

    fn trace(&mut self, place: Place) -> usize {
        if let Some(&term) = self.known.get(&(place.value, place.layout)) {
            return term;
        }
        let term = if place.value.splat().is_some() {
            self.push(Term::Splat(place.value))
        } else if !place.is_as_large_as(self.factor, &self.nest) {
            self.trace_op(place).unwrap_or_else(|| self.push(Term::Side(place)))
        } else if is_narrow(place.value.element()) {
            // Codes may be computed from other codes, as by a mask, or from floats, and are then best stored.
            let mut deeper = self.clone();
            match deeper.trace_op(place).filter(|_| deeper.has_narrow_codes()) {
                Some(term) => {
                    *self = deeper;
                    term
                }
                None => self.push(Term::Codes(place)),
            }
        } else {
            self.trace_op(place).unwrap_or_else(|| self.push(Term::Codes(place)))
        };
        self.known.insert((place.value, place.layout), term);
        term
    }

    fn trace_op(&mut self, place: Place) -> Option<usize> {
        // Entered before the operands, so that it bounds the depth as well.
        self.known.insert((place.value, usize::MAX), 0);
        let op = place.value.defining_op().filter(|_| self.known.len() < 2 * MOST_TERMS)?;
        if let Some(source) = place.behind_view(&mut self.nest) {
            return Some(self.trace(source));
        }
        let is_rounding =
            op.kind() == Kind::Convert && place.value.element().is_integer() && op.operand(0).is_inexact();
        if is_rounding || !op.kind().is_elementwise() || op.operands().iter().any(|x| x.dims() != place.value.dims()) {
            return None;
        }
        let operands = op.operands().into_iter().map(|value| self.trace(Place { value, ..place })).collect();
        Some(self.push(Term::Apply(op, operands)))
    }

    fn push(&mut self, term: Term) -> usize {
        self.terms.push(term);
        self.terms.len() - 1
    }

    pub fn codes(&self) -> Place {
        let codes = |term: &Term| if let Term::Codes(place) = term { Some(*place) } else { None };
        self.terms.iter().find_map(codes).expect("a decoding has codes")
    }

    pub fn sides(&self) -> Vec<Place> {
        self.terms.iter().filter_map(|term| if let Term::Side(place) = term { Some(*place) } else { None }).collect()
    }

    pub fn has_scale(&self) -> bool {
        self.scale.is_some()
    }

    /// Whether the weight, before its scale, is just the code in another type.
    pub fn only_converts(&self) -> bool {
        match &self.terms[self.weight] {
            Term::Apply(op, operands) => {
                op.kind() == Kind::Convert
                    && op.result(0).is_inexact()
                    && matches!(self.terms[operands[0]], Term::Codes(_))
            }
            other => matches!(other, Term::Codes(_)),
        }
    }

    /// From a code and the sides to the weight as a `sum`, and its scale. An integer code arrives as an `i32`.
    pub fn region(&self, b: &Builder, sum: Element) -> Region {
        let scalar = |value: Value| Shape::scalar(value.element()).ty();
        let code = self.codes().value.element();
        let given = Shape::scalar(if code.is_integer() { Element::I32 } else { code }).ty();
        let stored: Vec<_> = [given].into_iter().chain(self.sides().iter().map(|place| scalar(place.value))).collect();
        let is_code = |term: usize| matches!(self.terms[term], Term::Codes(_));
        b.region(&stored, |b, arguments| {
            let (mut values, mut sides) = (Vec::<Value>::new(), arguments[1..].iter());
            for (index, term) in self.terms.iter().enumerate() {
                let is_product = self.scale.is_some() && index + 1 == self.terms.len();
                values.push(match term {
                    _ if is_product => break,
                    Term::Codes(_) => b.convert(arguments[0], code),
                    Term::Apply(op, x) if op.kind() == Kind::Convert && is_code(x[0]) => {
                        b.convert(arguments[0], op.result(0).element())
                    }
                    Term::Side(_) => *sides.next().expect("an argument for each side"),
                    Term::Splat(splat) => b.constant(splat.splat().expect("a splat").reshaped(&[])),
                    Term::Apply(op, operands) => {
                        let operands: Vec<Value> = operands.iter().map(|&operand| values[operand]).collect();
                        b.with_loc(op.loc()).recreate(*op, &operands, &[scalar(op.result(0))]).result(0)
                    }
                });
            }
            let weight = b.convert(if is_code(self.weight) { arguments[0] } else { values[self.weight] }, sum);
            [weight].into_iter().chain(self.scale.map(|term| values[term])).collect()
        })
    }
}

fn is_narrow(element: Element) -> bool {
    (8..=16).contains(&element.bits())
}
