//! The first `k` of a long row. A heap holds the best so far, and a vector scan skips all that cannot enter it.

use hloc_dialects::ir::Element;

use super::order::KeyOrder;
use crate::formulas::{Array, Flow, Number, Workspace};

/// Elements tested together; one bit of a word for each.
const CHUNK: i64 = 32;

/// Whether selecting beats sorting the whole row.
pub fn pays(k: i64, length: i64) -> bool {
    length >= 8 * CHUNK && length >= 32 * k
}

type Entry<'a> = [Number<'a>; 2];

fn precedes<'a>([rank, position]: Entry<'a>, other: Entry<'a>) -> Number<'a> {
    rank.lt(other[0]) | (rank.eq(other[0]) & position.lt(other[1]))
}

/// Ranks and positions. Node 1 comes last in the order; the children of node `i` are `2 i` and `2 i + 1`.
struct Heap<'a> {
    f: Flow<'a>,
    size: i64,
    fields: [Array<'a>; 2],
}

impl<'a> Heap<'a> {
    fn get(&self, node: Number<'a>) -> Entry<'a> {
        self.fields.map(|field| field.get(node))
    }

    fn set(&self, node: Number<'a>, entry: Entry<'a>) {
        self.fields.iter().zip(entry).for_each(|(field, value)| field.set(node, value));
    }

    fn replace_last(&self, entry: Entry<'a>) {
        let [node, child] = [self.f.int(1); 2].map(Number::variable);
        let sinks = || {
            let left = (node.get() * 2).min(self.size);
            let right = (left + 1).min(self.size);
            child.set(precedes(self.get(left), self.get(right)).select(right, left));
            node.get().le(self.size / 2) & precedes(entry, self.get(child.get()))
        };
        self.f.repeat_while(sinks, || {
            self.set(node.get(), self.get(child.get()));
            node.set(child.get());
        });
        self.set(node.get(), entry);
    }
}

/// Calls `output` with each place below `k` and the position in `row` of the element that belongs there.
pub fn select<'a>(
    workspace: &Workspace<'a>,
    order: KeyOrder,
    (row, length): (Array<'a>, i64),
    k: i64,
    output: impl FnOnce(Number<'a>, Number<'a>),
) {
    let (f, element) = (row.flow(), order.rank_element());
    let heap = Heap { f, size: k, fields: [element, Element::I64].map(|element| workspace.array(element, k + 1)) };
    let least = f.int(-1i64 << (element.bits() - 1)).cast(element);
    f.each(1, k + 1, |node| heap.set(node, [!least, f.int(length)]));
    let last = || heap.get(f.int(1));
    f.stride(0, length, CHUNK, |next| {
        let start = next.min(length - CHUNK);
        let better = order.rank(row.load(start, CHUNK)).lt(last()[0].splat(CHUNK));
        f.when(better.any() | next.lt(k), || {
            let all = next.lt(k).select(f.int((1i64 << CHUNK) - 1), better.lane_bits().cast(Element::I64));
            let candidates = (all >> (next - start)).variable();
            f.repeat_while(
                || candidates.get().ne(0),
                || {
                    let position = next + candidates.get().count_zeros("cttz");
                    candidates.set(candidates.get() & (candidates.get() - 1));
                    let entry = [order.rank(row.get(position)), position];
                    f.when(precedes(entry, last()), || heap.replace_last(entry));
                },
            );
        });
    });
    f.down(0, k, |place| {
        output(place, last()[1]);
        heap.replace_last([least, f.int(-1)]);
    });
}
