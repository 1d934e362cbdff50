//! Structured control flow, rebuilt around copies of its regions, whose ops are lowered afterwards.

use hloc_dialects::Result;
use hloc_dialects::ir::{Block, Element, Op, Region, Shape, Value};
use hloc_dialects::ops::{Builder, Kind};

pub const OPS: &[&str] =
    &["scf.condition", "scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while", "scf.yield"];

pub fn lower(b: &Builder, op: Op) -> Result<Vec<Value>> {
    if op.regions().into_iter().any(|region| region.blocks().len() > 1) {
        hloc_dialects::refuse!(op, "{} has a region of several blocks; use structured control flow", op.name());
    }
    let x = op.operands();
    let branch =
        |region: Region| b.region(&[], |b, _| region.first_block().map_or(Vec::new(), |block| b.inline(block, &[])));
    let mut branches = op.regions().into_iter().map(branch);
    Ok(match op.name() {
        "scf.if" => b.create(&Kind::If, &x, &op.result_types(), &branches.collect::<Vec<_>>()).results(),
        "scf.index_switch" => {
            // The default region comes first here, and last in `case`.
            let default = branches.next();
            let cases = op.ints_attr("cases").unwrap_or_default();
            let number = |number: usize| b.full_int(&Shape::scalar(Element::I32), number as i64);
            let matching = |rest, (at, &case): (usize, &i64)| b.select(b.eq(x[0], b.index(case)), number(at), rest);
            let index = cases.iter().enumerate().fold(number(cases.len()), matching);
            b.create(&Kind::Case, &[index], &op.result_types(), &branches.chain(default).collect::<Vec<_>>()).results()
        }
        "scf.for" => {
            let (limit, step) = (x[1], x[2]);
            let counted = Element::unsigned(limit.element().bits()).filter(|_| op.attr("unsignedCmp").is_some());
            let comparable = |b: &Builder, x: Value| counted.map_or(x, |element| b.convert(x, element));
            let condition = |b: &Builder, carries: &[Value]| b.lt(comparable(b, carries[0]), comparable(b, limit));
            let body = |b: &Builder, carries: &[Value]| {
                let next = b.inline(op.body(), carries);
                [vec![b.add(carries[0], step)], next].concat()
            };
            b.while_loop(&[&x[..1], &x[3..]].concat(), condition, body).results().split_off(1)
        }
        "scf.while" => while_loop(b, &x, op.region(0).block(), op.loop_body()),
        _ => b.inline(op.body(), &[]),
    })
}

/// `before` gives the condition and then the arguments of `after`, which are also the results.
fn while_loop(b: &Builder, inits: &[Value], before: Block, after: Block) -> Vec<Value> {
    if before.returned()[1..] == before.arguments() {
        return b
            .while_loop(inits, |b, carries| b.inline(before, carries)[0], |b, carries| b.inline(after, carries))
            .results();
    }
    let body = |b: &Builder, carries: &[Value]| b.inline(before, &b.inline(after, &carries[1..]));
    b.while_loop(&b.inline(before, inits), |_, carries| carries[0], body).results().split_off(1)
}
