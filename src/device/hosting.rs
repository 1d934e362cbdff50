//! What a PJRT host asks of a program beyond its arrays: where its tokens are, its cost, and its optimized form.

use anyhow::Result;
use hloc_dialects::ir::{Attr, Context, Loc, Op, PrintOptions, Type};
use hloc_dialects::op;
use hloc_dialects::ops::Builder;
use serde::{Deserialize, Serialize};

use crate::interface::{EntryPoint, Slot};
use crate::{Artifact, Lowered, Options, Source, flops, pipeline};

/// Stored with an executable. Those of hloc 0.1 have none of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hosting {
    /// Ascending positions among a host's inputs and outputs. A token takes no slot in the compiled code.
    pub token_inputs: Vec<usize>,
    pub token_outputs: Vec<usize>,
    pub flops: Option<f64>,
}

fn token_positions(types: Vec<Type>) -> Vec<usize> {
    fn leaves(ty: Type) -> Vec<Type> {
        ty.as_tuple().map_or(vec![ty], |members| members.into_iter().flat_map(leaves).collect())
    }
    types.into_iter().flat_map(leaves).enumerate().filter(|(_, ty)| ty.is_token()).map(|(index, _)| index).collect()
}

/// `arrays` as a host lists them, with `None` at each token.
pub fn with_tokens<T>(arrays: impl IntoIterator<Item = T>, tokens: &[usize]) -> Vec<Option<T>> {
    let mut all: Vec<Option<T>> = arrays.into_iter().map(Some).collect();
    tokens.iter().for_each(|&position| all.insert(position.min(all.len()), None));
    all
}

impl Hosting {
    /// Compiles the first export.
    pub fn compile(source: Source, options: &Options) -> Result<(Artifact, Self)> {
        let (context, export) = (Context::new(), &options.exports[0]);
        let module = pipeline::read(source)?;
        let (inputs, outputs) = hloc_normalize::entry::find(module, export.function.as_deref())?.signature();
        let mut entry = pipeline::to_stablehlo(module, export, options)?;
        let hosting = Self {
            token_inputs: token_positions(inputs),
            token_outputs: token_positions(outputs),
            flops: Some(flops::count(module).flops),
        };
        pipeline::to_llvm_dialect(module, &mut entry, options)?;
        Ok((Lowered::new(context, vec![(module, entry)], options).to_artifact()?, hosting))
    }

    pub fn has_tokens(&self) -> bool {
        !self.token_inputs.is_empty() || !self.token_outputs.is_empty()
    }

    /// A module with the host's signature, whose body is one call of the machine code.
    pub fn outline(&self, entry: &EntryPoint) -> String {
        let _context = Context::new();
        let types = |slots: &[Slot], tokens: &[usize]| -> Vec<Type> {
            let all = with_tokens(slots, tokens).into_iter();
            all.map(|slot| slot.map_or_else(Type::token, |slot| slot.shape().ty())).collect()
        };
        let inputs =
            types(&entry.inputs[..entry.inputs.len().saturating_sub(entry.is_seeded.into())], &self.token_inputs);
        let module = Op::new_module(Loc::unknown());
        let main = Builder::at_end(module.body(), Loc::unknown()).function("main", &inputs, |b, arguments| {
            let target = [("call_target_name", Attr::string("hloc_executable"))];
            b.op(op::CUSTOM_CALL, arguments, &types(&entry.outputs, &self.token_outputs), &target, &[]).results()
        });
        main.remove_attr("sym_visibility");
        module.print(PrintOptions::default())
    }
}
