//! Sizes as polynomials, so that equal ones can be told at compile time, with the range that each lies in.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::{Add, Mul, Sub};

use hloc_common::ranges::Range;
use hloc_common::sizes::Function;
use hloc_dialects::ir::Value;
use rustc_hash::FxHashMap;

/// The coefficient of each product of atoms. Truths are 0 and 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Size(pub BTreeMap<Vec<usize>, i64>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Atom {
    /// One of the sizes that the caller passes.
    Input(usize),
    /// An element of a tensor, by its place in row-major order.
    Data(Value, usize),
    Apply(Function, Vec<Size>),
}

impl From<i64> for Size {
    fn from(number: i64) -> Self {
        Self::sum([(Vec::new(), number)])
    }
}

impl Size {
    fn sum(terms: impl IntoIterator<Item = (Vec<usize>, i64)>) -> Self {
        let mut sum = BTreeMap::<Vec<usize>, i64>::new();
        for (mut atoms, factor) in terms {
            atoms.sort_unstable();
            let total = sum.entry(atoms).or_default();
            *total = total.wrapping_add(factor);
        }
        sum.retain(|_, factor| *factor != 0);
        Self(sum)
    }

    pub fn product(sizes: &[Size]) -> Self {
        sizes.iter().fold(1.into(), |product, size| &product * size)
    }

    pub fn offset(&self) -> i64 {
        self.0.get(&[][..]).copied().unwrap_or(0)
    }

    pub fn constant(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.offset())
    }

    pub fn varies(&self) -> bool {
        self.constant().is_none()
    }

    fn atom(&self) -> Option<usize> {
        let (atoms, &factor) = self.0.first_key_value()?;
        (self.0.len() == 1 && atoms.len() == 1 && factor == 1).then(|| atoms[0])
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident |$x:ident, $y:ident| $terms:expr;)*) => {$(
        impl $operator<&Size> for &Size {
            type Output = Size;
            fn $method(self, $y: &Size) -> Size { let $x = self; Size::sum($terms) }
        }

        impl $operator<i64> for &Size {
            type Output = Size;
            fn $method(self, number: i64) -> Size { self.$method(&Size::from(number)) }
        }
    )*};
}

operators! {
    Add add |x, y| x.0.clone().into_iter().chain(y.0.clone());
    Sub sub |x, y| x.0.clone().into_iter().chain((y * -1).0);
    Mul mul |x, y| x.0.iter().flat_map(|(a, f)| y.0.iter().map(move |(b, g)| ([&a[..], b].concat(), f.wrapping_mul(*g))));
}

struct Entry {
    atom: Atom,
    range: Range,
    is_from_data: bool,
    /// An earlier input that it has been required to equal.
    same_as: Option<usize>,
}

#[derive(Default)]
pub struct Atoms {
    entries: RefCell<Vec<Entry>>,
    numbers: RefCell<FxHashMap<Atom, usize>>,
}

impl Atoms {
    pub fn intern(&self, atom: Atom, range: Range) -> Size {
        if let Some(number) = range.exact().filter(|_| !matches!(atom, Atom::Input(_))) {
            return (number as i64).into();
        }
        let is_from_data = match &atom {
            Atom::Apply(_, operands) => operands.iter().any(|operand| self.is_from_data(operand)),
            other => matches!(other, Atom::Data(..)),
        };
        let mut entries = self.entries.borrow_mut();
        let number = *self.numbers.borrow_mut().entry(atom.clone()).or_insert(entries.len());
        if number == entries.len() {
            entries.push(Entry { atom, range, is_from_data, same_as: None });
        }
        Size::sum([(vec![number], 1)])
    }

    pub fn get(&self, atom: usize) -> (Atom, Range) {
        let entry = &self.entries.borrow()[atom];
        (entry.atom.clone(), entry.range)
    }

    pub fn is_from_data(&self, size: &Size) -> bool {
        size.0.keys().flatten().any(|&atom| self.entries.borrow()[atom].is_from_data)
    }

    /// With one name for the inputs that are known to be equal.
    pub fn canonical(&self, size: &Size) -> Size {
        let entries = self.entries.borrow();
        let first = |&atom: &usize| std::iter::successors(Some(atom), |&at| entries[at].same_as).last().unwrap_or(atom);
        Size::sum(size.0.iter().map(|(atoms, &factor)| (atoms.iter().map(first).collect(), factor)))
    }

    /// Takes two inputs for equal from here on. Other sizes stay apart.
    pub fn join(&self, x: &Size, y: &Size) {
        let Some((x, y)) = x.atom().zip(y.atom()).filter(|(x, y)| x != y) else { return };
        if let ((Atom::Input(_), a), (Atom::Input(_), b)) = (self.get(x), self.get(y)) {
            let mut entries = self.entries.borrow_mut();
            entries[x.max(y)].same_as = Some(x.min(y));
            entries[x.min(y)].range = Range { low: a.low.max(b.low).min(a.high).min(b.high), high: a.high.min(b.high) };
        }
    }

