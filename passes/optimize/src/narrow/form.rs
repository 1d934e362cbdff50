//! `form-narrow-kernels`: takes over the contractions whose weights are decoded from narrow codes, or whose factors are
//! small integers, so that neither is ever widened in memory.
//!
//! ```mlir
//! %w = stablehlo.multiply (stablehlo.convert %codes), (stablehlo.broadcast_in_dim %scales)
//! %y = "hloc.contract"(%x, %w) ({ epilogue })
//! // becomes, inside a kernel
//! %y = "hloc.narrow_contract"(%x, %packed_codes, %packed_scales) ({ epilogue }, { convert %code, %scale })
//! ```
//!
//! Large constant matrices of floats come here too: panels do not depend on the rows, so entry points share them.

use hloc_common::contract::holds_many_nibbles;
use hloc_common::dead::erase_if_dead;
use hloc_common::ranges::Range;
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::Builder;
use hloc_dialects::ops::contraction::*;
use hloc_dialects::ops::narrow::{CODES, FIRST_SIDE, LONG_RUN, Packing, Plan, Product};
use hloc_dialects::{Result, op};

use super::decoding::{Decoding, Place};
use super::integers::{self, Choice, Small};
use super::lookups;
use super::pack::{Stored, widen_nibbles};
use crate::dense::into_kernel;
use crate::regions::ops_outside_kernels;
use crate::sizes::needs::Needs;
use crate::sizes::{available, strided};

/// Float matrices under this many elements are left to the dense kernels, whose tiles suit each shape.
const LEAST_SHARED_WEIGHTS: i64 = 1 << 16;
/// Shorter groups would spend more on scaling their sums than integers save.
const INTEGER_GROUPS: std::ops::RangeInclusive<i64> = 16..=1 << 15;

/// One way to read a contraction.
struct Reading {
    /// The operand that is the weights.
    side: usize,
    decoding: Decoding,
    activations: Place,
    /// For an integer product, the types of the activations and the codes.
    integers: Option<[Element; 2]>,
    row_scale: Option<Place>,
    zero: i64,
}

pub fn run(module: Op) -> Result<()> {
    let target = MachineModel::of(module);
    if target.optimize && target.vector_bits >= 128 {
        form_kernels(module, &target);
    }
    if target.optimize {
        let tables =
            ops_outside_kernels(module).into_iter().filter(|op| matches!(op.name(), op::CONSTANT | op::CONVERT));
        tables.filter(|op| !op.is_erased()).for_each(|op| lookups::halve(op.result(0)));
    }
    for constant in ops_outside_kernels(module).into_iter().filter(|&op| holds_many_nibbles(op)) {
        widen_nibbles(constant);
    }
    Ok(())
}

fn form_kernels(module: Op, target: &MachineModel) {
    let needs = Needs::of(module);
    let mut nests = vec![];
    for op in
        ops_outside_kernels(module).into_iter().filter(|op| op.name() == CONTRACT && op.attr("schedule").is_none())
    {
        // A tile sums the whole depth, so one that ends at a run-time size is left to the dense kernels.
        let Some(nest) = Contraction::of(op).filter(|nest| nest.depth.iter().all(|axis| axis.limit.is_none())) else {
            continue;
        };
        let mut nest = strided::limited(op, nest, &needs);
        nest.axes.iter_mut().for_each(|axis| axis.limit = available(op, axis.limit.take()));
        nests.push((op, nest));
    }
    for (op, nest) in nests {
        let read = |side: usize| match op.body().argument(0).element() {
            Element::F32 => Reading::of_floats(op, &nest, side),
            Element::I32 => Reading::of_integers(op, &nest, side),
            _ => None,
        };
        let is_wide = |reading: &Reading| count(&reading.columns()) >= target.lanes(Element::F32).min(8);
        let readings = [LHS, RHS].into_iter().filter_map(read).filter(is_wide);
        if let Some(reading) = readings.max_by_key(|reading| reading.merit(op)) {
            reading.build(op, target);
        }
    }
}

