//! Stores every type under 9 bits, except `i1`, in a byte: an integer as its value, a float as its code in a `ui8`.
//! Conversions to and from them become arithmetic on the bits. No other arithmetic on them may be left.

use hloc_common::contract::holds_many_nibbles;
use hloc_common::rewrite::entry;
use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Literal, Op, Value};
use hloc_dialects::ops::{Builder, Kind};
use hloc_expand::math::minifloat::Minifloat;
use hloc_expand::math::term::Term;

use super::narrow_arithmetic::computed_in;

fn stored_in(element: Element) -> Element {
    match element {
        _ if Minifloat::of(element).is_some() => Element::U8,
        _ if element.is_integer() => computed_in(element),
        _ => element,
    }
}

fn changes(value: Value) -> bool {
    stored_in(value.element()) != value.element()
}

pub fn store_narrow_types(module: Op) -> Result<()> {
    let main = entry(module)?;
    let lazy: Vec<Op> = main.walk().into_iter().filter(|&op| holds_many_nibbles(op)).map(widen_lazily).collect();
    let ops: Vec<Op> =
        main.walk().into_iter().filter(|&op| !holds_many_nibbles(op) && !widens_many_nibbles(op)).collect();
    let is_affected = |op: Op| {
        op.operands().into_iter().chain(op.results()).any(changes)
            && matches!(op.kind(), Kind::Constant(_) | Kind::Convert | Kind::BitcastConvert)
    };
    let with_types = |op: Op| (op, op.operands().first().unwrap_or(&op.result(0)).element(), op.result(0).element());
    let affected: Vec<(Op, Element, Element)> =
        ops.iter().copied().filter(|&op| is_affected(op)).map(with_types).collect();
    let inputs: Vec<(Value, Element)> = main.body().arguments().into_iter().map(|x| (x, x.element())).collect();
    for value in ops.into_iter().flat_map(Op::defined_values).filter(|&value| changes(value)) {
        value.set_type(value.shape().with_element(stored_in(value.element())).ty());
    }
    main.update_signature();

    for (op, from, to) in affected {
        let b = Builder::before(op);
        let value = match op.kind() {
            Kind::Constant(literal) => b.constant(stored_literal(literal)),
            Kind::Convert if lazy.contains(&op) => op.operand(0),
            Kind::Convert => convert(Term::new(&b, op.operand(0)), from, to).value,
            _ => wrap(Term::new(&b, op.operand(0)).bitcast(stored_in(to)), to).value,
        };
        op.replace_with(&[value]);
    }
    // Callers differ on what the spare bits of a byte hold.
    let b = Builder::at_start(main.body(), main.loc());
    for (input, element) in inputs.into_iter().filter(|(_, element)| element.bits() < 8 && !element.is_bool()) {
        let uses = input.uses();
        let clean = wrap(Term::new(&b, input), element).value;
        uses.into_iter().for_each(|used| used.op.set_operand(used.index, clean));
    }
    Ok(())
}

/// Leaves `convert %nibbles` for the `optimize` stage, which mostly packs it without ever needing the bytes.
/// Gives the conversion back, which changes no bits.
fn widen_lazily(constant: Op) -> Op {
    let (nibbles, b) = (constant.result(0), Builder::after(constant));
    let uses = nibbles.uses();
    let bytes = b.convert(nibbles, stored_in(nibbles.element()));
    // The users still take it for nibbles.
    let original = b.convert(bytes, nibbles.element());
    uses.into_iter().for_each(|used| used.op.set_operand(used.index, original));
    original.defining_op().expect("a conversion")
}

fn widens_many_nibbles(op: Op) -> bool {
    op.operands().first().and_then(|x| x.defining_op()).is_some_and(holds_many_nibbles)
}

fn stored_literal(literal: Literal) -> Literal {
    let (element, count) = (literal.element(), if literal.is_splat() { 1 } else { literal.count() });
    Literal::from_bits(
        &literal.shape().with_element(stored_in(element)),
        (0..count).map(|index| element.extend(literal.bits(index)) as u64),
    )
}

/// The stored form of the value of type `element` that has the low bits of `byte`.
fn wrap(byte: Term, element: Element) -> Term {
    let spare = u64::from(8 - element.bits());
    match spare {
        0 => byte,
        _ if element.is_signed() => (byte << spare).shr_arithmetic(spare),
        _ => byte & element.truncate(u64::MAX),
    }
}

fn convert(stored: Term, from: Element, to: Element) -> Term {
    let x = Minifloat::of(from).map_or(stored, |format| format.decode(stored));
    if let Some(format) = Minifloat::of(to) {
        // Only a type that holds the source exactly avoids rounding twice.
        let is_wide = x.element().bits() > 16 && x.element() != Element::F32;
        return format.encode(x.convert(if is_wide { Element::F64 } else { Element::F32 }));
    }
    let wide = x.convert(stored_in(to));
    if stored_in(to) == to {
        wide
    } else if x.element().is_float() {
        let largest = to.truncate(u64::MAX) >> u32::from(to.is_signed());
        wide.min(largest).max(if to.is_signed() { !largest } else { 0 })
    } else {
        wrap(wide, to)
    }
}