    pub fn range(&self, size: &Size) -> Range {
        let term = |(atoms, &factor): (&Vec<usize>, &i64)| {
            atoms.iter().fold(Range::point(factor.into()), |product, &atom| product.times(self.get(atom).1))
        };
        let add = |x: Range, y: Range| Range { low: x.low.saturating_add(y.low), high: x.high.saturating_add(y.high) };
        let range = size.0.iter().map(term).fold(Range::point(0), add);
        // What might wrap around could be anything.
        let whole = Range { low: i64::MIN.into(), high: i64::MAX.into() };
        if whole.contains(range) { range } else { whole }
    }

    pub fn bound(&self, size: &Size) -> i64 {
        self.range(size).high.max(0) as i64
    }

    fn difference(&self, x: &Size, y: &Size) -> Range {
        self.range(&self.canonical(&(x - y)))
    }

    pub fn is_at_most(&self, x: &Size, y: &Size) -> bool {
        self.difference(x, y).high <= 0
    }

    fn apply(&self, function: Function, operands: &[&Size], low: i128, high: i128) -> Size {
        self.intern(Atom::Apply(function, operands.iter().map(|x| self.canonical(x)).collect()), Range { low, high })
    }

    pub fn min(&self, x: &Size, y: &Size) -> Size {
        let (a, b) = (self.range(x), self.range(y));
        match () {
            () if self.is_at_most(x, y) => x.clone(),
            () if self.is_at_most(y, x) => y.clone(),
            () => self.apply(Function::Min, &[x, y], a.low.min(b.low), a.high.min(b.high)),
        }
    }

    pub fn max(&self, x: &Size, y: &Size) -> Size {
        let (a, b) = (self.range(x), self.range(y));
        match () {
            () if self.is_at_most(x, y) => y.clone(),
            () if self.is_at_most(y, x) => x.clone(),
            () => self.apply(Function::Max, &[x, y], a.low.max(b.low), a.high.max(b.high)),
        }
    }

    pub fn less(&self, x: &Size, y: &Size) -> Size {
        let difference = self.difference(x, y);
        self.apply(Function::Less, &[x, y], (difference.high < 0).into(), (difference.low < 0).into())
    }

    pub fn at_most(&self, x: &Size, y: &Size) -> Size {
        &Size::from(1) - &self.less(y, x)
    }

    pub fn equal(&self, x: &Size, y: &Size) -> Size {
        let difference = self.difference(x, y);
        self.apply(
            Function::Equal,
            &[x, y],
            (difference.exact() == Some(0)).into(),
            difference.contains(Range::point(0)).into(),
        )
    }

    pub fn select(&self, truth: &Size, yes: &Size, no: &Size) -> Size {
        let (a, b) = (self.range(yes), self.range(no));
        match truth.constant().or((yes == no).then_some(1)) {
            Some(0) => no.clone(),
            Some(_) => yes.clone(),
            None => self.apply(Function::Select, &[truth, yes, no], a.low.min(b.low), a.high.max(b.high)),
        }
    }

    fn exact_quotient(x: &Size, y: &Size) -> Option<Size> {
        let (divisor, &by) = y.0.first_key_value().filter(|_| y.0.len() == 1)?;
        let divided = |(atoms, &factor): (&Vec<usize>, &i64)| {
            let mut atoms = atoms.clone();
            for atom in divisor {
                atoms.remove(atoms.iter().position(|other| other == atom)?);
            }
            (factor.checked_rem(by)? == 0).then(|| (atoms, factor / by))
        };
        Some(Size::sum(x.0.iter().map(divided).collect::<Option<Vec<_>>>()?))
    }

    /// Towards zero. Dividing by zero gives -1, as in StableHLO.
    pub fn quotient(&self, x: &Size, y: &Size) -> Size {
        let (a, b) = (self.range(x), self.range(y));
        if let Some(exact) = Self::exact_quotient(x, y).filter(|_| b.low > 0) {
            return exact;
        }
        let ends = [a.low / b.low.max(1), a.low / b.high.max(1), a.high / b.low.max(1), a.high / b.high.max(1)];
        let (low, high) = (ends.into_iter().fold(i128::MAX, i128::min), ends.into_iter().fold(i128::MIN, i128::max));
        let largest = a.high.max(-a.low).max(1);
        match b.low {
            1.. => self.apply(Function::Divide, &[x, y], low, high),
            0 => self.apply(Function::Divide, &[x, y], low.min(-1), high.max(-1)),
            _ => self.apply(Function::Divide, &[x, y], -largest, largest),
        }
    }

    pub fn remainder(&self, x: &Size, y: &Size) -> Size {
        let (a, b) = (self.range(x), self.range(y));
        let most = if b.low > 0 { b.high - 1 } else { i128::MAX };
        match a.exact().zip(b.exact()).and_then(|(a, b)| a.checked_rem(b)) {
            Some(number) => (number as i64).into(),
            None if b.low > 0 && Self::exact_quotient(x, y).is_some() => 0.into(),
            None => self.apply(Function::Remainder, &[x, y], a.low.clamp(-most, 0), a.high.clamp(0, most)),
        }
    }
}
