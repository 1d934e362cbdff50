//! Pretty forms, spelled as upstream StableHLO spells them so that other tools read hloc's output.
//!
//! An op is first laid out as a list of pieces. One that has no pretty form, or lacks something that its form needs,
//! has no layout and prints in the generic form.

use crate::ir::{Attr, Op, PrettyForm, Printer, Region, Type, Value, set_pretty_form};
use crate::ops::{BinaryOp, ConvDims, Kind, UnaryOp, enum_value, types_of};
use crate::syntax::{self, Spelling, is_bare_word};

pub(crate) fn install() {
    set_pretty_form(PrettyForm { exists: |op| layout(op).is_some(), print });
}

fn print(op: Op, printer: &Printer) {
    for piece in layout(op).unwrap_or_default() {
        match piece {
            Piece::Text(text) => printer.text(&text),
            Piece::Value(value) => printer.value(value),
            Piece::Type(ty) => printer.ty(ty),
            Piece::Attr(attr) => printer.attr(attr),
            Piece::Body(region) => printer.region(region, false),
            Piece::Newline => printer.newline(),
        }
    }
}

enum Piece {
    Text(String),
    Value(Value),
    Type(Type),
    Attr(Attr),
    Body(Region),
    Newline,
}

struct Layout {
    op: Op,
    pieces: Vec<Piece>,
    /// The attributes not yet shown.
    attributes: Vec<(&'static str, Attr)>,
}

/// Ops written `%a, %b, keyword = value : (types) -> type`.
const FUNCTIONAL: &str = "bitcast_convert broadcast broadcast_in_dim concatenate dot dynamic_broadcast_in_dim \
    dynamic_iota dynamic_pad dynamic_reshape dynamic_slice dynamic_update_slice einsum fft get_dimension_size \
    is_finite pad real_dynamic_slice reshape rng rng_bit_generator set_dimension_size transpose unary_einsum";

fn layout(op: Op) -> Option<Vec<Piece>> {
    let mut out = Layout { op, pieces: Vec::new(), attributes: op.attrs() };
    let (dialect, name) = op.name().split_once('.')?;
    match (dialect, name) {
        ("stablehlo", "reduce") => out.reduce()?,
        ("stablehlo", "while") => out.while_loop()?,
        _ if !op.regions().is_empty() => return None,
        ("stablehlo", _) => out.stablehlo(name)?,
        ("chlo", _) => out.chlo(name)?,
        ("check", _) => out.check(name)?,
        ("gradient", _) => out.gradient(name)?,
        _ => return None,
    }
    Some(out.pieces)
}

impl Layout {
    fn text(&mut self, text: impl Into<String>) -> &mut Self {
        self.push(Piece::Text(text.into()))
    }

    fn push(&mut self, piece: Piece) -> &mut Self {
        self.pieces.push(piece);
        self
    }

    fn commas<T: Copy>(&mut self, items: &[T], piece: fn(T) -> Piece) -> &mut Self {
        for (index, &item) in items.iter().enumerate() {
            self.text(if index > 0 { ", " } else { "" }).push(piece(item));
        }
        self
    }

    fn values(&mut self, values: &[Value]) -> &mut Self {
        self.commas(values, Piece::Value)
    }

    fn types(&mut self, types: &[Type]) -> &mut Self {
        self.commas(types, Piece::Type)
    }

    fn operands(&mut self) -> &mut Self {
        let operands = self.op.operands();
        self.text(if operands.is_empty() { "" } else { " " }).values(&operands)
    }

    fn take(&mut self, name: &str) -> Option<Attr> {
        let index = self.attributes.iter().position(|(known, _)| *known == name)?;
        Some(self.attributes.remove(index).1)
    }