impl Reading {
    fn of_floats(op: Op, nest: &Contraction, side: usize) -> Option<Self> {
        let factor = |layout: usize| Place { value: op.operand(layout), layout };
        let decoding = Decoding::of(nest, side, op.operand(side)).unwrap_or_else(|| {
            let mut nest = nest.clone();
            let codes = factor(side).behind_views(&mut nest);
            Decoding::plain(&nest, side, codes)
        });
        let mut reading =
            Self { side, decoding, activations: factor(1 - side), integers: None, row_scale: None, zero: 0 };
        let codes = reading.decoding.codes().value;
        let is_stored = Stored::of(codes).is_some();
        if reading.decoding.only_converts() && codes.element().is_integer() && codes.element().bits() == 8 {
            reading.take_rounded_activations();
        }
        let is_plain = reading.decoding.only_converts() && !reading.decoding.has_scale();
        let suits = match () {
            _ if reading.integers.is_some() => true,
            _ if is_plain && !(is_stored && codes.element().bits() == 8) => reading.is_large_matrix(op),
            _ if is_stored => true,
            // What is decoded may be an image, or activations in bf16.
            _ if Stored::of(op.operand(1 - side)).is_some() => false,
            _ if codes.element().is_float() && reading.decoding.sides().is_empty() => false,
            _ => side == RHS || codes.shape().count() >= op.operand(RHS).shape().count(),
        };
        suits.then_some(reading)
    }

    fn take_rounded_activations(&mut self) {
        let mut decoding = self.decoding.clone();
        let Some((bytes, row_scale)) = integers::rounded(self.activations, &mut decoding.nest) else { return };
        let scales: Vec<Place> = decoding.sides().into_iter().chain(row_scale).collect();
        let within = decoding.nest.depth.iter().filter(|axis| !varies(axis, &scales));
        if INTEGER_GROUPS.contains(&within.map(|axis| axis.size).product()) {
            self.integers = Some([bytes, decoding.codes()].map(|place| place.value.element()));
            (self.decoding, self.activations, self.row_scale) = (decoding, bytes, row_scale);
        }
    }

    fn of_integers(op: Op, nest: &Contraction, side: usize) -> Option<Self> {
        let (mut nest, factor) = (nest.clone(), |layout: usize| Place { value: op.operand(layout), layout });
        let (activations, (codes, zero)) =
            (Small::of(factor(1 - side), &mut nest)?, Small::less_zero(factor(side), &mut nest)?);
        Some(Self {
            side,
            decoding: Decoding::plain(&nest, side, codes.place),
            activations: activations.place,
            integers: Some([activations.element, codes.element]),
            row_scale: None,
            zero,
        })
    }

    /// Whether the weights are a constant that nothing else multiplies, in a product that reads and writes along rows.
    fn is_large_matrix(&self, op: Op) -> bool {
        let (nest, codes, columns) = (&self.decoding.nest, self.decoding.codes(), self.columns());
        let mut value = op.operand(self.side);
        let is_only_use = loop {
            let others = value.uses().into_iter().filter(|at| at.index != 0 || lookups::rows_taken(at.op).is_none());
            let source = value.defining_op().and_then(|op| op.operands().first().copied());
            match source.filter(|_| value != codes.value) {
                _ if others.count() > 1 => break false,
                Some(source) => value = source,
                None => break true,
            }
        };
        let is_along_rows = matches!(&merge(&nest.depth, 1 - self.side..=1 - self.side)[..], [only] if only.strides[1 - self.side] == 1);
        let weights = count(&columns) * count(&nest.depth);
        let is_constant = codes.value.literal().is_some_and(|literal| !literal.is_splat());
        let fills_vectors = count(&columns) % 16 == 0 || count(&columns) >= 256;
        is_constant
            && is_only_use
            && is_along_rows
            && (weights >= LEAST_SHARED_WEIGHTS || codes.value.uses().len() > 1)
            && fills_vectors
            && self.writes_rows(op)
    }

    fn writes_rows(&self, op: Op) -> bool {
        self.columns().last().is_some_and(|axis| axis.strides[op.operand_count()] == 1)
    }

    /// The kept axes along which only the weights move.
    fn columns(&self) -> Vec<Axis> {
        let is_column =
            |axis: &&Axis| axis.size > 1 && axis.strides[1 - self.side] == 0 && axis.strides[self.side] != 0;
        let mut columns: Vec<Axis> = self.decoding.nest.axes.iter().filter(is_column).cloned().collect();
        columns.sort_by_key(|axis| -axis.strides[self.decoding.codes().layout].abs());
        columns
    }

