//! StableHLO's own attributes: enums and records. They are checked here, and kept in one spelling.

use super::{Parsed, Parser, fault};
use crate::ir::Attr;
use crate::ops::{ConvDims, Record};
use crate::syntax;

impl<'a> Parser<'a> {
    /// The `<...>` of `#dialect<...>`, where `kind` is empty, or of `#dialect.kind<...>`.
    pub(super) fn hlo_attribute(&mut self, dialect: &str, kind: &str) -> Parsed<Attr> {
        let start = self.text.start();
        let home = if dialect == "chlo" || kind == "ragged_dot" { "chlo" } else { "stablehlo" };
        self.text.expect("<")?;
        if kind.is_empty() {
            // Until 2022 the body was quoted.
            let is_quoted = self.text.eat("\"");
            if let Some(kind) = self.text.word().filter(|kind| syntax::enum_cases(kind).is_some()) {
                let case = self.enum_case(kind)?;
                self.text.expect_all(if is_quoted { &["\"", ">"] } else { &[">"] })?;
                return Ok(Attr::opaque(home, &format!("{kind} {case}")));
            }
        } else if syntax::enum_cases(kind).is_some() {
            let case = self.enum_case(kind)?;
            self.text.expect(">")?;
            return Ok(Attr::opaque(home, &format!("{kind} {case}")));
        } else if kind == "conv" {
            let dims = self.convolution_axes()?;
            self.text.expect(">")?;
            return Ok(dims);
        } else if syntax::record_fields(kind).is_some() {
            let fields = self.record(kind)?;
            self.text.expect(">")?;
            return Ok(Attr::opaque(home, &format!("{kind}<{fields}>")));
        }
        self.text.at = start;
        self.loose_record(home, kind)
    }

    /// A record that no pass computes with, kept as written but for its spacing.
    pub(super) fn loose_record(&mut self, dialect: &str, kind: &str) -> Parsed<Attr> {
        let start = self.text.start();
        let written = self.bracketed_text("<")?;
        let words: Vec<&str> = written[1..written.len() - 1].split_whitespace().collect();
        let body = words.join(" ").replace("#mhlo.", "#stablehlo.");
        let attr = match kind {
            "" => Attr::opaque(dialect, &body),
            _ => Attr::opaque(dialect, &format!("{kind}<{body}>")),
        };
        if matches!(kind, "dot_algorithm" | "result_accuracy") && Record::from_attr(attr).is_none() {
            return fault(start, format!("expected 'name = value' fields in this {kind}"));
        }
        Ok(attr)
    }

    /// Text from `open` to its match, which MLIR can hold in an attribute and parse again once it is printed.
    pub(super) fn bracketed_text(&mut self, open: &str) -> Parsed<&'a str> {
        if !self.text.sees(open) {
            return self.text.expected(&format!("'{open}'"));
        }
        let (start, text) = (self.text.at, self.text.skip_brackets()?);
        match Attr::parse(&format!("#opaque<{text}>")) {
            Ok(_) => Ok(text),
            Err(_) => fault(start, "the brackets in this attribute do not match"),
        }
    }

    pub(super) fn enum_case(&mut self, kind: &str) -> Parsed<&'static str> {
        let cases = syntax::enum_cases(kind).unwrap_or_default();
        match cases.iter().find(|case| self.text.eat(case)) {
            Some(case) => Ok(case),
            None => self.text.expected(&format!("one of {}", cases.join(", "))),
        }
    }

    /// `name = value, ...`, in the order and with the omissions of upstream's printer.
    fn record(&mut self, kind: &str) -> Parsed<String> {
        let known = syntax::record_fields(kind).unwrap_or_default();
        let mut values = vec![None; known.len()];
        while self.text.peek() != b'>' {
            let at = self.text.start();
            let name = self.text.expect_word("the name of a field")?;
            let Some(index) = known.iter().position(|field| field.trim_end_matches("[]") == name) else {
                return fault(at, format!("'{name}' is not a field of {kind}"));
            };
            self.text.expect("=")?;
            let is_list = known[index].ends_with("[]");
            let value = if is_list { format!("{:?}", self.text.integers()?) } else { self.text.integer()?.to_string() };
            if values[index].replace(value).is_some() {
                return fault(at, format!("field '{name}' is given twice"));
            } else if !self.text.eat(",") {
                break;
            }
        }
        let keeps_empty = matches!(kind, "output_operand_alias" | "ragged_dot");
        let given = known.iter().zip(values).filter_map(|(name, value)| Some((name.trim_end_matches("[]"), value?)));
        let fields =
            given.filter(|(_, value)| keeps_empty || value != "[]").map(|(name, value)| format!("{name} = {value}"));
        Ok(fields.collect::<Vec<_>>().join(", "))
    }

    /// `[b, 0, f]x[0, i, o]->[b, 0, f]`, or `raw` and a record.
    pub(super) fn convolution_axes(&mut self) -> Parsed<Attr> {
        let start = self.text.start();
        let text = if self.text.eat("raw") {
            format!("raw {}", self.record("conv")?)
        } else {
            let input = self.axis_labels()?;
            self.text.expect("x")?;
            let kernel = self.axis_labels()?;
            self.text.expect("->")?;
            format!("[{input}]x[{kernel}]->[{}]", self.axis_labels()?)
        };
        match ConvDims::parse(&text) {
            Some(dims) => Ok(dims.attr()),
            None => fault(start, "each layout must name its axes once: b, f (or i, o for the kernel) and 0, 1, ..."),
        }
    }

    fn axis_labels(&mut self) -> Parsed<String> {
        let start = self.text.start();
        let labels = self.text.bracketed(|text| text.word().map_or_else(|| text.number(), Ok))?;
        crate::limits::check_shape(&vec![1; labels.len()], 1).or_else(|message| fault(start, message))?;
        Ok(labels.join(", "))
    }
}