    fn fields(&mut self) -> Option<&mut Self> {
        for field in syntax::fields(self.op.name()) {
            let is_optional = matches!(field.spelling, Spelling::Bool | Spelling::F64 | Spelling::U64)
                || matches!(field.spelling, Spelling::Precisions | Spelling::DotAlgorithm);
            let Some(value) = self.take(field.attribute) else { if is_optional { continue } else { return None } };
            let value = match field.spelling {
                Spelling::Integers => format!("{:?}", value.as_ints()?),
                Spelling::I64 => value.as_int()?.to_string(),
                Spelling::U64 => (value.as_int()? as u64).to_string(),
                Spelling::F64 => value.to_string().split(' ').next()?.to_owned(),
                Spelling::Bool => value.as_bool()?.to_string(),
                Spelling::String => value.as_bytes().map(|_| value.to_string())?,
                Spelling::Enum(_) => enum_value(value)?.to_owned(),
                Spelling::Precisions => {
                    format!(
                        "[{}]",
                        value.as_array()?.into_iter().map(enum_value).collect::<Option<Vec<_>>>()?.join(", ")
                    )
                }
                Spelling::DotAlgorithm => value.as_opaque()?.1.strip_prefix("dot_algorithm")?.to_owned(),
                Spelling::FloatFormat => format!("e{}m{}", value.as_int()?, self.take("mantissa_bits")?.as_int()?),
            };
            let comma = if self.op.operand_count() > 0 { "," } else { "" };
            self.text(format!("{comma} {} = {value}", field.keyword));
        }
        Some(self)
    }

    /// The remaining attributes, after `lead` if there are any.
    fn dictionary_after(&mut self, lead: &str) -> &mut Self {
        let attributes = std::mem::take(&mut self.attributes);
        for (index, &(name, value)) in attributes.iter().enumerate() {
            self.text(if index == 0 { format!("{lead}{{") } else { ", ".to_owned() });
            if is_bare_word(name) {
                self.text(name)
            } else {
                self.push(Piece::Attr(Attr::string(name)))
            };
            if value != Attr::unit() {
                self.text(" = ").push(Piece::Attr(value));
            }
        }
        self.text(if attributes.is_empty() { "" } else { "}" })
    }

    fn dictionary(&mut self) -> &mut Self {
        self.dictionary_after(" ")
    }

    fn colon_types(&mut self, types: &[Type]) {
        self.dictionary().text(" : ").types(types);
    }

    fn functional_type(&mut self) {
        self.colon_types(&[Type::function(&types_of(&self.op.operands()), &self.op.result_types())]);
    }

    /// One type if the operands and the result share it.
    fn shared_type(&mut self) {
        match self.op.result_types()[..] {
            [ty] if self.op.operands().iter().all(|operand| operand.ty() == ty) => self.colon_types(&[ty]),
            _ => self.functional_type(),
        }
    }

    fn stablehlo(&mut self, name: &str) -> Option<()> {
        let op = self.op;
        let (inputs, results) = (types_of(&op.operands()), op.result_types());
        let is_elementwise = UnaryOp::from_name(op.name()).is_some() || BinaryOp::from_name(op.name()).is_some();
        match name {
            "constant" => {
                let value = self.take("value").filter(|value| results == [value.ty()])?;
                self.dictionary().text(" ").push(Piece::Attr(value));
            }
            "return" if inputs.is_empty() => drop(self.dictionary()),
            "return" => self.operands().colon_types(&inputs),
            "compare" => {
                let direction = enum_value(self.take("comparison_direction")?)?;
                self.text(format!(" {direction},")).operands();
                if let Some(kind) = self.take("compare_type") {
                    self.text(format!(", {}", enum_value(kind)?));
                }
                self.functional_type();
            }
            "select" if inputs.len() == 3 && inputs[1] == inputs[2] && results == [inputs[1]] => {
                self.operands().colon_types(&inputs[..2]);
            }
            "select" => self.operands().functional_type(),
            "complex" if inputs.len() == 2 && inputs[0] == inputs[1] && inputs[0].dims() == results.first()?.dims() => {
                self.operands().colon_types(&results);
            }
            "tuple" if results == [Type::tuple(&inputs)] => self.operands().colon_types(&results),
            "get_tuple_element" => {
                let index = self.take("index")?.as_int()?;
                self.operands().text(format!("[{index}]")).functional_type();
            }
            "optimization_barrier" if inputs == results && !inputs.is_empty() => {
                self.dictionary().operands().colon_types(&inputs);
            }
            "slice" => self.slice()?,
            "dot_general" => self.dot_general()?,
            "convolution" => self.convolution()?,
            "custom_call" => {
                let target = self.take("call_target_name")?.as_str().filter(|target| !target.is_empty())?;
                self.text(" ").push(Piece::Attr(Attr::symbol(target)));
                self.text("(").values(&op.operands()).text(")").functional_type();
            }
            "composite" => {
                let name = self.take("name")?;
                self.text(" ").push(Piece::Attr(name)).operands().functional_type();
            }
            _ if FUNCTIONAL.split(' ').any(|known| known == name) => self.operands().fields()?.functional_type(),
            "after_all" | "cholesky" | "clamp" | "convert" | "create_token" | "fma" | "iota" | "partition_id"
            | "reduce_precision" | "replica_id" | "reverse" => self.operands().fields()?.shared_type(),
            _ if is_elementwise => self.operands().shared_type(),
            _ => return None,
        }
        Some(())
    }

