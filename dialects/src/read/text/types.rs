//! Types. Those that can hold an alias are parsed here, and the rest by MLIR.

use super::aliases::Aliased;
use super::{Parsed, Parser, fault, shifted};
use crate::ir::{DYNAMIC, Element, Type};
use crate::limits;

impl<'a> Parser<'a> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.nested(|parser| match parser.text.peek() {
            b'(' => parser.function_type().map(|(inputs, results)| Type::function(&inputs, &results)),
            b'!' => parser.dialect_type(),
            _ => parser.builtin_type(),
        })
    }

    /// `type, ...`
    pub(super) fn types(&mut self) -> Parsed<Vec<Type>> {
        let mut types = vec![self.ty()?];
        while self.text.eat(",") {
            types.push(self.ty()?);
        }
        Ok(types)
    }

    /// `(type, ...) -> results`
    pub(super) fn function_type(&mut self) -> Parsed<(Vec<Type>, Vec<Type>)> {
        let inputs = self.parenthesized(Self::ty)?;
        self.text.expect("->")?;
        Ok((inputs, self.result_types()?))
    }

    /// One type, or any number in parentheses.
    pub(super) fn result_types(&mut self) -> Parsed<Vec<Type>> {
        if self.text.peek() == b'(' { self.parenthesized(Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    fn builtin_type(&mut self) -> Parsed<Type> {
        let start = self.text.start();
        match self.text.expect_word("a type")? {
            "tensor" => self.tensor_type(start),
            "tuple" => {
                self.text.expect("<")?;
                Ok(Type::tuple(&self.list_until(">", Self::ty)?))
            }
            "complex" => {
                self.text.expect("<")?;
                let part = self.ty()?;
                self.text.expect(">")?;
                match part.as_element().filter(|part| part.is_float()).and_then(Element::complex) {
                    Some(complex) => Ok(complex.ty()),
                    None => fault(start, format!("complex numbers are made of f32 or f64, not {part}")),
                }
            }
            "memref" | "vector" => {
                if self.text.peek() == b'<' {
                    self.text.skip_brackets()?;
                }
                self.upstream_type(start)
            }
            // The specification calls StableHLO's signed integers `si32`; MLIR's text calls them `i32`.
            word if word.starts_with("si") && Element::from_name(&word[1..]).is_some() => self.upstream_type(start + 1),
            word => self.upstream_type(start).or_else(|_| fault(start, format!("expected a type, found '{word:.40}'"))),
        }
    }

    /// Has MLIR parse the text from `start` to the cursor.
    fn upstream_type(&mut self, start: usize) -> Parsed<Type> {
        let text = self.text.since(start);
        if let Some(&known) = self.types.get(text) {
            return Ok(known);
        }
        let ty = Type::parse(text).map_err(|error| shifted(error, self.text.text, start))?;
        self.types.insert(text, ty);
        Ok(ty)
    }

    fn tensor_type(&mut self, start: usize) -> Parsed<Type> {
        self.text.expect("<")?;
        let is_unranked = self.text.eat("*");
        if is_unranked {
            self.dimension_separator()?;
        }
        let mut dims = Vec::new();
        while !is_unranked && matches!(self.text.peek(), b'0'..=b'9' | b'?') {
            dims.push(if self.text.eat("?") { DYNAMIC } else { self.text.digits().parse().unwrap_or(i64::MAX) });
            self.dimension_separator()?;
        }
        let at = self.text.start();
        let element = self.ty()?;
        let is_container = element.is_tensor() || element.as_tuple().is_some() || element.as_function().is_some();
        if is_container || element.is_token() || element == Type::none() {
            return fault(at, format!("a tensor cannot hold {element}"));
        }
        let encoding = if !is_unranked && self.text.eat(",") { Some(self.attribute()?) } else { None };
        self.text.expect(">")?;
        let bytes = element.as_element().map_or(1, Element::bytes);
        limits::check_shape(&dims, bytes as u64).or_else(|message| fault(start, message))?;
        Ok(if is_unranked { Type::unranked_tensor(element) } else { Type::tensor(&dims, element, encoding) })
    }

    fn dimension_separator(&mut self) -> Parsed<()> {
        if self.text.peek() != b'x' {
            return self.text.expected("'x'");
        }
        self.text.at += 1;
        Ok(())
    }

    fn dialect_type(&mut self) -> Parsed<Type> {
        let start = self.text.start();
        let name = self.text.sigil_name(b'!', "a type")?;
        let has_body = self.text.byte(self.text.at) == b'<';
        let body = if has_body { self.text.skip_brackets()? } else { "" };
        match name[1..].split_once('.') {
            None if !has_body => match self.alias(name)? {
                Some(Aliased::Type(ty)) => Ok(ty),
                _ => fault(start, format!("the type alias {name} is not defined")),
            },
            Some(("stablehlo" | "mhlo", "token")) if !has_body => Ok(Type::token()),
            Some(("stablehlo" | "mhlo", kind @ ("future" | "async_bundle"))) => {
                Ok(Type::opaque("stablehlo", &format!("{kind}{body}")))
            }
            Some(("stablehlo" | "mhlo" | "chlo", _)) => fault(start, format!("unknown type '{name}'")),
            _ => self.upstream_type(start),
        }
    }
}
