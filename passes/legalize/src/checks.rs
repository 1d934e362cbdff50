//! Lowers `check` ops to tensor ops. The first failure is kept in a [`Record`], which becomes the last result of
//! `@main`; what is needed to put it in words goes into the module's `hloc.checks` attribute.

use hloc_common::rewrite::entry;
use hloc_dialects::ir::{Attr, Element, Loc, Op, Shape, Value};
use hloc_dialects::ops::{BinaryOp, Builder};
use hloc_dialects::{Error, Result, keys, op, refuse};
use hloc_expand::math::minifloat::Minifloat;
use hloc_expand::math::term::Term;

use super::state::Thread;

const DEFAULT_TOLERANCE: f64 = 1e-4;

/// The check's number from 1 (0 while none has failed), the flat index, and then the real and imaginary part of each
/// of the two values: an integer as itself, and a float as the bits of an f64.
pub type Record = [i64; 6];

pub fn is_check(op: Op) -> bool {
    op.dialect() == "check"
}

pub fn expand_checks(module: Op) -> Result<()> {
    let main = entry(module)?;
    let mut descriptions = Vec::new();
    let mut step = |op: Op, record: Value| {
        descriptions.push(describe(op)?);
        let next = update(&Builder::before(op), op, descriptions.len() as i64, record);
        op.erase();
        next
    };
    let mut thread = Thread { uses_state: is_check, step: &mut step };
    if thread.reaches(main) {
        let blank = Builder::at_start(main.body(), main.loc()).full(&Shape::new(&[6], Element::I64), 0.0);
        thread.return_state(main.body(), blank)?;
        main.update_signature();
        module.set_attr(keys::CHECKS.name, Attr::array(&descriptions));
    }
    Ok(())
}

fn tolerance(op: Op) -> f64 {
    op.attr("tolerance").and_then(Attr::as_float).unwrap_or(DEFAULT_TOLERANCE)
}

fn ulp_range(op: Op) -> (u64, u64) {
    (op.int_attr("min_ulp_difference").unwrap_or(0) as u64, op.int_attr("max_ulp_difference").unwrap_or(1) as u64)
}

fn describe(op: Op) -> Result<Attr> {
    if op.operand(0).ty().shape().is_none() {
        refuse!(op, "{} needs tensors", op.name());
    }
    let demand = match (op.name().trim_end_matches("_const"), ulp_range(op)) {
        (op::EXPECT_EQ, _) => String::new(),
        (op::EXPECT_ALMOST_EQ, _) => format!(" to within {:?}", tolerance(op)),
        (_, (0, most)) => format!(" to within {most} ulps"),
        (_, (least, most)) => format!(" at a distance of {least} to {most} ulps"),
    };
    let mut fields = vec![
        ("name", Attr::string(op.name())),
        ("demand", Attr::string(&demand)),
        ("type", Attr::of_type(op.operand(0).ty())),
    ];
    if let Some(at) = op.loc().positions().first() {
        fields.extend([("file", Attr::string(&at.file)), ("place", Attr::ints(&[at.line.into(), at.column.into()]))]);
    }
    Ok(Attr::dictionary(&fields))
}

fn update(b: &Builder, op: Op, number: i64, record: Value) -> Result<Value> {
    let actual = op.operand(0);
    let expected = match (op.operands().get(1), op.attr("value").and_then(Attr::as_literal)) {
        (Some(&operand), _) => operand,
        (_, Some(literal)) => b.constant(literal),
        _ => refuse!(op, "{} has nothing to compare with", op.name()),
    };
    if actual.ty() != expected.ty() {
        refuse!(op, "{} compares {} with {}", op.name(), actual.ty(), expected.ty());
    }
    let count = actual.shape().count();
    if count == 0 {
        return Ok(record);
    }
    let parts = |x: Value| {
        let x = b.flatten(x);
        if x.element().is_complex() { vec![b.real(x), b.imag(x)] } else { vec![x] }
    };
    let (actual, expected) = (parts(actual), parts(expected));
    let verdicts = actual.iter().zip(&expected).map(|(&x, &y)| agrees(op, Term::new(b, x), Term::new(b, y)));
    let passes = verdicts.reduce(|real, imaginary| real & imaginary).expect("a real part");
    let positions = Term::new(b, b.iota(&Shape::new(&[count], Element::I64), 0));
    let first = b.reduce_with(BinaryOp::Min, positions.except(passes, count as u64).value, b.index(count), &[0]);

    let shown = |part: Option<&Value>| match part.map(|&part| b.read_at(part, 0, first)) {
        Some(x) if x.element().is_float() => b.bitcast(b.convert(x, Element::F64), Element::I64),
        Some(x) => b.convert(x, Element::I64),
        None => b.index(0),
    };
    let values = [actual.first(), actual.get(1), expected.first(), expected.get(1)].map(shown);
    let failure = b.stack(&[&[b.index(number), first], &values[..]].concat(), 0);
    let is_first_failure = b.and(b.lt(first, b.index(count)), b.eq(b.take(record, 0, 0), b.index(0)));
    Ok(b.select(b.broadcast(is_first_failure, &record.dims(), &[]), failure, record))
}

