//! `hloc.kernel`: ops that become one function, which reads its operands from memory and writes its results there.
//!
//! ```mlir
//! %y = "hloc.kernel"(%x) ({
//! ^bb0(%a: tensor<8xf32>):
//!   %0 = stablehlo.exponential %a : tensor<8xf32>
//!   stablehlo.return %0 : tensor<8xf32>
//! }) {family = "loop"} : (tensor<8xf32>) -> tensor<8xf32>
//! ```

use rustc_hash::FxHashSet;

use super::{Builder, Kind, types_of};
use crate::ir::{Attr, Block, Mapping, Op, Region, Value};
use crate::op;

#[derive(Clone, Copy)]
pub struct Kernel(pub Op);

impl Kernel {
    /// Which emitter writes its code.
    pub fn family(self) -> &'static str {
        self.0.str_attr("family").unwrap_or_default()
    }

    /// The ops inside, without the terminator.
    pub fn ops(self) -> Vec<Op> {
        let mut ops = self.0.body().ops();
        ops.pop();
        ops
    }
}

/// Builds a kernel of copies of `ops`, which are in order, that returns `results`. The originals stay.
///
/// Splat constants are copied in too; every other value from outside becomes an operand, in order of first use.
pub fn wrap_in_kernel(b: &Builder, family: &str, ops: &[Op], results: &[Value]) -> Op {
    let block = Block::new(&[], b.loc);
    let inner = Builder::at_end(block, b.loc);
    let (mut mapping, mut operands) = (Mapping::default(), Vec::new());
    let members: FxHashSet<Op> = ops.iter().copied().collect();
    let used = ops.iter().flat_map(|op| op.operands().into_iter().chain(op.captures())).chain(results.iter().copied());
    for value in used.filter(|value| value.defining_op().is_none_or(|op| !members.contains(&op))) {
        mapping.entry(value).or_insert_with(|| match value.literal().filter(|literal| literal.is_splat()) {
            Some(literal) => inner.constant(literal),
            None => {
                operands.push(value);
                block.add_argument(value.ty(), value.loc())
            }
        });
    }
    for &op in ops {
        inner.copy(op, &mut mapping);
    }
    let returned: Vec<Value> = results.iter().map(|result| mapping[result]).collect();
    inner.create(&Kind::Return, &returned, &[], &[]);
    b.op(op::KERNEL, &operands, &types_of(results), &[("family", Attr::string(family))], &[Region::new(&[block])])
}
