//! Attributes and attribute dictionaries.

use rustc_hash::FxHashSet;

use super::aliases::Aliased;
use super::{Parsed, Parser, fault, shifted};
use crate::ir::{Attr, Element, Shape, Type};

pub type Fields = Vec<(String, Attr)>;

pub fn dictionary(fields: &Fields) -> Attr {
    Attr::dictionary(&fields.iter().map(|(name, value)| (&**name, *value)).collect::<Vec<_>>())
}

impl Parser<'_> {
    pub(super) fn attribute(&mut self) -> Parsed<Attr> {
        self.nested(|parser| match parser.text.peek() {
            b'"' => {
                let string = Attr::string(&parser.text.bytes()?);
                if parser.text.eat(":") {
                    parser.ty()?;
                }
                Ok(string)
            }
            b'[' => {
                parser.text.expect("[")?;
                Ok(Attr::array(&parser.list_until("]", Self::attribute)?))
            }
            b'{' => Ok(dictionary(&parser.optional_fields()?)),
            b'@' => parser.symbol_reference(),
            b'#' => parser.dialect_attribute(),
            b'-' | b'0'..=b'9' => parser.number(),
            _ => parser.keyword_attribute(),
        })
    }

    /// `{name = value, flag, ...}`, or nothing.
    pub(super) fn optional_fields(&mut self) -> Parsed<Fields> {
        if self.text.sees("{-#") || !self.text.eat("{") {
            return Ok(Vec::new());
        }
        let mut seen = FxHashSet::default();
        self.list_until("}", |parser| {
            let at = parser.text.start();
            let name = parser.text.name("the name of an attribute")?;
            if name.is_empty() {
                return fault(at, "the name of an attribute cannot be empty");
            } else if !seen.insert(name.clone()) {
                return fault(at, format!("attribute '{name}' is given twice"));
            }
            Ok((name, if parser.text.eat("=") { parser.attribute()? } else { Attr::unit() }))
        })
    }

    /// `attributes {...}`, or nothing.
    pub(super) fn keyword_fields(&mut self) -> Parsed<Fields> {
        match self.text.eat("attributes") {
            true if self.text.peek() != b'{' => self.text.expected("'{'"),
            true => self.optional_fields(),
            false => Ok(Vec::new()),
        }
    }

    /// Has MLIR parse the text from `start` to the cursor.
    fn upstream_attribute(&mut self, start: usize) -> Parsed<Attr> {
        Attr::parse(self.text.since(start)).map_err(|error| shifted(error, self.text.text, start))
    }

    /// Has MLIR parse `literal`, which stands at `start`, as a value of type `ty`.
    pub(super) fn typed_literal(&self, literal: &str, start: usize, ty: Type) -> Parsed<Attr> {
        Attr::parse(&format!("{literal} : {ty}")).map_err(|error| shifted(error, self.text.text, start))
    }

    fn symbol_reference(&mut self) -> Parsed<Attr> {
        let start = self.text.start();
        let root = self.text.symbol()?;
        if !self.text.sees("::") {
            return Ok(Attr::symbol(&root));
        }
        while self.text.eat("::") {
            self.text.symbol()?;
        }
        self.upstream_attribute(start)
    }

    fn number(&mut self) -> Parsed<Attr> {
        let start = self.text.start();
        let literal = self.text.number()?;
        let is_float = !literal.contains('x') && literal.contains(['.', 'e', 'E']);
        let ty = if self.text.eat(":") { self.ty()? } else { if is_float { Element::F64 } else { Element::I64 }.ty() };
        match (ty.as_element(), literal.parse::<i64>(), literal.parse::<f64>()) {
            (Some(Element::I64), Ok(value), _) => Ok(Attr::int(value)),
            (Some(Element::F64 | Element::F32), _, Ok(value)) => Ok(Attr::float(value, ty)),
            _ => self.typed_literal(literal, start, ty),
        }
    }

    /// `<:f32 1.0, 0.0> : complex<f32>`, as a scalar tensor.
    fn complex_number(&mut self) -> Parsed<Attr> {
        let start = self.text.start();
        self.text.expect_all(&["<", ":"])?;
        self.ty()?;
        let real = self.text.number()?;
        self.text.expect(",")?;
        let imaginary = self.text.number()?;
        self.text.expect_all(&[">", ":"])?;
        let (at, element) = (self.text.start(), self.ty()?);
        match element.as_element().filter(|element| element.is_complex()) {
            Some(complex) => {
                self.typed_literal(&format!("dense<({real}, {imaginary})>"), start, Shape::scalar(complex).ty())
            }
            None => fault(at, format!("expected a complex type, found {element}")),
        }
    }

    fn keyword_attribute(&mut self) -> Parsed<Attr> {
        let start = self.text.start();
        match self.text.word() {
            Some("true") => Ok(Attr::bool(true)),
            Some("false") => Ok(Attr::bool(false)),
            Some("unit") => Ok(Attr::unit()),
            Some("dense") => self.dense(start),
            Some("dense_resource") => self.dense_resource(start),
            Some("opaque") => fault(start, super::dense::ELIDED),
            Some("sparse") => fault(start, "sparse constants are not StableHLO; write the values with dense<...>"),
            Some("array" | "affine_map" | "affine_set" | "strided") if self.text.peek() == b'<' => {
                self.text.skip_brackets()?;
                self.upstream_attribute(start)
            }
            Some("loc") => {
                self.text.at = start;
                self.location().map(|_| Attr::unit())
            }
            None if !matches!(self.text.peek(), b'(' | b'!') => self.text.expected("an attribute"),
            _ => {
                self.text.at = start;
                Ok(Attr::of_type(self.ty()?))
            }
        }
    }

    fn dialect_attribute(&mut self) -> Parsed<Attr> {
        let start = self.text.start();
        let name = self.text.sigil_name(b'#', "an attribute")?;
        let has_body = self.text.byte(self.text.at) == b'<';
        match name[1..].split_once('.').unwrap_or((&name[1..], "")) {
            (_, "") if !has_body => match self.alias(name)? {
                Some(Aliased::Attr(attr)) => Ok(attr),
                Some(Aliased::Loc(..)) => Ok(Attr::unit()),
                _ => fault(start, format!("the attribute alias {name} is not defined")),
            },
            (dialect @ ("stablehlo" | "mhlo" | "chlo"), kind) if has_body => self.hlo_attribute(dialect, kind),
            ("complex", "number") => self.complex_number(),
            _ => {
                if has_body {
                    self.text.skip_brackets()?;
                }
                let attr = self.upstream_attribute(start)?;
                if self.text.eat(":") {
                    self.ty()?;
                }
                Ok(attr)
            }
        }
    }
}