    fn merit(&self, op: Op) -> (bool, bool, bool) {
        (Stored::of(self.decoding.codes().value).is_some(), self.integers.is_some(), self.writes_rows(op))
    }

    /// The nest with its axes in their roles, and the numbers of row, column and group axes.
    fn arranged(&self, buffers: &[usize]) -> (Contraction, [usize; 3]) {
        let (nest, codes) = (&self.decoding.nest, self.decoding.codes().layout);
        let (rows, batch): (Vec<Axis>, Vec<Axis>) = (nest.axes.iter())
            .filter(|axis| axis.strides[1 - self.side] != 0 || axis.strides[self.side] == 0)
            .cloned()
            .partition(|axis| axis.strides[self.side] == 0);
        let scales: Vec<Place> = self.decoding.sides().into_iter().chain(self.row_scale).collect();
        let mut depth = nest.depth.clone();
        depth.sort_by_key(|axis| -axis.strides[codes].abs());
        let (groups, mut within): (Vec<Axis>, Vec<Axis>) = depth.into_iter().partition(|axis| varies(axis, &scales));
        if Stored::of(self.decoding.codes().value).is_some() {
            within.sort_by_key(|axis| -axis.strides[self.activations.layout].abs());
        }
        let whole = |axes: Vec<Axis>| axes.into_iter().map(|axis| Axis { limit: None, ..axis }).collect();
        let [batch, rows, columns, groups, within] =
            [whole(batch), rows, whole(self.columns()), groups, within].map(|axes| {
                let part = Contraction { axes, depth: vec![], offsets: nest.offsets.clone() }.select(buffers);
                merge(&part.axes, 0..buffers.len())
            });
        let counts = [&rows, &columns, &groups].map(Vec::len);
        let (axes, depth) = ([batch, rows, columns].concat(), [groups, within].concat());
        (Contraction { axes, depth, offsets: nest.select(buffers).offsets }, counts)
    }

    /// `nibbles` says that the codes fit in four bits, and whether they then have a sign. Also gives the short steps.
    fn packing(&self, target: &MachineModel, depth: i64, nibbles: Option<bool>) -> (Packing, i64) {
        let (codes, columns) = (self.decoding.codes().value, count(&self.columns()));
        let lanes = target.lanes(Element::F32);
        let widths =
            [4, 2].into_iter().filter(|vectors| 8 * vectors <= target.vector_registers).map(|vectors| vectors * lanes);
        let width = widths.into_iter().find(|&width| 8 * round_up(columns, width) <= 9 * columns);
        let width = width.unwrap_or(if columns > lanes { 2 * lanes } else { lanes });
        let bits = if nibbles.is_some() { 4 } else { codes.element().bits().into() };
        let has_sign = nibbles.unwrap_or(codes.element().is_signed());
        let range = || match nibbles {
            Some(has_sign) => Range::of_type(if has_sign { Element::I4 } else { Element::U4 }),
            None => Stored::of(codes).and_then(Stored::range).unwrap_or(Range::of_type(codes.element())),
        };
        let fill_runs = Stored::of(codes).is_some() && depth % (LONG_RUN * Product::Bytes.depth()) == 0;
        let Choice { product, bias, is_signed, short_steps } = match self.integers {
            Some([element, _]) => integers::product(
                target,
                Small { place: self.activations, element },
                (bits, has_sign),
                range(),
                fill_runs,
            ),
            None => Choice { product: Product::Float, bias: 0, is_signed: has_sign, short_steps: 1 },
        };
        (
            Packing { product, width, bits, run: if bits == 4 { 8 } else { product.depth() }, bias, is_signed },
            short_steps,
        )
    }

