//! Loads whose lanes lie far apart, but next to those of other loads. Each lane's neighbours are read as one row, and
//! the rows are transposed in registers.

use hloc_dialects::ir::Value;

use super::graph::{Node, NodeId};
use super::values::Values;
use crate::builder::{Code, Pointer};
use crate::formulas::{Cursor, transpose};

impl Values {
    /// The value of this load and of some of its neighbours; nothing if it has too few.
    pub(super) fn load_with_neighbours(&mut self, b: &Code, pointer: Pointer, load: NodeId) -> Vec<(NodeId, Value)> {
        let graph = &self.elements.graph;
        let Node::Load { source, count, address } = graph.nodes[load].node.clone() else { unreachable!("a load") };
        let (lanes, element) = (self.lanes_of_index(&address), pointer.element);
        let is_near = self.lane_stride(&address).is_some_and(|stride| (-1..=4).contains(&stride));
        if lanes % 2 != 0 || is_near || element.bytes() < 4 || !address.lies_in(count) {
            return Vec::new();
        }
        let neighbour = |by: i64| {
            let address = address.shifted(by);
            address.lies_in(count).then(|| graph.find(Node::Load { source, count, address }, element))?
        };
        let widest = b.target().lanes(element).min(1 << lanes.trailing_zeros()).min(8);
        let first = -((1..64).take_while(|&by| neighbour(-by).is_some()).count() as i64 % widest);
        let loads: Vec<NodeId> = (first..first + widest).map_while(neighbour).collect();
        if loads.len() < 2 {
            return Vec::new();
        }
        let (width, side) = (loads.len() as i32, loads.len().next_power_of_two() as i64);
        let cursor = Cursor::new(b);
        let mut columns: Vec<Vec<Value>> = vec![Vec::new(); loads.len()];
        for start in (0..lanes).step_by(side as usize) {
            let row = |lane: i64| {
                let row = b.load(pointer, self.index(&address.shifted(first), lane), width.into());
                let picks: Vec<i32> = (0..side as i32).map(|at| if at < width { at } else { -1 }).collect();
                cursor.flow().number(b.shuffle(row, row, &picks), element)
            };
            let square = transpose((start..start + side).map(row).collect());
            columns.iter_mut().zip(square).for_each(|(column, part)| column.push(part.value));
        }
        loads.into_iter().zip(columns.iter().map(|parts| b.concatenate(parts))).collect()
    }
}
