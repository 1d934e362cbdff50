//! Replaces tuples by their members, and drops tokens: ops with effects keep their order in the program.
//!
//! ```text
//! func @f(%t: tuple<A, !token, tuple<B>>)    =>    func @f(%a: A, %b: B)
//! ```

use hloc_dialects::Result;
use hloc_dialects::ir::{Op, Type, Value};
use hloc_dialects::ops::{Builder, Kind};

use crate::split::{Groups, Splitting};

const TUPLES: Splitting = Splitting { parts: members, rule };

pub fn flatten_tuples(module: Op) -> Result<()> {
    TUPLES.run(module)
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
        Kind::Other("stablehlo.after_all" | "stablehlo.create_token") => Some(vec![Vec::new()]),
        Kind::CustomCall { .. } => {
            // Layouts are listed per operand and result, tokens included.
            for (name, values) in [("operand_layouts", op.operands()), ("result_layouts", op.results())] {
                let Some(layouts) = op.attr(name).and_then(|list| list.as_array()) else { continue };
                if layouts.len() == values.len() {
                    let kept = layouts.into_iter().zip(values).filter(|(_, value)| !value.ty().is_token());
                    op.set_attr(
                        name,
                        hloc_dialects::ir::Attr::array(&kept.map(|(layout, _)| layout).collect::<Vec<_>>()),
                    );
                }
            }
            None
        }
        _ => None,
    })
}
