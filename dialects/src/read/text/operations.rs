//! Ops, regions, and the names of values.

use super::{Parsed, Parser, fault};
use crate::error::counted;
use crate::ir::{Block, Loc, Op, Region, Type, Value};
use crate::op;
use crate::read::draft::Draft;

/// A use of a value, with its place and spelling for messages.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub value: Value,
    pub at: usize,
    pub name: &'a str,
}

/// A block argument that is declared before its region opens.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub name: &'a str,
    pub at: usize,
    pub ty: Type,
    pub loc: Loc,
}

/// `%name` or `%name:count`, left of the `=`.
struct ResultName<'a> {
    name: &'a str,
    at: usize,
    count: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn operation(&mut self, block: Block) -> Parsed<()> {
        let names = self.result_names()?;
        let named = names.iter().fold(0usize, |sum, name| sum.saturating_add(name.count));
        let start = self.text.start();
        let is_symbol =
            self.text.sees("func.func") || self.text.sees("\"func.func\"") || self.text.sees("\"llvm.func\"");
        let op = if is_symbol { self.function_or_fallback(block)? } else { self.op_after_names(block, named)? };
        if named > 0 && named != op.result_count() {
            return fault(start, format!("{} has {}, not {named}", op.name(), counted(op.result_count(), "result")));
        }
        let mut results = op.results().into_iter();
        names.into_iter().try_for_each(|new| self.define(new.name, new.at, results.by_ref().take(new.count).collect()))
    }

    fn result_names(&mut self) -> Parsed<Vec<ResultName<'a>>> {
        if self.text.peek() != b'%' {
            return Ok(Vec::new());
        }
        self.list_until("=", |parser| {
            let at = parser.text.start();
            let name = parser.text.sigil_name(b'%', "the name of a result")?;
            match if parser.text.eat(":") { parser.text.integer()? } else { 1 } {
                count @ 1.. => Ok(ResultName { name, at, count: count as usize }),
                _ => fault(at, "a name must stand for at least one result"),
            }
        })
    }

    pub(super) fn op_after_names(&mut self, block: Block, named: usize) -> Parsed<Op> {
        let start = self.text.start();
        let mut draft = Draft::new("", self.place(start));
        if self.text.peek() == b'"' {
            draft.name = self.text.string()?;
            self.generic(&mut draft)?;
        } else {
            let name = self.op_name()?;
            draft.name = match name {
                "module" => "builtin.module".to_owned(),
                "call" | "return" | "func" => format!("func.{name}"),
                _ => name.to_owned(),
            };
            let stem = name.strip_prefix("mhlo.");
            let is_ours = op::find(&stem.map_or(name.to_owned(), |stem| format!("stablehlo.{stem}"))).is_some()
                || matches!(stem, Some("copy" | "topk" | "add_dependency"))
                || stem.is_some_and(|stem| op::find(&format!("chlo.{stem}")).is_some())
                || name.starts_with("hloc.");
            if is_ours {
                self.pretty(&mut draft)?;
            } else if !self.structured(&mut draft)? {
                if crate::ir::is_registered(name) || name == "unrealized_conversion_cast" {
                    return self.upstream_op(start, block);
                }
                self.guess(name, &mut draft, named)?;
            }
        }
        draft.loc = self.trailing_location(draft.loc)?;
        draft.append_to(block).or_else(|error| fault(start, error.message))
    }

    fn op_name(&mut self) -> Parsed<&'a str> {
        let start = self.text.start();
        let name = self.text.expect_word("an op")?;
        if !name.contains('.') && !matches!(name, "module" | "call" | "return" | "func" | "unrealized_conversion_cast")
        {
            self.text.at = start;
            return self.text.expected("an op, such as 'func.func' or 'stablehlo.add'");
        }
        Ok(name)
    }

    /// `(operands) <{properties}> (regions) {attributes} : (types) -> types`
    fn generic(&mut self, draft: &mut Draft) -> Parsed<()> {
        let operands = self.parenthesized(Self::operand)?;
        if self.text.peek() == b'[' {
            return fault(self.text.at, super::foreign::BRANCHES);
        }
        if self.text.eat("<") {
            draft.attributes = self.optional_fields()?;
            self.text.expect(">")?;
        }
        if self.text.peek() == b'(' {
            draft.regions = self.parenthesized(|parser| parser.region(None))?;
        }
        draft.attributes.extend(self.optional_fields()?);
        self.functional_type(draft, &operands)
    }

    /// `: (types) -> types`
    pub(super) fn functional_type(&mut self, draft: &mut Draft, operands: &[Operand]) -> Parsed<()> {
        self.text.expect(":")?;
        let at = self.text.start();
        let (inputs, results) = self.function_type()?;
        draft.results = results;
        resolve(draft, operands, &inputs, at)
    }

    pub(super) fn operand(&mut self) -> Parsed<Operand<'a>> {
        let at = self.text.start();
        let name = self.text.sigil_name(b'%', "a value")?;
        let mut index = 0;
        if self.text.byte(self.text.at) == b'#' {
            self.text.at += 1;
            index = self.text.digits().parse().unwrap_or(usize::MAX);
        }
        match self.values.get(name).map(|(values, _)| (values.get(index), values.len())) {
            Some((Some(&value), _)) => Ok(Operand { value, at, name: self.text.since(at) }),
            Some((None, count)) => fault(at, format!("{name} has only {}, counted from #0", counted(count, "result"))),
            None => fault(at, format!("{name} is not defined before this use")),
        }
    }

    /// `%a, %b, ...`, maybe none. A comma that no value follows is left.
    pub(super) fn operands(&mut self) -> Parsed<Vec<Operand<'a>>> {
        let mut operands = Vec::new();
        loop {
            let mut ahead = self.text;
            if !operands.is_empty() && !ahead.eat(",") || ahead.peek() != b'%' {
                return Ok(operands);
            }
            self.text = ahead;
            operands.push(self.operand()?);
        }
    }

    /// `%name: type`
    pub(super) fn argument(&mut self) -> Parsed<Argument<'a>> {
        let at = self.text.start();
        let name = self.text.sigil_name(b'%', "the name of an argument")?;
        self.text.expect(":")?;
        let ty = self.ty()?;
        Ok(Argument { name, at, ty, loc: self.trailing_location(self.place(at))? })
    }

    fn define(&mut self, name: &'a str, at: usize, values: Vec<Value>) -> Parsed<()> {
        let hidden = self.values.insert(name, (values, self.depth));
        let is_repeated = hidden.as_ref().is_some_and(|(_, depth)| *depth == self.depth);
        self.defined.push((name, hidden));
        if is_repeated { fault(at, format!("{name} is defined twice")) } else { Ok(()) }
    }

    /// `{ ops }`. Without `arguments`, a `^label(...):` declares them, and `{}` has no block.
    pub(super) fn region(&mut self, arguments: Option<&[Argument<'a>]>) -> Parsed<Region> {
        self.text.expect("{")?;
        if arguments.is_none() && self.text.eat("}") {
            return Ok(Region::new(&[]));
        }
        let outer = self.defined.len();
        let block = self.nested(|parser| parser.block(arguments.unwrap_or_default()));
        for (name, hidden) in self.defined.drain(outer..).rev() {
            match hidden {
                Some(hidden) => self.values.insert(name, hidden),
                None => self.values.remove(name),
            };
        }
        Ok(Region::new(&[block?]))
    }

    fn block(&mut self, arguments: &[Argument<'a>]) -> Parsed<Block> {
        let mut arguments = arguments.to_vec();
        if arguments.is_empty() && self.text.peek() == b'^' {
            self.text.sigil_name(b'^', "the name of a block")?;
            if self.text.peek() == b'(' {
                arguments = self.parenthesized(Self::argument)?;
            }
            self.text.expect(":")?;
        }
        let block = Block::new(&[], Loc::unknown());
        for argument in arguments {
            self.define(argument.name, argument.at, vec![block.add_argument(argument.ty, argument.loc)])?;
        }
        while !self.text.eat("}") {
            match self.text.peek() {
                b'^' => return fault(self.text.at, super::foreign::BRANCHES),
                _ if self.text.at_end() => return self.text.expected("'}'"),
                _ => self.operation(block)?,
            }
        }
        Ok(block)
    }
}

/// Gives `draft` its operands, if they have the `types` written at `at`.
pub fn resolve(draft: &mut Draft, operands: &[Operand], types: &[Type], at: usize) -> Parsed<()> {
    if operands.len() != types.len() {
        return fault(
            at,
            format!(
                "{} has {}, but {}",
                draft.name,
                counted(operands.len(), "operand"),
                counted(types.len(), "operand type")
            ),
        );
    }
    if let Some((wrong, ty)) = operands.iter().zip(types).find(|(operand, ty)| operand.value.ty() != **ty) {
        return fault(wrong.at, format!("{} has type {}, but is used here as {ty}", wrong.name, wrong.value.ty()));
    }
    draft.operands = operands.iter().map(|operand| operand.value).collect();
    Ok(())
}