    fn slice(&mut self) -> Option<()> {
        let Kind::Slice(slice) = self.op.kind() else { return None };
        if slice.starts.len() != slice.limits.len() || slice.starts.len() != slice.strides.len() {
            return None;
        }
        let range = |axis: usize| match slice.strides[axis] {
            1 => format!("{}:{}", slice.starts[axis], slice.limits[axis]),
            stride => format!("{}:{}:{stride}", slice.starts[axis], slice.limits[axis]),
        };
        self.attributes.retain(|(name, _)| !matches!(*name, "start_indices" | "limit_indices" | "strides"));
        let ranges: Vec<String> = (0..slice.starts.len()).map(range).collect();
        self.operands().text(format!(" [{}]", ranges.join(", "))).functional_type();
        Some(())
    }

    fn dot_general(&mut self) -> Option<()> {
        let Kind::Dot(dims) = self.op.kind() else { return None };
        self.take("dot_dimension_numbers");
        self.operands();
        if !dims.lhs_batch.is_empty() || !dims.rhs_batch.is_empty() {
            self.text(format!(", batching_dims = {:?} x {:?}", dims.lhs_batch, dims.rhs_batch));
        }
        self.text(format!(", contracting_dims = {:?} x {:?}", dims.lhs_contracting, dims.rhs_contracting));
        self.attributes.retain(|&(name, value)| name != "precision_config" || value != Attr::array(&[]));
        self.fields()?.functional_type();
        Some(())
    }

    fn convolution(&mut self) -> Option<()> {
        let dims = ConvDims::from_attr(self.take("dimension_numbers")?)?.text();
        let keys = [
            ("stride", "window_strides"),
            ("pad", "padding"),
            ("lhs_dilate", "lhs_dilation"),
            ("rhs_dilate", "rhs_dilation"),
            ("reverse", "window_reversal"),
        ];
        let mut window = Vec::new();
        for (key, name) in keys {
            let Some(values) = self.take(name) else { continue };
            let values = values.as_ints()?;
            window.push(match key {
                "pad" => format!("pad = {:?}", values.chunks(2).collect::<Vec<_>>()),
                "reverse" => format!("reverse = {:?}", values.iter().map(|&flag| flag != 0).collect::<Vec<_>>()),
                _ => format!("{key} = {values:?}"),
            });
        }
        let operands = self.op.operands();
        self.text("(").values(&operands).text(format!(") dim_numbers = {dims}, window = {{{}}}", window.join(", ")));
        self.functional_type();
        (!dims.starts_with("raw")).then_some(())
    }

