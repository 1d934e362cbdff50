//! Random numbers. `rng_bit_generator` gives XLA's bits, with Philox as the default algorithm.
//!
//! The seedless `rng` draws from Threefry, keyed by one more argument of `@main`. A counter threaded through the
//! program keeps the draws of different ops and of different trips of a loop apart.

use hloc_common::rewrite::{Replacement, entry, replace_ops};
use hloc_dialects::ir::{Attr, Element, Op, Shape, Value};
use hloc_dialects::ops::{Builder, enum_value};
use hloc_dialects::{Result, keys, op, refuse};
use hloc_expand::math::special::erf_inv;
use hloc_expand::math::term::Term;

use super::state::Thread;

fn is_rng(op: Op) -> bool {
    op.name() == op::RNG
}

/// Gives `@main` a last argument for the seed, if the module needs one and has none.
pub fn add_seed(module: Op) -> Result<Option<Value>> {
    if !module.walk().into_iter().any(is_rng) {
        return Ok(None);
    }
    let main = entry(module)?;
    let blank = vec![Attr::dictionary(&[]); main.body().argument_count()];
    let mut attributes = main.attr("arg_attrs").and_then(Attr::as_array).unwrap_or(blank);
    if let Some(index) = attributes.iter().position(|fields| fields.get(keys::SEED.name).is_some()) {
        return Ok(Some(main.body().argument(index)));
    }
    let loc = hloc_dialects::ir::Loc::named("seed", main.loc());
    let seed = main.body().add_argument(Shape::scalar(Element::U64).ty(), loc);
    attributes.push(Attr::dictionary(&[(keys::SEED.name, Attr::unit())]));
    main.set_attr("arg_attrs", Attr::array(&attributes));
    main.update_signature();
    Ok(Some(seed))
}

pub fn expand_random(module: Op) -> Result<()> {
    replace_ops(module, bit_generator)?;
    let Some(seed) = add_seed(module)? else { return Ok(()) };
    let main = entry(module)?;
    if seed.ty() != Shape::scalar(Element::U64).ty() {
        refuse!(main, "the argument marked hloc.seed must be a tensor<ui64>");
    }
    let mut step = |op: Op, counter: Value| {
        let b = Builder::before(op);
        let (bits, counter) = threefry_64(&b, Term::new(&b, seed), Term::new(&b, counter), &op.result(0).dims());
        op.replace_with(&[distribute(&b, op, bits)?.value]);
        Ok(counter.value)
    };
    let start = Builder::at_start(main.body(), main.loc()).scalar(Element::U64, 0.0);
    Thread { uses_state: is_rng, step: &mut step }.through(main.body(), start).map(drop)
}

fn distribute(b: &Builder, op: Op, bits: Term) -> Result<Term> {
    let element = op.result(0).element();
    let [first, second] = [0, 1].map(|index| spread(b, Term::new(b, op.operand(index)), &bits.value.dims()));
    let is_normal = op.attr("rng_distribution").and_then(enum_value) == Some("NORMAL");
    if element.is_complex() || (is_normal && !element.is_float()) {
        refuse!(op, "this distribution is not defined for {}", element.name());
    }
    if !element.is_float() {
        let (low, high) = (first.convert(Element::U64), second.convert(Element::U64));
        return Ok((low + bits % (high - low).max(1)).convert(element));
    }
    let (wide, digits) = if element == Element::F64 { (Element::F64, 52) } else { (Element::F32, 23) };
    let unit = (bits >> (64 - digits)).bitcast(Element::I64).convert(wide) * 0.5f64.powi(digits as i32);
    let (x, y) = (first.convert(wide), second.convert(wide));
    if is_normal {
        let symmetric = 2.0 * unit + (0.5f64.powi(digits as i32) - 1.0);
        return Ok((x + y * (std::f64::consts::SQRT_2 * erf_inv(symmetric))).convert(element));
    }
    let uniform = ((x - x * unit) + y * unit).convert(element);
    Ok(uniform.except(uniform.ge(second) | uniform.lt(first), first))
}

fn bit_generator(b: &Builder, op: Op) -> Replacement {
    if op.name() != op::RNG_BIT_GENERATOR {
        return Ok(None);
    }
    let (state, shape) = (op.operand(0), op.result(1).shape());
    let is_threefry = op.attr("rng_algorithm").and_then(enum_value) == Some("THREE_FRY");
    let length = state.shape().count();
    if state.rank() != 1 || state.element().bits() != 64 || length < 2 || length > if is_threefry { 2 } else { 3 } {
        refuse!(op, "the state must be a tensor<2xui64>, or for Philox a tensor<3xui64>");
    }
    let Some(unsigned) = Element::unsigned(shape.element.bits()).filter(|_| !shape.element.is_complex()) else {
        refuse!(op, "random bits of type {} are not supported", shape.element.name())
    };
    let word = |position: i64| Term::new(b, b.take(state, 0, position)).bits();
    let key = word(0);
    let (bits, mut next) = if is_threefry {
        let generate = if unsigned == Element::U64 { threefry_64 } else { threefry_32 };
        let (bits, counter) = generate(b, key, word(1), &shape.dims);
        (bits, vec![key, counter])
    } else {
        // Without a third word, the key doubles as the upper half of the counter.
        let (bits, [low, high]) = philox_bits(b, key, [word(1), word(if length == 3 { 2 } else { 0 })], &shape);
        (bits, vec![key, low, high])
    };
    next.truncate(length as usize);
    let next: Vec<Value> = next.into_iter().map(|word| word.bitcast(state.element()).value).collect();
    Ok(Some(vec![b.stack(&next, 0), bits.convert(unsigned).bitcast(shape.element).value]))
}

