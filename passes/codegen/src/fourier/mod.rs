//! The `fft` family: `hloc.fft`, which transforms a different line in each vector lane.
//!
//! A vector of lines is copied to the workspace, where Stockham passes move it between two buffers and leave it
//! in order. A real line of length `n` is transformed as `n / 2` complex points, and then untangled.

mod butterfly;

use hloc_dialects::Result;
use hloc_dialects::ir::{Element, Op, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::{FftKind, Kernel};

use crate::builder::{Code, Pointer};
use crate::formulas::{Array, Complex, Cursor, Flow, Lines, Number, Operand, distribute, lanes_for, tasks_worth};
use crate::frame::Frame;

/// About half of a second-level cache.
const WORKSPACE_BYTES: i64 = 300 << 10;
const VISIT_BYTES: i64 = 256;

/// Complex points, each a vector of real parts and then one of imaginary parts.
#[derive(Clone, Copy)]
struct Buffer<'a> {
    array: Array<'a>,
    lanes: i64,
}

impl<'a> Buffer<'a> {
    fn part(self, slot: Number<'a>) -> Number<'a> {
        self.array.load(slot * self.lanes, self.lanes)
    }

    fn set_part(self, slot: Number<'a>, x: Number<'a>) {
        self.array.set(slot * self.lanes, x);
    }

    fn get(self, point: Number<'a>) -> Complex<'a> {
        Complex::new(self.part(point * 2), self.part(point * 2 + 1))
    }

    fn set(self, point: Number<'a>, x: Complex<'a>) {
        self.set_part(point * 2, x.re);
        self.set_part(point * 2 + 1, x.imaginary());
    }
}

struct Transform<'a> {
    f: Flow<'a>,
    length: i64,
    /// Half the length, for a real line.
    points: i64,
    lanes: i64,
    /// The cosines and sines of `-2 pi k / length`.
    roots: [Array<'a>; 2],
}

/// One `hloc.fft`, cut into blocks of lines.
pub struct Plan {
    op: Op,
    kind: FftKind,
    element: Element,
    /// Of the operands, and of the results.
    axes: [usize; 2],
    length: i64,
    points: i64,
    lines: i64,
    lanes: i64,
    /// The lines of a block: a whole number of vectors.
    block: i64,
}

pub fn emit(b: &Code, frame: &Frame) -> Result<()> {
    let (cursor, plan) = (Cursor::new(b), Plan::new(frame.kernel, 1, b.target()));
    let (f, blocks) = (cursor.flow(), (plan.lines + plan.block - 1) / plan.block);
    distribute(f, frame, plan.op.operand(0).dims()[0] * blocks, plan.cycles(plan.block), |workspace, item| {
        let (outer, first) = (item / blocks, (item % blocks * plan.block).min(plan.lines - plan.block));
        let (element, count) = plan.memory();
        plan.emit_block([&frame.operands, &frame.results], workspace.array(element, count), outer, first);
    });
    Ok(())
}

impl Plan {
    /// For a kernel whose lines are transformed in this many equal `tiles`.
    pub fn new(kernel: Kernel, tiles: i64, target: &MachineModel) -> Self {
        let op = kernel.0.body().returned()[0].defining_op().expect("the kernel returns its transform");
        let kind = op.str_attr("kind").and_then(FftKind::from_name).expect("hloc.fft has a kind");
        let axes = ["axis", "result_axis"].map(|name| if op.int_attr(name) == Some(1) { 1 } else { 2 });
        let (element, length) = (op.operand(0).element(), op.operand(op.operand_count() - 1).shape().count());
        let (points, lines) =
            (if kind == FftKind::Fft { length } else { length / 2 }, op.operand(0).dims()[3 - axes[0]]);
        let lanes = lanes_for(lines / tiles, target.lanes(element));
        // Where lines are columns, each visit to a row takes several cache lines, for as many vectors of lines.
        let wanted = if axes.contains(&1) { WORKSPACE_BYTES / (2 * points * element.bytes()) } else { 1 };
        let block = lanes_for(lines / 2, lanes_for(wanted, VISIT_BYTES / element.bytes())).max(lanes);
        Self { op, kind, element, axes, length, points, lines, lanes, block }
    }

    pub fn tasks_worth(&self, machine: &MachineModel) -> i64 {
        tasks_worth(machine, self.cycles(self.lines))
    }

    fn cycles(&self, lines: i64) -> i64 {
        4 * lines / self.lanes * self.points * i64::from(self.points.ilog2() + 1)
    }

    /// The workspace that one block needs.
    pub fn memory(&self) -> (Element, i64) {
        // Whole cache lines keep tasks out of each other's way.
        (self.element, (2 * (self.points + 1) * (self.block + self.lanes) + 15) & !15)
    }

    /// Transforms the rows of one of `tiles` tiles of a matrix.
    pub fn emit_tile(&self, b: &Code, buffers: [&[Pointer]; 2], memory: Pointer, (tile, tiles): (Value, i64)) {
        let cursor = Cursor::new(b);
        let (f, height) = (cursor.flow(), self.lines / tiles);
        let start = f.number(tile, Element::I64) * height;
        f.tiles(height, self.block, |first| self.emit_block(buffers, f.array(memory), f.int(0), start + first));
    }

    fn emit_block<'a>(
        &self,
        [operands, results]: [&[Pointer]; 2],
        memory: Array<'a>,
        outer: Number<'a>,
        first: Number<'a>,
    ) {
        let Self { op, kind, length, points, lines, lanes, .. } = *self;
        let (f, vectors, (sources, roots)) = (memory.flow(), self.block / lanes, operands.split_at(operands.len() - 2));
        let transform = Transform { f, length, points, lanes, roots: [f.array(roots[0]), f.array(roots[1])] };
        let lines_of = |pointer: Pointer, value: Value, axis: usize| {
            let length = value.dims()[axis];
            let (line_stride, element_stride) = if axis == 1 { (1, lines) } else { (length, 1) };
            let start = f.array(pointer).at(outer * (length * lines) + first * line_stride);
            Lines { start, length, lanes, line_stride, element_stride }
        };
        let buffer = |index| Buffer { array: memory.at(f.int(index) * (2 * (points + 1) * lanes)), lanes };
        for (&source, part) in sources.iter().zip(0..) {
            lines_of(source, op.operand(0), self.axes[0])
                .load_block(vectors, |vector, at, x| buffer(vector + 1).set_part(at * sources.len() as i64 + part, x));
        }
        // An odd number of passes moves each vector of lines one buffer down, which frees its own for the next.
        let moves = transform.radices().len() as i64 % 2;
        f.each(0, vectors, |vector| {
            if kind == FftKind::Irfft {
                transform.tangle(buffer(vector + 1));
            }
            let result = transform.passes([buffer(vector + 1), buffer(vector * moves)]);
            if kind == FftKind::Rfft {
                transform.untangle(result);
            }
        });
        let scale = op.attr("scale").and_then(|scale| scale.as_float()).unwrap_or(1.0);
        for (&target, part) in results.iter().zip(0..) {
            lines_of(target, op.result(0), self.axes[1]).store_block(vectors, |vector, at| {
                let x = buffer(vector + (1 - moves)).part(if kind == FftKind::Irfft { at ^ 1 } else { at * 2 + part });
                if scale == 1.0 { x } else { x * scale }
            });
        }
    }
}

impl<'a> Transform<'a> {
    fn root(&self, k: impl Operand<'a>) -> Complex<'a> {
        Complex::new(self.roots[0].get(k), self.roots[1].get(k)).splat(self.lanes)
    }

    /// With 16 registers, radix 8 pays only as the first pass, which has no twiddles.
    fn radices(&self) -> Vec<i64> {
        let (mut radices, mut rest) = (Vec::new(), self.points);
        while rest > 1 {
            let radix = match rest.trailing_zeros() {
                0 => (3..=rest).find(|factor| rest % factor == 0).unwrap_or(rest),
                1 => 2,
                twos if twos % 2 == 1 || twos > 4 && self.f.target().vector_registers >= 32 => 8,
                _ => 4,
            };
            radices.push(radix);
            rest /= radix;
        }
        radices
    }

    /// Transforms the first buffer, and gives the one that ends up with the result.
    fn passes(&self, [mut from, mut to]: [Buffer<'a>; 2]) -> Buffer<'a> {
        // Point `k * count + j` is frequency `k` of the subsequence `j`, which has `done` points.
        let mut done = 1;
        for radix in self.radices() {
            let count = self.points / (done * radix);
            self.f.each(0, done, |k| {
                self.f.each(0, count, |j| {
                    let input = |q: i64| {
                        let x = from.get(k * (radix * count) + j + q * count);
                        if q == 0 || done == 1 { x } else { x * self.root(k * (q * count * self.length / self.points)) }
                    };
                    let outputs = butterfly::transform(&(0..radix).map(input).collect::<Vec<_>>());
                    (0..radix).zip(outputs).for_each(|(p, x)| to.set(k * count + j + p * done * count, x));
                });
            });
            (from, to, done) = (to, from, done * radix);
        }
        from
    }

    /// Runs `change` on each point `k` and the conjugate of its mirror image, and stores what it gives for the two.
    fn each_pair(
        &self,
        buffer: Buffer<'a>,
        change: impl FnOnce(Number<'a>, Complex<'a>, Complex<'a>) -> [Complex<'a>; 2],
    ) {
        self.f.each(0, self.points / 2 + 1, |k| {
            let mirror = self.f.int(self.points) - k;
            let [near, far] = change(k, buffer.get(k), buffer.get(mirror).conjugate());
            buffer.set(mirror, far);
            buffer.set(k, near);
        });
    }

    /// From the transform of `even + i odd` samples to that of the real line.
    fn untangle(&self, buffer: Buffer<'a>) {
        buffer.set(self.f.int(self.points), buffer.get(self.f.int(0)));
        self.each_pair(buffer, |k, x, y| {
            let (even, odd, half) = (x + y, (x - y).times_minus_i() * self.root(k), x.re.like(0.5));
            [(even + odd).scaled(half), (even - odd).scaled(half).conjugate()]
        });
    }

    /// The way back. It exchanges real and imaginary parts, so that the forward passes invert.
    fn tangle(&self, buffer: Buffer<'a>) {
        for point in [0, self.points].map(|point| self.f.int(point)) {
            buffer.set(point, buffer.get(point).re.into());
        }
        self.each_pair(buffer, |k, x, y| {
            let (even, odd) = (x + y, ((x - y) * self.root(k).conjugate()).times_minus_i());
            [even - odd, (even + odd).conjugate()].map(|z| Complex::new(z.imaginary(), z.re))
        });
    }
}