    fn reduce(&mut self) -> Option<()> {
        let (operands, [body]) = (self.op.operands(), <[_; 1]>::try_from(self.op.blocks()).ok()?);
        let (count, arguments) = (operands.len() / 2, body.arguments());
        if count == 0 || operands.len() != 2 * count || arguments.len() != 2 * count {
            return None;
        }
        for index in 0..count {
            self.text(if index > 0 { ", (" } else { "(" }).values(&[operands[index]]);
            self.text(" init: ").values(&[operands[count + index]]).text(")");
        }
        let scalar = Type::tensor(&[], operands[0].ty().element_type(), None);
        let applied = match body.ops()[..] {
            [only, last] if only.operands() == arguments && only.results() == last.operands() => Some(only),
            _ => None,
        };
        let applied = applied.filter(|only| {
            let is_commutative = BinaryOp::from_name(only.name()).is_some_and(BinaryOp::is_commutative);
            is_commutative && types_of(&arguments) == [scalar; 2] && only.attrs().is_empty()
        });
        if let Some(only) = applied {
            self.text(format!(" applies {}", only.name()));
        }
        let axes = self.take("dimensions")?.as_ints()?;
        self.text(format!(" across dimensions = {axes:?}")).functional_type();
        if applied.is_none() {
            self.push(Piece::Newline).text(" reducer");
            for index in 0..count {
                for (lead, argument) in [("(", arguments[index]), (", ", arguments[count + index])] {
                    self.text(lead).values(&[argument]).text(": ").types(&[argument.ty()]);
                }
                self.text(") ");
            }
            self.push(Piece::Body(self.op.region(0)));
        }
        Some(())
    }

    /// MLIR numbers sibling regions alike, so one list of names serves both.
    fn while_loop(&mut self) -> Option<()> {
        let (op, types) = (self.op, self.op.result_types());
        let [condition, body] = op.blocks()[..] else { return None };
        if [op.operands(), condition.arguments(), body.arguments()].iter().any(|values| types_of(values) != types) {
            return None;
        }
        self.text("(");
        for (index, (inner, outer)) in body.arguments().into_iter().zip(op.operands()).enumerate() {
            self.text(if index > 0 { ", " } else { "" }).values(&[inner]).text(" = ").values(&[outer]);
        }
        self.text(if types.is_empty() { ")" } else { ") : " }).types(&types).dictionary_after(" attributes ");
        self.push(Piece::Newline).text("cond ").push(Piece::Body(condition.parent_region()?));
        self.text(" do ").push(Piece::Body(body.parent_region()?));
        Some(())
    }

    fn chlo(&mut self, name: &str) -> Option<()> {
        let (operands, results) = (self.op.operands(), self.op.result_types());
        match name {
            "constant" => return self.stablehlo(name),
            "constant_like" | "ragged_dot" => return None,
            _ if operands.is_empty() || results.is_empty() => return None,
            _ if name.starts_with("broadcast_") => self.operands().functional_type(),
            "top_k" => {
                let k = self.take("k")?.as_int()?;
                self.text("(").values(&operands).text(format!(", k = {k})")).colon_types(&types_of(&operands));
                self.text(" -> (").types(&results).text(")");
            }
            _ => {
                self.operands().colon_types(&types_of(&operands));
                self.text(" -> ").types(&results);
            }
        }
        Some(())
    }

    fn check(&mut self, name: &str) -> Option<()> {
        let inputs = types_of(&self.op.operands());
        match (name, &inputs[..]) {
            ("expect_eq_const" | "expect_almost_eq_const", [_]) => {
                let value = self.take("value")?;
                self.operands().text(", ").push(Piece::Attr(value)).fields()?.dictionary();
            }
            ("expect_close", [_, _]) => self.operands().fields()?.colon_types(&inputs),
            (_, &[lhs, rhs]) if lhs == rhs => self.operands().fields()?.colon_types(&[lhs]),
            _ => return None,
        }
        Some(())
    }

    fn gradient(&mut self, name: &str) -> Option<()> {
        let operands = self.op.operands();
        let (seeds, count) = match name {
            "stop" => {
                self.operands().shared_type();
                return Some(());
            }
            "grad" | "value_and_grad" => ("", operands.len()),
            "jvp" | "vjp" => {
                let count = *self.take("operandSegmentSizes")?.as_ints()?.first()?;
                (if name == "jvp" { "tangents" } else { "cotangents" }, count as usize)
            }
            _ => return None,
        };
        let (method, callee) = (self.take("method")?, self.take("callee")?);
        self.text(" ").push(Piece::Attr(method)).text(" ").push(Piece::Attr(callee));
        self.text("(").values(operands.get(..count)?).text(")");
        if !seeds.is_empty() {
            self.text(format!(" {seeds}(")).values(&operands[count..]).text(")");
        }
        self.functional_type();
        Some(())
    }
}
