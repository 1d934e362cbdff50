//! What a float lies between unless it is NaN, as far as the instructions that made it show.

use hloc_dialects::ir::Value;

use crate::builder::FloatTest;
use crate::formulas::Number;

const DEPTH: usize = 10;
const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

impl Number<'_> {
    pub(super) fn bounds(self) -> [f64; 2] {
        self.bounds_of(self.value, DEPTH)
    }

    fn bounds_of(self, value: Value, depth: usize) -> [f64; 2] {
        if let Some(constant) = self.with(value).as_constant() {
            return if constant.is_nan() { ANY } else { [constant; 2] };
        }
        let Some(op) = value.defining_op().filter(|_| depth > 0) else { return ANY };
        let of = |operand: usize| self.bounds_of(op.operand(operand), depth - 1);
        let sizes = |[low, high]: [f64; 2]| [low.max(-high).max(0.0), high.max(-low)];
        // The caller's mode may round either way.
        let ulp = self.by_format(f32::EPSILON.into(), f64::EPSILON);
        let rounded = |[low, high]: [f64; 2]| {
            let ends = [low - low.abs() * ulp, high + high.abs() * ulp];
            [0, 1].map(|at| if ends[at].is_nan() { ANY[at] } else { ends[at] })
        };
        match op.name() {
            "llvm.fneg" => {
                let [low, high] = of(0);
                [-high, -low]
            }
            "llvm.intr.fabs" => sizes(of(0)),
            "llvm.fmul" if op.operand(0) == op.operand(1) => rounded(sizes(of(0)).map(|end| end * end)),
            "llvm.fadd" | "llvm.fsub" | "llvm.fmul" => {
                let Some(by) = self.with(op.operand(1)).as_constant() else { return ANY };
                let [low, high] = of(0);
                rounded(match op.name() {
                    "llvm.fadd" => [low + by, high + by],
                    "llvm.fsub" => [low - by, high - by],
                    _ if by < 0.0 => [high * by, low * by],
                    _ => [low * by, high * by],
                })
            }
            "llvm.intr.minimum" | "llvm.intr.maximum" => {
                clipped(of(0), self.with(op.operand(1)).as_constant(), op.name() == "llvm.intr.maximum")
            }
            // What `at_most` and `at_least` make.
            "llvm.select" => {
                let same_operands = |test: &hloc_dialects::ir::Op| test.operands() == op.operands()[1..];
                let test =
                    op.operand(0).made_by("llvm.fcmp").filter(same_operands).and_then(|it| it.int_attr("predicate"));
                match [FloatTest::Olt, FloatTest::Ogt].iter().position(|&known| Some(known as i64) == test) {
                    Some(at) => clipped(of(2), self.with(op.operand(1)).as_constant(), at == 1),
                    None => ANY,
                }
            }
            _ => ANY,
        }
    }
}

fn clipped(ends: [f64; 2], limit: Option<f64>, is_least: bool) -> [f64; 2] {
    match limit.filter(|limit| !limit.is_nan()) {
        Some(limit) => ends.map(|end| if is_least { end.max(limit) } else { end.min(limit) }),
        None => ANY,
    }
}
