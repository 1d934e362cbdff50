//! Ops whose pretty form this reader does not know: upstream's, which MLIR parses, and unknown ones.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::aliases::Aliased;
use super::{Cursor, Parsed, Parser, fault};
use crate::ir::{Block, Op, Type};
use crate::read::draft::Draft;

pub const BRANCHES: &str = "StableHLO has no branches between blocks; use stablehlo.if, case and while";

/// The `%values`, `#attributes` and `!types` that `text` names, each once, with the place of the first use.
fn names_in(mut text: Cursor<'_>) -> Parsed<Vec<(&str, usize)>> {
    let (mut seen, mut names) = (FxHashSet::default(), Vec::new());
    while !text.at_end() {
        let (at, sigil) = (text.at, text.peek());
        // MLIR makes room for as many results as a use such as `%a#2` implies.
        if sigil == b'#' && (Cursor { at: at + 1, ..text }).digits().len() > 6 {
            return fault(at, "no op has this many results");
        } else if !matches!(sigil, b'%' | b'#' | b'!') {
            text.skip_token()?;
        } else if let Ok(name) = text.sigil_name(sigil, "")
            && seen.insert(name)
        {
            names.push((name, at));
        }
    }
    Ok(names)
}

impl<'a> Parser<'a> {
    /// Skips the op at `start` up to its location, and returns a cursor over it.
    fn statement(&mut self, start: usize) -> Parsed<Cursor<'a>> {
        self.text.at = start;
        self.text.skip_statement()?;
        Ok(Cursor { text: &self.text.text[..self.text.at], at: start })
    }

    /// Hands the op at `start` to MLIR, after definitions of the aliases and stand-ins for the values that it names.
    pub(super) fn upstream_op(&mut self, start: usize, block: Block) -> Parsed<Op> {
        let statement = self.statement(start)?;
        let (mut source, mut outer) = (String::new(), Vec::new());
        for (name, _) in names_in(statement)? {
            let definition = match self.values.get(name) {
                Some((values, _)) => {
                    outer.push(values.clone());
                    let types: Vec<Type> = values.iter().map(|value| value.ty()).collect();
                    format!(
                        ":{} = \"builtin.unrealized_conversion_cast\"() : {}",
                        types.len(),
                        Type::function(&[], &types)
                    )
                }
                None => match self.alias(name)? {
                    Some(Aliased::Attr(attr)) => format!(" = {attr}"),
                    Some(Aliased::Type(ty)) => format!(" = {ty}"),
                    _ if name.starts_with("#loc") => " = loc(unknown)".to_owned(),
                    Some(Aliased::Loc(..)) => " = loc(unknown)".to_owned(),
                    None => continue,
                },
            };
            let _ = writeln!(source, "{name}{definition}");
        }
        let first_line = source.lines().count() + 1;
        source.push_str(statement.rest());
        let mut ops = Op::parse_unverified(&source).map_err(|mut error| {
            if error.message.contains("undefined block") {
                error.message = BRANCHES.to_owned();
            }
            error.position.iter_mut().for_each(|at| at.line = (at.line + 1).saturating_sub(first_line as u32));
            super::shifted(error, self.text.text, start)
        })?;
        let (Some(op), true) = (ops.pop(), ops.len() == outer.len()) else {
            return fault(start, "put this op on a line of its own");
        };
        for (stand_in, values) in ops.into_iter().zip(outer) {
            stand_in.replace_with(&values);
        }
        let loc = self.trailing_location(self.place(start))?;
        op.walk().into_iter().for_each(|inner| inner.set_loc(loc));
        block.append(op);
        self.check_upstream(op, start)?;
        Ok(op)
    }

    /// MLIR's parser knows nothing of hloc's limits.
    fn check_upstream(&mut self, op: Op, start: usize) -> Parsed<()> {
        for result in op.walk().into_iter().flat_map(Op::results).filter(|result| result.ty().is_tensor()) {
            let bytes = result.ty().shape().map_or(1, |shape| shape.element.bytes());
            crate::limits::check_shape(&result.dims(), bytes as u64).or_else(|message| fault(start, message))?;
        }
        Ok(())
    }

    /// Reads an unknown op by the usual pattern: the values it names are its operands, and its types come last.
    pub(super) fn guess(&mut self, name: &'a str, draft: &mut Draft, results: usize) -> Parsed<()> {
        self.guessed.push((name, draft.loc));
        let statement = self.statement(self.text.at - name.len())?;
        let resume = self.text;
        for (_, at) in names_in(statement)?.into_iter().filter(|(name, _)| name.starts_with('%')) {
            self.text.at = at;
            draft.operands.extend(self.operand().ok().map(|operand| operand.value));
        }
        self.text = statement;
        let types = self.last_types();
        self.text = resume;
        draft.results = match types {
            _ if results == 0 => Vec::new(),
            Ok(types) if types.len() >= results => types[types.len() - results..].to_vec(),
            _ if results <= statement.rest().len() => vec![Type::none(); results],
            _ => return fault(statement.at, format!("unknown op '{name}'")),
        };
        Ok(())
    }

    /// The types after the last `:` or `->` outside brackets.
    fn last_types(&mut self) -> Parsed<Vec<Type>> {
        let mut last = self.text;
        while !self.text.at_end() {
            if self.text.eat(":") || self.text.eat("->") {
                last = self.text;
            } else if matches!(self.text.peek(), b'(' | b'[' | b'{' | b'<') {
                self.text.skip_brackets()?;
            } else {
                self.text.skip_token()?;
            }
        }
        self.text = last;
        if self.text.peek() == b'(' { self.result_types() } else { self.types() }
    }
}
