//! `lay-out-sizes`. Callers' arrays are dense at their live sizes, and the program's at their largest.
//!
//! `@main` gets one last argument for each size of its inputs. Nothing else reads or writes a sized array of the caller.

use hloc_common::rewrite::entry;
use hloc_common::sizes::{Failure, Signature, Varying};
use hloc_dialects::ir::{Attr, Element, Op, Shape, Value};
use hloc_dialects::ops::{Builder, wrap_in_kernel};
use hloc_dialects::{Result, keys, op};

pub fn lay_out(module: Op) -> Result<()> {
    let Some(signature) = Signature::of(module) else { return Ok(()) };
    let (main, ty) = (entry(module)?, Shape::scalar(Element::I64).ty());
    let (b, arguments) = (Builder::at_start(main.body(), main.loc()), main.body().arguments());
    let stand_ins: Vec<Op> =
        main.walk().into_iter().filter(|op| op.name() == op::SIZE && op.operand_count() == 0).collect();
    let mut sizes = Vec::new();
    for (number, input) in (0..).zip(&signature.inputs) {
        let argument = main.insert_argument(main.body().argument_count(), ty, main.loc(), &[]);
        let own = || stand_ins.iter().filter(|op| op.int_attr("number") == Some(number));
        let attrs = [("range", Attr::ints(&[input.low, input.high])), ("number", Attr::int(number))];
        let size = b.op(op::SIZE, &[argument], &[ty], &attrs, &[]);
        size.set(keys::PINNED, ());
        own().for_each(|op| op.result(0).replace_uses_with(size.result(0)));
        sizes.push(size.result(0));
    }
    main.update_signature();

    let varies = |list: &[Varying], array: usize| list.iter().any(|it| it.array == array && it.low < it.high);
    let aliases = module.get(keys::ALIASES).unwrap_or_default();
    for (array, &argument) in arguments.iter().enumerate().filter(|(_, argument)| !argument.is_unused()) {
        if varies(&signature.inputs, array)
            || aliases.iter().any(|&(from, to)| from == array && varies(&signature.outputs, to))
        {
            let (uses, spread) = (argument.uses(), moved(&b, op::SPREAD, argument, array, &signature.inputs, &sizes));
            uses.into_iter().for_each(|at| at.op.set_operand(at.index, spread));
        }
    }
    stand_ins.into_iter().for_each(Op::erase);

    // A check of data may fail late, and then nothing may have been written.
    let can_fail =
        main.walk().iter().any(|op| op.name() == op::FAIL && op.int_attr("status") >= Some(Failure::OutOfRange as i64));
    let (end, returned) = (main.body().terminator(), main.body().returned());
    for array in (0..signature.arrays).filter(|&array| can_fail || varies(&signature.outputs, array)) {
        let sizes = &returned[signature.arrays..];
        end.set_operand(
            array,
            moved(&Builder::before(end), op::COMPACT, returned[array], array, &signature.outputs, sizes),
        );
    }
    Ok(())
}

fn moved(b: &Builder, name: &str, x: Value, array: usize, list: &[Varying], sizes: &[Value]) -> Value {
    let own = || list.iter().zip(sizes).filter(|(it, _)| it.array == array && it.low < it.high);
    let operands: Vec<Value> = [x].into_iter().chain(own().map(|(_, &size)| size)).collect();
    let axes = Attr::ints(&own().map(|(it, _)| it.axis as i64).collect::<Vec<_>>());
    let op = b.op(name, &operands, &[x.ty()], &[("axes", axes)], &[]);
    let kernel = wrap_in_kernel(b, "layout", &[op], &op.results());
    op.erase();
    kernel.result(0)
}
