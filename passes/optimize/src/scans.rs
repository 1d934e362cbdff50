//! `expand-cumulative-windows`: `cumsum` and its kin arrive as a `reduce_window` as long as the axis, which is
//! quadratic. This scans short blocks, then the blocks' totals in the same way, which is linear.

use hloc_dialects::Result;
use hloc_dialects::ir::{Op, Value};
use hloc_dialects::ops::{BinaryOp, Builder, Kind, Padding, Window};
use hloc_dialects::target::Target;

const BLOCK: i64 = 8;

struct Scan {
    b: Builder,
    combiner: BinaryOp,
    identity: Value,
    axis: usize,
}

pub fn expand_cumulative_windows(module: Op) -> Result<()> {
    if Target::of(module).optimize {
        crate::regions::ops_outside_kernels(module).into_iter().for_each(|op| _ = expand(op));
    }
    Ok(())
}

fn expand(op: Op) -> Option<()> {
    let Kind::ReduceWindow(window) = op.kind() else { return None };
    let (x, combiner) = (op.operand(0), op.body().as_combiner()?);
    let axis = window.sizes.iter().position(|&size| size > 2 * BLOCK)?;
    let (size, init) = (x.dims()[axis], op.operand(1).splat_float()?);
    let is_identity = match combiner {
        BinaryOp::Add => init == 0.0,
        BinaryOp::Mul => init == 1.0,
        other => matches!(other, BinaryOp::Max | BinaryOp::Min | BinaryOp::And | BinaryOp::Or),
    };
    let backward = window.padding[axis].0 == 0;
    let running = running_window(x.rank(), axis, size, backward);
    (is_identity && window == running && op.result(0).ty() == x.ty()).then(|| {
        let scan = Scan { b: Builder::before(op), combiner, identity: op.operand(1), axis };
        let flip = |x: Value| scan.b.reverse(x, if backward { std::slice::from_ref(&axis) } else { &[] });
        op.replace_with(&[flip(scan.run(flip(x)))]);
    })
}

fn running_window(rank: usize, axis: usize, size: i64, backward: bool) -> Window {
    let mut window = Window::new(&vec![1; rank]);
    (window.sizes[axis], window.padding[axis]) = (size, if backward { (0, size - 1) } else { (size - 1, 0) });
    window
}

impl Scan {
    fn direct(&self, x: Value, axis: usize) -> Value {
        let window = running_window(x.rank(), axis, x.dims()[axis], false);
        self.b.reduce_window(&[x], &[self.identity], window, self.b.combiner(self.combiner, x.element()))[0]
    }

    fn padded(&self, x: Value, low: i64, high: i64) -> Value {
        let only = |amount: i64| (0..x.rank()).map(|axis| if axis == self.axis { amount } else { 0 }).collect();
        self.b.pad(x, self.identity, Padding { low: only(low), high: only(high), interior: only(0) })
    }

    fn run(&self, x: Value) -> Value {
        let (b, axis, mut dims) = (&self.b, self.axis, x.dims());
        let size = dims[axis];
        if size <= BLOCK {
            return self.direct(x, axis);
        }
        let blocks = (size + BLOCK - 1) / BLOCK;
        let padded = self.padded(x, 0, blocks * BLOCK - size);
        dims.splice(axis..=axis, [blocks, BLOCK]);
        let split = b.reshape(padded, &dims);
        let before = self.padded(self.run(b.reduce_with(self.combiner, split, self.identity, &[axis + 1])), 1, -1);
        let outer: Vec<usize> = (0..dims.len()).filter(|&at| at != axis + 1).collect();
        let whole = b.binary(self.combiner, b.broadcast(before, &dims, &outer), self.direct(split, axis + 1));
        b.slice_axis(b.reshape(whole, &padded.dims()), axis, 0, size)
    }
}
