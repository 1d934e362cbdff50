//! The pretty forms of upstream ops that hold StableHLO in their regions, or that name functions or resources.

use super::operations::{Argument, Operand, resolve};
use super::{Parsed, Parser};
use crate::ir::{Attr, Element, Op, Region, Type};
use crate::op;
use crate::read::draft::Draft;
use crate::read::enzyme;

impl<'a> Parser<'a> {
    /// Whether `draft` is such an op.
    pub(super) fn structured(&mut self, draft: &mut Draft) -> Parsed<bool> {
        match &*draft.name {
            "builtin.module" => {
                if self.text.peek() == b'@' {
                    draft.set("sym_name", Attr::string(&self.text.symbol()?));
                }
                draft.attributes.extend(self.keyword_fields()?);
                draft.regions = vec![self.region(Some(&[]))?];
            }
            "func.func" => self.function(draft)?,
            "func.call" | enzyme::AUTODIFF | enzyme::FWDDIFF | enzyme::BATCH => {
                let attribute = if draft.name == op::CALL { "callee" } else { "fn" };
                draft.set(attribute, Attr::symbol(&self.text.symbol()?));
                let operands = self.parenthesized(Self::operand)?;
                if self.text.eat("<") {
                    draft.attributes.extend(self.optional_fields()?);
                    self.text.expect(">")?;
                }
                draft.attributes.extend(self.optional_fields()?);
                self.functional_type(draft, &operands)?;
            }
            enzyme::IGNORE_DERIVATIVES => {
                self.terminator(draft)?;
                draft.results = self.arrow_types()?;
            }
            "func.return" | "scf.yield" | "shape.assuming_yield" => self.terminator(draft)?,
            "arith.constant" => {
                draft.attributes = self.optional_fields()?;
                let value = self.attribute()?;
                draft.results = vec![value.ty()];
                draft.set("value", value);
            }
            "scf.for" => self.counted_loop(draft)?,
            "scf.while" => self.conditional_loop(draft)?,
            "scf.if" | "scf.index_switch" | "scf.execute_region" | "shape.assuming" => self.branches(draft)?,
            name if op::SHARDY.contains(&name) => self.shardy(draft)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `%a, ... : type, ...`, or nothing.
    pub(super) fn terminator(&mut self, draft: &mut Draft) -> Parsed<()> {
        draft.attributes = self.optional_fields()?;
        let operands = self.operands()?;
        draft.attributes.extend(self.optional_fields()?);
        if operands.is_empty() {
            return Ok(());
        }
        self.text.expect(":")?;
        let at = self.text.start();
        resolve(draft, &operands, &self.types()?, at)
    }

    /// `(%inner = %outer, ...)`
    pub(super) fn carried_values(&mut self) -> Parsed<(Vec<Argument<'a>>, Vec<Operand<'a>>)> {
        let pairs = self.parenthesized(|parser| {
            let at = parser.text.start();
            let name = parser.text.sigil_name(b'%', "the name of a loop variable")?;
            parser.text.expect("=")?;
            let initial = parser.operand()?;
            Ok((Argument { name, at, ty: initial.value.ty(), loc: parser.place(at) }, initial))
        })?;
        Ok(pairs.into_iter().unzip())
    }

    fn arrow_types(&mut self) -> Parsed<Vec<Type>> {
        if self.text.eat("->") { self.result_types() } else { Ok(Vec::new()) }
    }

    /// A region whose `terminator` may be left out when it yields nothing.
    fn yielding_region(&mut self, arguments: &[Argument<'a>], terminator: &str) -> Parsed<Region> {
        let start = self.text.start();
        let region = self.region(Some(arguments))?;
        if region.block().ops().last().is_none_or(|last| last.name() != terminator) {
            region.block().append(Op::new(terminator, self.place(start), &[], &[], &[], &[]));
        }
        Ok(region)
    }

    /// `%i = %from to %to step %step iter_args(...) -> (types) : type { body }`
    fn counted_loop(&mut self, draft: &mut Draft) -> Parsed<()> {
        if self.text.eat("unsigned") {
            draft.set("unsignedCmp", Attr::unit());
        }
        let at = self.text.start();
        let name = self.text.sigil_name(b'%', "the name of a counter")?;
        let mut operands = Vec::new();
        for keyword in ["=", "to", "step"] {
            self.text.expect(keyword)?;
            operands.push(self.operand()?);
        }
        let (mut arguments, initial) =
            if self.text.eat("iter_args") { self.carried_values()? } else { Default::default() };
        operands.extend(initial);
        draft.results = self.arrow_types()?;
        let ty = if self.text.eat(":") { self.ty()? } else { Element::Index.ty() };
        resolve(draft, &operands, &[&[ty; 3], &draft.results[..]].concat(), at)?;
        arguments.insert(0, Argument { name, at, ty, loc: self.place(at) });
        draft.regions = vec![self.yielding_region(&arguments, "scf.yield")?];
        draft.attributes.extend(self.optional_fields()?);
        Ok(())
    }

    /// `(%inner = %outer, ...) : (types) -> types { before } do { after }`
    fn conditional_loop(&mut self, draft: &mut Draft) -> Parsed<()> {
        let (arguments, initial) = if self.text.peek() == b'(' { self.carried_values()? } else { Default::default() };
        self.functional_type(draft, &initial)?;
        draft.regions.push(self.region(Some(&arguments))?);
        self.text.expect("do")?;
        draft.regions.push(self.region(None)?);
        draft.attributes = self.keyword_fields()?;
        Ok(())
    }

    /// `%selector -> (types)`, then regions without arguments.
    fn branches(&mut self, draft: &mut Draft) -> Parsed<()> {
        draft.operands = self.operands()?.into_iter().map(|operand| operand.value).collect();
        if draft.name == "scf.index_switch" {
            draft.attributes = self.optional_fields()?;
            draft.results = if self.text.eat("->") { self.types()? } else { Vec::new() };
            let mut cases = Vec::new();
            while self.text.eat("case") {
                cases.push(self.text.integer()?);
                draft.regions.push(self.yielding_region(&[], "scf.yield")?);
            }
            draft.set("cases", Attr::ints(&cases));
            self.text.expect("default")?;
            draft.regions.insert(0, self.yielding_region(&[], "scf.yield")?);
            return Ok(());
        }
        draft.results = self.arrow_types()?;
        let terminator = if draft.name == "shape.assuming" { "shape.assuming_yield" } else { "scf.yield" };
        draft.regions.push(self.yielding_region(&[], terminator)?);
        if draft.name == "scf.if" {
            let has_else = self.text.eat("else");
            draft.regions.push(if has_else { self.yielding_region(&[], terminator)? } else { Region::new(&[]) });
        }
        draft.attributes = self.optional_fields()?;
        Ok(())
    }
}
