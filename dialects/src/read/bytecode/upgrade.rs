//! From a VHLO op of any version to today's StableHLO.
//!
//! ```mlir
//! "vhlo.dot_general_v1"(%a, %b) {lhs_contracting_dimensions = dense<1> : tensor<1xi64>, ...}
//! "stablehlo.dot_general"(%a, %b) {dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], ...>}
//! ```
//!
//! VHLO spells out every default, and has no records and no symbols. Newer versions of an op
//! only add attributes, and an absent one means what the older version meant.

use super::damaged;
use super::entries::unreadable;
use super::stablehlo::{ALGORITHM_FIELDS, algorithm, record};
use crate::ir::{Attr, Type};
use crate::ops::{Record, enum_value};
use crate::read::draft::Draft;
use crate::{Result, limits};

/// The ops that have a second version. None has a third.
const SECOND_VERSIONS: &str = "all_gather all_reduce all_to_all cbrt collective_broadcast composite cosine custom_call \
    dot_general dynamic_conv dynamic_gather exponential exponential_minus_one gather log log_plus_one logistic recv \
    rsqrt scatter send sine sqrt tan tanh";

pub fn to_stablehlo(mut draft: Draft, versioned: &str, parent: &str) -> Result<Draft> {
    let op = match versioned.rsplit_once("_v") {
        Some((op, "1")) => op,
        Some((op, "2")) if SECOND_VERSIONS.split(' ').any(|listed| listed == op) => op,
        _ => return Err(unreadable(format!("an op, `vhlo.{versioned}`,"))),
    };
    draft.name = match op {
        "func" | "call" => format!("func.{op}"),
        "return" if parent == "func_v1" => "func.return".into(),
        _ => format!("stablehlo.{op}"),
    };
    let mut attributes = Attributes(std::mem::take(&mut draft.attributes));
    attributes.gather_records(op)?;
    for (name, value) in attributes.0 {
        if let Some(value) = respelled(op, &name, value)? {
            draft.attributes.push((name, value));
        }
    }
    Ok(draft)
}

struct Attributes(Vec<(String, Attr)>);

impl Attributes {
    fn take(&mut self, name: &str) -> Option<Attr> {
        self.0.iter().position(|(key, _)| key == name).map(|index| self.0.remove(index).1)
    }

    fn set(&mut self, name: &str, value: Attr) {
        self.take(name);
        self.0.push((name.into(), value));
    }

    fn gather_records(&mut self, op: &str) -> Result<()> {
        match op {
            "convolution" | "dynamic_conv" => self.gather_record("dimension_numbers", "conv")?,
            "dot_general" => {
                self.gather_record("dot_dimension_numbers", "dot")?;
                self.gather_algorithm();
            }
            "gather" | "dynamic_gather" => self.gather_record("dimension_numbers", "gather")?,
            "scatter" => self.gather_record("scatter_dimension_numbers", "scatter")?,
            "custom_call" => {
                // Both layouts are there or neither is, and one of the two may well be empty.
                let layouts = ["operand_layouts", "result_layouts"].map(|name| (name, self.take(name)));
                if layouts.iter().any(|(_, layout)| layout.is_some_and(|layout| !is_empty(layout))) {
                    self.0.extend(layouts.into_iter().filter_map(|(name, layout)| Some((name.into(), layout?))));
                }
            }
            _ => {}
        }
        if let Some(channel) = self.take("channel_id") {
            let (handle, kind) = (integer(channel)?, self.take("channel_type").map(integer).transpose()?);
            if handle != 0 || kind.is_some() {
                let field = |name: &str, _| Ok(vec![if name == "handle" { handle } else { kind.unwrap_or(0) }]);
                self.set("channel_handle", record("channel_handle", field)?);
            }
        }
        Ok(())
    }