    fn build(mut self, op: Op, target: &MachineModel) {
        let b = Builder::before(op);
        if let Some([activations, codes]) = self.integers {
            self.activations = Small { place: self.activations, element: activations }.narrowed(&b);
            if codes != self.decoding.codes().value.element() {
                let codes = Small { place: self.decoding.codes(), element: codes }.narrowed(&b);
                self.decoding = Decoding::plain(&self.decoding.nest, self.side, codes);
            }
        }
        if let Some(scale) = &mut self.row_scale {
            scale.value = scale.value.splat().map_or(scale.value, |splat| b.constant(splat.reshaped(&[])));
        }
        let (codes, sides) = (self.decoding.codes(), self.decoding.sides());
        let places = [self.activations, codes].into_iter().chain(sides.iter().copied()).chain(self.row_scale);
        let (mut operands, mut buffers): (Vec<Value>, Vec<usize>) =
            places.map(|place| (place.value, place.layout)).unzip();
        operands.extend(&op.operands()[2..]);
        buffers.extend(2..op.operand_count() + op.result_count());
        let (mut nest, [row_axes, column_axes, group_axes]) = self.arranged(&buffers);

        let (stored, depth) = (Stored::of(codes.value), count(&nest.depth[group_axes..]));
        let nibbles = stored.filter(|_| depth >= 8).and_then(Stored::nibbles);
        let (mut packing, short_steps) = self.packing(target, depth, nibbles);
        if stored.is_none()
            && packing.product == Product::Float
            && nest.depth.last().is_some_and(|axis| axis.strides[CODES] == 1)
        {
            // Whole words are what transposes cheaply.
            packing.run = 32 / packing.bits;
        }
        let (zero, has_row_scale) = (self.zero + packing.bias, self.row_scale.is_some());
        let mut plan =
            Plan { packing, row_axes, column_axes, group_axes, packed: vec![], zero, has_row_scale, short_steps };

        let (given, roles) = (operands.clone(), plan.roles(&nest));
        if let Some(stored) = stored {
            operands[CODES] = stored.codes(&b, &roles, (CODES, nest.offsets[CODES]), packing);
            if stored.is_whole() {
                lookups::redirect(codes.value, operands[CODES], &roles, CODES, packing);
            }
        }
        for (side, operand) in operands.iter_mut().enumerate().skip(FIRST_SIDE).take(sides.len()) {
            let moves = |axes: &[Axis]| axes.iter().any(|axis| axis.strides[side] != 0);
            let is_table = moves(roles.columns) && moves(roles.groups) && count(roles.within) > 1;
            let is_full = roles.columns.iter().chain(roles.groups).all(|axis| axis.strides[side] != 0);
            let stored = Stored::of(*operand).filter(|stored| (8..=32).contains(&stored.literal.element().bits()));
            if let Some(stored) = stored.filter(|_| is_table && is_full) {
                *operand = stored.side(&b, &roles, (side, nest.offsets[side]), packing.width);
            }
        }
        let limits = stored.filter(|_| packing.product == Product::Bytes);
        let limits = limits.map(|stored| stored.limits(&b, &roles, (CODES, nest.offsets[CODES]), packing));
        for operand in (0..operands.len()).filter(|&operand| operands[operand] != given[operand]) {
            plan.packed.push(operand as i64);
            nest.offsets[operand] = 0;
        }
        if let Some(limits) = limits {
            let at = FIRST_SIDE + sides.len() + usize::from(has_row_scale);
            operands.insert(at, limits);
            nest.offsets.insert(at, 0);
            nest.axes.iter_mut().chain(&mut nest.depth).for_each(|axis| axis.strides.insert(at, 0));
        }
        tracing::debug!("    narrow: {:?} for {}", plan, op.result(0).shape());

        let mut attrs = nest.attrs();
        attrs.push(("plan", plan.attr()));
        attrs.extend(op.attr("addend").map(|unit| ("addend", unit)));
        let regions = [b.copy_region(op.region(0)), self.decoding.region(&b, op.body().argument(0).element())];
        let kernel = into_kernel(b.op(op::NARROW_CONTRACT, &operands, &op.result_types(), &attrs, &regions));
        let factors = op.operands();
        op.replace_with(&kernel.results());
        factors.into_iter().chain(operands).chain(given).for_each(erase_if_dead);
    }
}

fn varies(axis: &Axis, places: &[Place]) -> bool {
    axis.size > 1 && places.iter().any(|place| axis.strides[place.layout] != 0)
}
