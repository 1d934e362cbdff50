//! `func.func`, and what becomes of one that cannot be read.

use super::attributes::{Fields, dictionary};
use super::foreign::BRANCHES;
use super::operations::Argument;
use super::{Parsed, Parser, fault};
use crate::ir::{Attr, Block, Op, Region, Type};
use crate::read::draft::Draft;

impl<'a> Parser<'a> {
    /// A function with branches is lowered code, which MLIR's own parser reads.
    pub(super) fn function_or_fallback(&mut self, block: Block) -> Parsed<Op> {
        let start = self.text.start();
        match self.op_after_names(block, 0) {
            Err(fault) if fault.message == BRANCHES && self.depth <= 1 => self.upstream_op(start, block).or(Err(fault)),
            parsed => parsed,
        }
    }

    /// `private @name(%a: type {attributes}, ...) -> (type {attributes}, ...) attributes {...} { body }`
    pub(super) fn function(&mut self, draft: &mut Draft) -> Parsed<()> {
        if let Some(visibility) = ["public", "private", "nested"].into_iter().find(|word| self.text.eat(word)) {
            draft.set("sym_visibility", Attr::string(visibility));
        }
        draft.set("sym_name", Attr::string(&self.text.symbol()?));
        let (arguments, argument_fields): (Vec<_>, Vec<_>) = self.parenthesized(Self::parameter)?.into_iter().unzip();
        let (results, result_fields): (Vec<_>, Vec<_>) = match self.text.eat("->") {
            true if self.text.peek() == b'(' => self.parenthesized(|at| Ok((at.ty()?, at.optional_fields()?)))?,
            true => vec![(self.ty()?, Fields::new())],
            false => Vec::new(),
        }
        .into_iter()
        .unzip();
        let inputs: Vec<Type> = arguments.iter().map(|argument| argument.ty).collect();
        draft.set("function_type", Attr::of_type(Type::function(&inputs, &results)));
        for (name, fields) in [("arg_attrs", argument_fields), ("res_attrs", result_fields)] {
            if fields.iter().any(|fields| !fields.is_empty()) {
                draft.set(name, Attr::array(&fields.iter().map(dictionary).collect::<Vec<_>>()));
            }
        }
        draft.attributes.extend(self.keyword_fields()?);
        let has_body = self.text.peek() == b'{' && !self.text.sees("{-#");
        draft.regions = vec![if has_body { self.function_body(&arguments)? } else { Region::new(&[]) }];
        Ok(())
    }

    /// A declaration's parameters have no names.
    fn parameter(&mut self) -> Parsed<(Argument<'a>, Fields)> {
        let at = self.text.start();
        let mut name = "";
        if self.text.peek() == b'%' {
            name = self.text.sigil_name(b'%', "the name of an argument")?;
            self.text.expect(":")?;
        }
        let (ty, fields) = (self.ty()?, self.optional_fields()?);
        Ok((Argument { name, at, ty, loc: self.trailing_location(self.place(at))? }, fields))
    }

    /// If a wrong guess at an unknown op derails the parser, only the unknown ops are kept, to be refused if reached.
    fn function_body(&mut self, arguments: &[Argument<'a>]) -> Parsed<Region> {
        let start = self.text.start();
        if let Some(unnamed) = arguments.iter().find(|argument| argument.name.is_empty()) {
            return fault(unnamed.at, "an argument of a function with a body needs a name, as in '%x: tensor<f32>'");
        }
        self.guessed.clear();
        match self.region(Some(arguments)) {
            Err(fault) if !self.guessed.is_empty() => {
                self.text.at = start;
                self.text.skip_brackets().or(Err(fault))?;
                let types: Vec<Type> = arguments.iter().map(|argument| argument.ty).collect();
                let block = Block::new(&types, self.place(start));
                self.guessed.iter().for_each(|&(name, loc)| block.append(Op::new(name, loc, &[], &[], &[], &[])));
                Ok(Region::new(&[block]))
            }
            parsed => parsed,
        }
    }
}
