//! Replaces tuples by their members, and drops tokens: ops with effects keep their order in the program.
//!
//! ```text
//! func @f(%t: tuple<A, !token, tuple<B>>)    =>    func @f(%a: A, %b: B)
//! ```

use hloc_common::split::{Groups, Splitting};
use hloc_dialects::ir::{Attr, Op, Type, Value};
use hloc_dialects::ops::{Builder, Kind};
use hloc_dialects::{Result, op};

const TUPLES: Splitting = Splitting { parts: members, rule };

pub fn flatten_tuples(module: Op) -> Result<()> {
    module.functions().into_iter().for_each(renumber_aliases);
    TUPLES.run(module)
}

/// An argument names the result that it may alias by a position that counts tokens.
fn renumber_aliases(function: Op) {
    const ALIAS: &str = "tf.aliasing_output";
    let (results, Some(arguments)) = (function.signature().1, function.attr("arg_attrs").and_then(Attr::as_array))
    else {
        return;
    };
    let renumber = |attributes: Attr| {
        let mut fields = attributes.as_dictionary().unwrap_or_default();
        for (_, value) in fields.iter_mut().filter(|(name, _)| *name == ALIAS) {
            let position = value.as_int().unwrap_or(0);
            let tokens = results.iter().take(position as usize).filter(|ty| ty.is_token()).count();
            *value = Attr::typed_int(position - tokens as i64, value.ty());
        }
        Attr::dictionary(&fields)
    };
    if results.iter().any(|ty| ty.is_token()) {
        function.set_attr("arg_attrs", Attr::array(&arguments.into_iter().map(renumber).collect::<Vec<_>>()));
    }
}

fn members(ty: Type) -> Option<Vec<Type>> {
    if ty.is_token() {
        return Some(Vec::new());
    }
    Some(ty.as_tuple()?.into_iter().flat_map(|member| TUPLES.types(member)).collect())
}

fn rule(_: &Builder, op: Op, operands: &[Vec<Value>]) -> Result<Option<Groups>> {
    Ok(match op.kind() {
        Kind::Tuple => Some(vec![operands.concat()]),
        Kind::GetTupleElement { index } => {
            let types = op.operand(0).ty().as_tuple().unwrap_or_default();
            let start: usize = types[..index].iter().map(|&member| TUPLES.types(member).len()).sum();
            Some(vec![operands[0][start..][..TUPLES.types(types[index]).len()].to_vec()])
        }
        Kind::Barrier if operands.concat().is_empty() => Some(operands.to_vec()),
        Kind::Other(op::AFTER_ALL | op::CREATE_TOKEN) => Some(vec![Vec::new()]),
        Kind::CustomCall { .. } => {
            // Layouts are listed per operand and result, tokens included.
            for (name, values) in [("operand_layouts", op.operands()), ("result_layouts", op.results())] {
                let Some(layouts) = op.attr(name).and_then(|list| list.as_array()) else { continue };
                if layouts.len() == values.len() {
                    let kept = layouts.into_iter().zip(values).filter(|(_, value)| !value.ty().is_token());
                    op.set_attr(name, Attr::array(&kept.map(|(layout, _)| layout).collect::<Vec<_>>()));
                }
            }
            None
        }
        _ => None,
    })
}