fn agrees(op: Op, x: Term, y: Term) -> Term {
    if !x.element().is_float() {
        return x.eq(y);
    }
    let same = x.eq(y) | (x.is_nan() & y.is_nan());
    match op.name().trim_end_matches("_const") {
        op::EXPECT_EQ => same,
        op::EXPECT_ALMOST_EQ => {
            let difference = (x.convert(Element::F64) - y.convert(Element::F64)).abs();
            same | (x.is_finite() & y.is_finite() & difference.le(tolerance(op)))
        }
        _ => {
            let (from, to) = (ordinal(x), ordinal(y));
            let steps = (from.max(to) - from.min(to)).bits();
            let distance = steps.except(!(x.is_finite() & y.is_finite()), u64::MAX).except(same, 0);
            let (least, most) = ulp_range(op);
            distance.ge(least) & distance.le(most)
        }
    }
}

/// How many numbers of its type a float is away from zero, with its sign.
fn ordinal(x: Term) -> Term {
    let size = match Minifloat::of(x.element()) {
        Some(format) => format.encode(x.convert(Element::F32).abs()),
        None => x.abs().bits(),
    };
    size.convert(Element::I64).negate_if(x.convert(Element::F64).lt(0.0))
}

/// The checks of a legalized module, kept apart from it so that they outlive it.
#[derive(Clone, Debug, Default)]
pub struct Checks(Vec<Check>);

#[derive(Clone, Debug)]
struct Check {
    place: Error,
    name: String,
    demand: String,
    shape: Shape,
}

impl Checks {
    pub fn of(module: Op) -> Self {
        let read = |fields: Attr| {
            let text = |name: &str| fields.get(name)?.as_str();
            let loc = match (text("file"), fields.get("place").and_then(Attr::as_ints).as_deref()) {
                (Some(file), Some(&[line, column])) => Loc::file(file, line as u32, column as u32),
                _ => Loc::unknown(),
            };
            let shape = fields.get("type")?.as_type()?.shape()?;
            Some(Check { place: Error::at(loc, ""), name: text("name")?.into(), demand: text("demand")?.into(), shape })
        };
        Self(module.attr(keys::CHECKS.name).and_then(Attr::as_array).into_iter().flatten().filter_map(read).collect())
    }

    /// If so, `@main` has no [`Record`] among its results.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn verdict(&self, record: Record) -> Result<()> {
        let [number, position, values @ ..] = record;
        let Some(check) = number.checked_sub(1).and_then(|index| self.0.get(usize::try_from(index).ok()?)) else {
            return Ok(());
        };
        let element = check.shape.element;
        let float = |bits: i64| match f64::from_bits(bits as u64) {
            x if element.real() == Element::F64 => format!("{x:?}"),
            x => format!("{:?}", x as f32),
        };
        let show = |parts: &[i64]| match element {
            Element::I1 => (parts[0] != 0).to_string(),
            _ if element.is_complex() => format!("({}, {})", float(parts[0]), float(parts[1])),
            _ if element.is_float() => float(parts[0]),
            _ if element.is_unsigned() => (parts[0] as u64).to_string(),
            _ => parts[0].to_string(),
        };
        let index: Vec<i64> = check
            .shape
            .strides()
            .iter()
            .zip(&check.shape.dims)
            .map(|(stride, size)| position / stride % size)
            .collect();
        let (actual, expected) = (show(&values[..2]), show(&values[2..]));
        let message =
            format!("{} failed at index {index:?}: got {actual}, expected {expected}{}", check.name, check.demand);
        Err(Error { message, ..check.place.clone() })
    }
}