    fn gather_record(&mut self, attribute: &str, name: &str) -> Result<()> {
        let gathered = record(name, |field, is_list| match self.take(field) {
            Some(value) if is_list => axes(value),
            Some(value) => Ok(vec![integer(value)?]),
            None => Ok(Vec::new()),
        })?;
        self.set(attribute, gathered);
        Ok(())
    }

    /// Without an algorithm, each of its fields is the type `none`.
    fn gather_algorithm(&mut self) {
        let text = |value: Attr| match (value.as_type(), value.as_bool()) {
            (Some(ty), _) => (ty != Type::none()).then(|| ty.to_string()),
            (_, Some(flag)) => Some(flag.to_string()),
            _ => value.as_int().map(|count| count.to_string()),
        };
        let fields = ALGORITHM_FIELDS.map(|name| self.take(name).and_then(text));
        if let Some(values) = fields.into_iter().collect() {
            self.set("algorithm", algorithm(values));
        }
    }
}

fn integer(value: Attr) -> Result<i64> {
    value.as_int().ok_or_else(|| damaged("an attribute that should be an integer is not"))
}

fn axes(value: Attr) -> Result<Vec<i64>> {
    let is_short = value.as_literal().is_some_and(|list| list.count() <= limits::RANK);
    is_short.then(|| value.as_ints()).flatten().ok_or_else(|| damaged("an attribute that should list axes does not"))
}

fn symbol(value: Attr) -> Result<Attr> {
    value.as_str().map(Attr::symbol).ok_or_else(|| damaged("an attribute that should name a function does not"))
}

fn is_empty(value: Attr) -> bool {
    [Attr::string(""), Attr::array(&[]), Attr::dictionary(&[])].contains(&value)
        || value.as_literal().is_some_and(|list| list.count() == 0)
}

/// StableHLO's spelling of an attribute, or `None` for a default that it leaves out.
fn respelled(op: &str, name: &str, value: Attr) -> Result<Option<Attr>> {
    let is_default = match name {
        "api_version" => value.as_int() == Some(1),
        "backend_config" => value == Attr::string(""),
        "compare_type" => enum_value(value) == Some("NOTYPE"),
        "version" if op == "composite" => value.as_int() == Some(0),
        "precision_config" => {
            value.as_array().is_some_and(|all| all.iter().all(|&one| enum_value(one) == Some("DEFAULT")))
        }
        "result_accuracy" => Record::from_attr(value)
            .is_some_and(|accuracy| matches!(&accuracy.fields[..], [(_, mode)] if mode.ends_with("<DEFAULT>"))),
        "has_dynamic_root" | "has_side_effect" | "indices_are_sorted" | "unique_indices" | "use_global_device_ids" => {
            value.as_bool() == Some(false)
        }
        "source_target_pairs" => op != "collective_permute" && is_empty(value),
        "arg_attrs"
        | "called_computations"
        | "composite_attributes"
        | "infeed_config"
        | "known_expanding_dimensions"
        | "known_nonexpanding_dimensions"
        | "layout"
        | "outfeed_config"
        | "output_operand_aliases"
        | "res_attrs"
        | "result_tilings"
        | "sym_visibility" => is_empty(value),
        _ => false,
    };
    if is_default {
        return Ok(None);
    }
    Ok(Some(match (op, name) {
        ("call", "callee") | ("composite", "decomposition") => symbol(value)?,
        ("custom_call", "called_computations") => {
            Attr::array(&value.as_array().unwrap_or(vec![value]).into_iter().map(symbol).collect::<Result<Vec<_>>>()?)
        }
        ("composite", "version")
        | ("get_tuple_element", "index")
        | ("reduce_precision", "exponent_bits" | "mantissa_bits") => {
            Attr::int32(i32::try_from(integer(value)?).map_err(|_| damaged(format!("`{name}` is too large")))?)
        }
        (_, "has_dynamic_root" | "use_global_device_ids") => Attr::unit(),
        _ => value,
    }))
}
