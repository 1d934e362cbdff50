//! Integer arithmetic on positions stays an [`Index`]. A gather at `frame * hop + offset` is then a plain vector
//! load, and the tests that frontends put around an index are decided by its range.

use hloc_dialects::ir::Element;
use hloc_dialects::ops::{BinaryOp, Direction, Kind};

use super::graph::{Graph, Node, NodeId};
use super::index::Index;

/// Far from where anything wraps, in the program or in an index.
fn is_modest(index: &Index) -> bool {
    let modest = |value: i64| i32::try_from(value).is_ok();
    modest(index.range.0)
        && modest(index.range.1)
        && modest(index.offset)
        && index.terms.iter().all(|term| modest(term.1))
}

fn holds_positions(element: Element) -> bool {
    matches!(element, Element::I32 | Element::I64)
}

impl Graph {
    fn as_index(&self, node: NodeId) -> Option<Index> {
        let element = Some(self.nodes[node].element).filter(|&element| holds_positions(element))?;
        let index = match &self.nodes[node].node {
            Node::Position(index) => index.clone(),
            Node::Bits(bits) => Index::constant(element.extend(*bits)),
            _ => return None,
        };
        is_modest(&index).then_some(index)
    }

    /// The op's result, if its operands are positions and it is one too, or a known truth.
    pub(super) fn fold_positions(&mut self, kind: &Kind, operands: &[NodeId], element: Element) -> Option<NodeId> {
        let x: Vec<Index> = operands.iter().map(|&operand| self.as_index(operand)).collect::<Option<_>>()?;
        let difference = || self.add(&x[0], &x[1].scaled(-1));
        let result = match *kind {
            Kind::Convert => x[0].clone(),
            Kind::Binary(BinaryOp::Add) => self.add(&x[0], &x[1]),
            Kind::Binary(BinaryOp::Sub) => difference(),
            Kind::Binary(BinaryOp::Mul) => match (x[0].as_constant(), x[1].as_constant()) {
                (Some(factor), _) => x[1].scaled(factor),
                (_, factor) => x[0].scaled(factor?),
            },
            Kind::Compare { direction, .. } => return Some(self.truth(sign_decides(direction, difference().range)?)),
            _ => return None,
        };
        let node = |index: Index| {
            index.as_constant().map_or(Node::Position(index), |value| Node::Bits(element.truncate(value as u64)))
        };
        (holds_positions(element) && is_modest(&result)).then(|| self.node(node(result), element))
    }
}

/// How every number in a range compares with zero, if all do alike.
fn sign_decides(direction: Direction, (low, high): (i64, i64)) -> Option<bool> {
    let holds = |value: i64| match direction {
        Direction::Eq => value == 0,
        Direction::Ne => value != 0,
        Direction::Lt => value < 0,
        Direction::Le => value <= 0,
        Direction::Gt => value > 0,
        Direction::Ge => value >= 0,
    };
    [high, 0.max(low).min(high)].into_iter().all(|value| holds(value) == holds(low)).then(|| holds(low))
}