fn spread(b: &Builder, scalar: Term, dims: &[i64]) -> Term {
    Term::new(b, b.broadcast(scalar.value, dims, &[]))
}

fn halves(x: Term) -> [Term; 2] {
    [x.convert(Element::U32), (x >> 32).convert(Element::U32)]
}

fn join([low, high]: [Term; 2]) -> Term {
    low.convert(Element::U64) | (high.convert(Element::U64) << 32)
}

/// `start`, `start + 1`, ... in row-major order.
fn counters(b: &Builder, start: Term, dims: &[i64]) -> Term {
    let count = dims.iter().product();
    spread(b, start, dims) + Term::new(b, b.reshape(b.iota(&Shape::new(&[count], Element::U64), 0), dims))
}

/// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3"), on consecutive
/// counters. Also gives the next counter.
fn threefry(b: &Builder, key: Term, counter: Term, dims: &[i64]) -> ([Term; 2], Term) {
    const ROTATIONS: [[u64; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let [low, high] = halves(key);
    let keys = [low, high, low ^ high ^ 0x1bd1_1bda].map(|word| spread(b, word, dims));
    let [x, y] = halves(counters(b, counter, dims));
    let (mut x, mut y) = (x + keys[0], y + keys[1]);
    for injection in 1..=5 {
        for rotation in ROTATIONS[(injection + 1) % 2] {
            x = x + y;
            y = x ^ ((y << rotation) | (y >> (32 - rotation)));
        }
        (x, y) = (x + keys[injection % 3], y + keys[(injection + 1) % 3] + injection as u64);
    }
    ([x, y], counter + dims.iter().product::<i64>() as u64)
}

fn threefry_64(b: &Builder, key: Term, counter: Term, dims: &[i64]) -> (Term, Term) {
    let (words, next) = threefry(b, key, counter, dims);
    (join(words), next)
}

/// The two words of each block are neighbours along the first axis of even size, or else along the longest.
fn threefry_32(b: &Builder, key: Term, counter: Term, dims: &[i64]) -> (Term, Term) {
    let mut padded = if dims.is_empty() { vec![1] } else { dims.to_vec() };
    let longest = padded.iter().position(|size| Some(size) == padded.iter().max());
    let axis = padded.iter().position(|size| size % 2 == 0).or(longest).unwrap_or(0);
    let size = padded[axis];
    padded[axis] = (size + 1) / 2;
    let ([x, y], next) = threefry(b, key, counter, &padded);
    padded[axis] *= 2;
    let woven = b.reshape(b.stack(&[x.value, y.value], axis + 1), &padded);
    (Term::new(b, b.reshape(b.slice_axis(woven, axis, 0, size), dims)), next)
}

/// Philox-4x32 with 10 rounds, from the same paper, on a 128-bit counter. Also gives the next counter.
fn philox_bits(b: &Builder, key: Term, [low, high]: [Term; 2], shape: &Shape) -> (Term, [Term; 2]) {
    let per_block = if shape.element.bits() == 64 { 2 } else { 4 };
    let blocks = [(shape.count() + per_block - 1) / per_block];
    let carried = |sum: Term, low: Term, high: Term| high + sum.lt(low).convert(Element::U64);
    let lows = counters(b, low, &blocks);
    let ([x0, x1], [x2, x3]) = (halves(lows), halves(carried(lows, spread(b, low, &blocks), spread(b, high, &blocks))));
    let (mut x, mut keys) = ([x0, x1, x2, x3], halves(key));
    for _ in 0..10 {
        let [first_low, first_high] = halves(x[0].convert(Element::U64) * 0xd251_1f53);
        let [second_low, second_high] = halves(x[2].convert(Element::U64) * 0xcd9e_8d57);
        let [k0, k1] = keys.map(|word| spread(b, word, &blocks));
        x = [second_high ^ x[1] ^ k0, second_low, first_high ^ x[3] ^ k1, first_low];
        keys = [keys[0] + 0x9e37_79b9, keys[1] + 0xbb67_ae85];
    }
    let words = if per_block == 2 { vec![join([x[0], x[1]]), join([x[2], x[3]])] } else { x.to_vec() };
    let stream = b.flatten(b.stack(&words.iter().map(|word| word.value).collect::<Vec<_>>(), 1));
    let next = low + blocks[0] as u64;
    (Term::new(b, b.reshape(b.slice_axis(stream, 0, 0, shape.count()), &shape.dims)), [next, carried(next, low, high)])
}
