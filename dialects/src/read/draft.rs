//! An op as a file spells it, on its way to today's StableHLO. The text and bytecode readers share this step.

use crate::ir::{Attr, Block, Element, Loc, Op, Region, Shape, Type, Value};
use crate::ops::enum_attr;
use crate::{Error, Result, op, syntax};

pub struct Draft {
    pub name: String,
    pub operands: Vec<Value>,
    pub results: Vec<Type>,
    pub attributes: Vec<(String, Attr)>,
    /// In no op yet.
    pub regions: Vec<Region>,
    pub loc: Loc,
}

/// Attributes that were `dense<...> : tensor<Nxi64>` until 2024, and are `array<i64: ...>` now.
const LISTS: &[&str] = &[
    "base_dilations",
    "broadcast_dimensions",
    "broadcast_sizes",
    "dimensions",
    "edge_padding_high",
    "edge_padding_low",
    "fft_length",
    "interior_padding",
    "known_expanding_dimensions",
    "known_nonexpanding_dimensions",
    "lhs_dilation",
    "limit_indices",
    "permutation",
    "rhs_dilation",
    "slice_sizes",
    "start_indices",
    "strides",
    "window_dilations",
    "window_dimensions",
    "window_reversal",
    "window_strides",
];

/// Attributes that old MHLO wrote as strings, with the enum of each.
const ENUMS: &[(&str, &str)] = &[
    ("compare_type", "comparison_type"),
    ("comparison_direction", "comparison_direction"),
    ("fft_type", "fft_type"),
    ("precision_config", "precision"),
    ("transpose_a", "transpose"),
];

impl Draft {
    pub fn new(name: &str, loc: Loc) -> Self {
        let (operands, results, attributes, regions) = Default::default();
        Self { name: name.to_owned(), operands, results, attributes, regions, loc }
    }

    pub fn set(&mut self, name: &str, value: Attr) {
        self.remove(name);
        self.attributes.push((name.to_owned(), value));
    }

    fn remove(&mut self, name: &str) -> Option<Attr> {
        let index = self.attributes.iter().position(|(known, _)| known == name)?;
        Some(self.attributes.remove(index).1)
    }

    pub fn append_to(mut self, block: Block) -> Result<Op> {
        if self.name.starts_with("mhlo.") {
            self.leave_mhlo();
        }
        if self.name.starts_with("stablehlo.") || self.name.starts_with("chlo.") {
            self.modernize();
        }
        let attributes: Vec<(&str, Attr)> = self.attributes.iter().map(|(name, value)| (&**name, *value)).collect();
        let mut names: Vec<&str> = attributes.iter().map(|(name, _)| *name).collect();
        names.sort_unstable();
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Error::at(self.loc, format!("attribute '{}' is given twice", pair[0])));
        }
        if self.name.is_empty() || names.contains(&"") {
            return Err(Error::at(self.loc, "the name of an op or attribute cannot be empty"));
        }
        let op = Op::new(&self.name, self.loc, &self.operands, &self.results, &attributes, &self.regions);
        block.append(op);
        Ok(op)
    }

    fn leave_mhlo(&mut self) {
        let stem = self.name["mhlo.".len()..].to_owned();
        let is_smallest = || self.attributes.contains(&("largest".to_owned(), Attr::bool(false)));
        match &*stem {
            "add_dependency" | "copy" if !self.operands.is_empty() => {
                self.operands.truncate(1);
                self.attributes.clear();
                let is_tensor = self.operands[0].ty().is_tensor();
                self.name = if is_tensor { "stablehlo.convert" } else { "stablehlo.optimization_barrier" }.into();
            }
            "topk" if !is_smallest() => {
                self.remove("largest");
                self.name = "chlo.top_k".into();
            }
            _ => {
                let mut names = ["stablehlo", "chlo"].iter().map(|dialect| format!("{dialect}.{stem}"));
                if let Some(name) = names.find(|name| op::find(name).is_some()) {
                    self.name = name;
                }
                // These only guide XLA's scheduler, and no StableHLO parser knows their dialect.
                self.remove("custom_call_schedule");
            }
        }
    }

    fn modernize(&mut self) {
        for (name, value) in &mut self.attributes {
            let is_dense_list = value.as_literal().is_some_and(|list| list.shape().rank() <= 1);
            if is_dense_list
                && LISTS.contains(&&**name)
                && let Some(list) = value.as_ints()
            {
                *value = match &**name {
                    "window_reversal" => Attr::bools(&list.iter().map(|&flag| flag != 0).collect::<Vec<_>>()),
                    _ => Attr::ints(&list),
                };
            } else if let Some((_, kind)) = ENUMS.iter().find(|(known, _)| known == name) {
                let named = |attr: Attr| {
                    let case = attr.as_str().filter(|case| syntax::enum_cases(kind).unwrap_or_default().contains(case));
                    case.map_or(attr, |case| enum_attr(kind, case))
                };
                *value = match value.as_array() {
                    Some(members) => Attr::array(&members.into_iter().map(named).collect::<Vec<_>>()),
                    None => named(*value),
                };
            }
        }
        // Until 1.0, `dynamic_conv` had an unused attribute beside its padding operand.
        if self.name == "stablehlo.dynamic_conv" {
            self.remove("padding");
        }
    }
}

/// The `padding` attribute of a windowed op, from its pairs laid end to end.
pub fn padding(pairs: &[i64]) -> Attr {
    crate::ir::Literal::from_ints(&Shape::new(&[pairs.len() as i64 / 2, 2], Element::I64), pairs).attr()
}
