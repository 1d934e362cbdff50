//! The pretty forms of `stablehlo`, `mhlo`, `chlo`, `check`, `gradient` and `hloc` ops.

use super::operations::{Argument, Operand, resolve};
use super::{Parsed, Parser, fault};
use crate::ir::{Attr, Block, Element, Region, Type};
use crate::ops::{Record, enum_attr};
use crate::read::draft::{self, Draft};
use crate::syntax::{self, Field, Spelling};

impl<'a> Parser<'a> {
    pub(super) fn pretty(&mut self, draft: &mut Draft) -> Parsed<()> {
        let name = draft.name.replace("mhlo.", "stablehlo.");
        let operands = match &*name {
            "stablehlo.return" => return self.terminator(draft),
            "stablehlo.constant" | "chlo.constant" => return self.constant(draft),
            "stablehlo.reduce" => return self.reduce(draft),
            "stablehlo.while" => return self.while_loop(draft),
            "check.expect_eq_const" | "check.expect_almost_eq_const" => return self.constant_check(draft),
            "stablehlo.optimization_barrier" => {
                draft.attributes = self.optional_fields()?;
                if self.text.eat_all(&["(", ")"]) {
                    return Ok(());
                }
                self.operands()?
            }
            "stablehlo.compare" => self.compare(draft)?,
            "stablehlo.composite" => self.composite(draft)?,
            "stablehlo.convolution" => self.convolution(draft)?,
            "stablehlo.dot_general" => self.dot_general(draft)?,
            "stablehlo.slice" => self.slice(draft)?,
            "chlo.scan" => return self.scan(draft),
            "gradient.grad" | "gradient.value_and_grad" | "gradient.jvp" | "gradient.vjp" => self.derivative(draft)?,
            "stablehlo.custom_call" => {
                draft.set("call_target_name", Attr::string(&self.text.symbol()?));
                self.parenthesized(Self::operand)?
            }
            "stablehlo.get_tuple_element" => {
                let tuple = self.operand()?;
                self.text.expect("[")?;
                draft.set("index", self.int32()?);
                self.text.expect("]")?;
                vec![tuple]
            }
            _ => {
                // `top_k` has parentheses today; MHLO had them around most operand lists in 2022.
                let is_parenthesized = self.text.eat("(");
                let operands = self.operands()?;
                self.fields(draft, operands.is_empty())?;
                if is_parenthesized {
                    self.text.expect(")")?;
                }
                operands
            }
        };
        draft.attributes.extend(self.optional_fields()?);
        self.signature(draft, &name, &operands)
    }

    /// `: (types) -> types`, `: types -> types`, or the op's own shorthand.
    fn signature(&mut self, draft: &mut Draft, name: &str, operands: &[Operand]) -> Parsed<()> {
        let mut ahead = self.text;
        if ahead.eat_all(&[":", "("]) {
            return self.functional_type(draft, operands);
        }
        self.text.expect(":")?;
        draft.attributes.extend(self.optional_fields()?);
        let at = self.text.start();
        let written = self.types()?;
        let (inputs, results) = match (name, &written[..]) {
            _ if self.text.eat("->") => (written, self.result_types()?),
            ("stablehlo.optimization_barrier", _) => (written.clone(), written),
            ("stablehlo.select", &[predicate, ty]) => (vec![predicate, ty, ty], vec![ty]),
            ("stablehlo.tuple", &[ty]) => match ty.as_tuple() {
                Some(members) => (members, written),
                None => return fault(at, format!("expected a tuple type, found {ty}")),
            },
            ("stablehlo.complex", &[ty]) => match ty.element_type().as_element().filter(|_| ty.is_tensor()) {
                Some(element) if element.is_complex() => (vec![with_element(ty, element.real().ty()); 2], written),
                _ => return fault(at, format!("expected a tensor of complex numbers, found {ty}")),
            },
            (_, &[ty]) if name.starts_with("check.") => (vec![ty; operands.len()], Vec::new()),
            _ if name.starts_with("check.") => (written, Vec::new()),
            (_, &[ty]) => (vec![ty; operands.len()], written),
            _ => return fault(at, "expected one type, or '(operand types) -> result type'"),
        };
        draft.results = results;
        resolve(draft, operands, &inputs, at)
    }

    /// `, keyword = value` for the op's [`syntax::fields`].
    fn fields(&mut self, draft: &mut Draft, mut is_first: bool) -> Parsed<()> {
        let known = syntax::fields(&draft.name);
        for field in known {
            let tokens = [",", field.keyword, "="];
            if self.text.eat_all(&tokens[usize::from(is_first)..]) {
                self.field(draft, field)?;
                is_first = false;
            }
        }
        if self.text.eat(",") {
            let keywords: Vec<String> = known.iter().map(|field| format!("'{} ='", field.keyword)).collect();
            return self.text.expected(&if known.is_empty() { "a value".to_owned() } else { keywords.join(", then ") });
        }
        Ok(())
    }

    fn field(&mut self, draft: &mut Draft, field: &Field) -> Parsed<()> {
        let at = self.text.start();
        let value = match field.spelling {
            // 2023's printer wrote the whole attribute for a few ops.
            Spelling::Integers if self.text.peek() != b'[' && self.text.sees("dense") => self.attribute()?,
            Spelling::Integers => Attr::ints(&self.text.integers()?),
            Spelling::I64 => Attr::int(self.text.integer()?),
            Spelling::U64 => {
                let literal = self.text.number()?;
                self.typed_literal(literal, at, Element::U64.ty())?
            }
            Spelling::F64 => match self.text.number()? {
                hex if hex.contains('x') => self.typed_literal(hex, at, Element::F64.ty())?,
                decimal => Attr::float(decimal.parse().or_else(|_| fault(at, "expected a number"))?, Element::F64.ty()),
            },
            Spelling::Bool => Attr::bool(self.text.boolean()?),
            Spelling::String => Attr::string(&self.text.bytes()?),
            Spelling::Enum(kind) => enum_attr(kind, self.enum_case(kind)?),
            Spelling::Precisions => {
                self.text.expect("[")?;
                Attr::array(&self.list_until("]", |parser| Ok(enum_attr("precision", parser.enum_case("precision")?)))?)
            }
            Spelling::DotAlgorithm => self.loose_record("stablehlo", "dot_algorithm")?,
            Spelling::FloatFormat => {
                let widths = self.text.word().and_then(|word| word.strip_prefix('e')?.split_once('m'));
                let Some((Ok(exponent), Ok(mantissa))) = widths.map(|(e, m)| (e.parse(), m.parse())) else {
                    return fault(at, "expected a format such as e5m10");
                };
                draft.set("mantissa_bits", Attr::int32(mantissa));
                Attr::int32(exponent)
            }
        };
        draft.set(field.attribute, value);
        Ok(())
    }

    fn int32(&mut self) -> Parsed<Attr> {
        let at = self.text.start();
        self.text.integer()?.try_into().map(Attr::int32).or_else(|_| fault(at, "expected a 32-bit integer"))
    }

    fn constant(&mut self, draft: &mut Draft) -> Parsed<()> {
        if self.text.eat_all(&["(", ")"]) {
            if self.text.eat("<") {
                draft.attributes = self.optional_fields()?;
                self.text.expect(">")?;
            }
            draft.attributes.extend(self.optional_fields()?);
            return self.functional_type(draft, &[]);
        }
        draft.attributes = self.optional_fields()?;
        let value = self.attribute()?;
        draft.results = vec![value.ty()];
        draft.set("value", value);
        Ok(())
    }

    fn constant_check(&mut self, draft: &mut Draft) -> Parsed<()> {
        draft.operands = vec![self.operand()?.value];
        self.text.expect(",")?;
        draft.set("value", self.attribute()?);
        self.fields(draft, false)?;
        draft.attributes.extend(self.optional_fields()?);
        Ok(())
    }

    /// `LT, %a, %b, FLOAT`
    fn compare(&mut self, draft: &mut Draft) -> Parsed<Vec<Operand<'a>>> {
        draft.set("comparison_direction", enum_attr("comparison_direction", self.enum_case("comparison_direction")?));
        self.text.expect(",")?;
        let operands = self.operands()?;
        if self.text.eat(",") {
            draft.set("compare_type", enum_attr("comparison_type", self.enum_case("comparison_type")?));
        }
        Ok(operands)
    }

    /// `"name" %a, ... (regions)`
    fn composite(&mut self, draft: &mut Draft) -> Parsed<Vec<Operand<'a>>> {
        draft.set("name", Attr::string(&self.text.bytes()?));
        let operands = self.operands()?;
        if self.text.peek() == b'(' {
            draft.regions = self.parenthesized(|parser| parser.region(None))?;
        }
        Ok(operands)
    }

    /// `%a [start:limit:stride, ...]`
    fn slice(&mut self, draft: &mut Draft) -> Parsed<Vec<Operand<'a>>> {
        let operand = self.operand()?;
        let ranges = self.text.bracketed(|text| {
            let start = text.integer()?;
            text.expect(":")?;
            Ok([start, text.integer()?, if text.eat(":") { text.integer()? } else { 1 }])
        })?;
        for (part, name) in ["start_indices", "limit_indices", "strides"].into_iter().enumerate() {
            draft.set(name, Attr::ints(&ranges.iter().map(|range| range[part]).collect::<Vec<_>>()));
        }
        Ok(vec![operand])
    }

    /// `%a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1]`, then the fields.
    fn dot_general(&mut self, draft: &mut Draft) -> Parsed<Vec<Operand<'a>>> {
        let operands = self.operands()?;
        let mut record = Record::new("dot");
        for kind in ["batching", "contracting"] {
            if self.text.eat_all(&[",", &format!("{kind}_dims"), "="]) {
                for side in ["lhs", "rhs"] {
                    if side == "rhs" {
                        self.text.expect("x")?;
                    }
                    let axes: Vec<usize> = self.text.integers()?.into_iter().map(|axis| axis as usize).collect();
                    record = record.with_axes(&format!("{side}_{kind}_dimensions"), &axes);
                }
            } else if kind == "contracting" {
                self.text.eat(",");
                return self.text.expected("'contracting_dims ='");
            }
        }
        draft.set("dot_dimension_numbers", record.attr());
        self.fields(draft, false)?;
        Ok(operands)
    }

    /// `(%a, %b) dim_numbers = ..., window = {stride = [1], pad = [[0, 0]], ...}`
    fn convolution(&mut self, draft: &mut Draft) -> Parsed<Vec<Operand<'a>>> {
        let operands = self.parenthesized(Self::operand)?;
        self.text.expect_all(&["dim_numbers", "="])?;
        draft.set("dimension_numbers", self.convolution_axes()?);
        self.text.expect_all(&[",", "window", "=", "{"])?;
        let fields = self.list_until("}", |Parser { text, .. }| {
            let lists = [("stride", "window_strides"), ("lhs_dilate", "lhs_dilation"), ("rhs_dilate", "rhs_dilation")];
            let (name, value) = if let Some((_, name)) = lists.iter().find(|(key, _)| text.eat_all(&[key, "="])) {
                (*name, Attr::ints(&text.integers()?))
            } else if text.eat_all(&["reverse", "="]) {
                ("window_reversal", Attr::bools(&text.bracketed(|text| text.boolean())?))
            } else if text.eat_all(&["pad", "="]) {
                let pairs = text.bracketed(|text| match (text.start(), text.integers()?) {
                    (_, pair) if pair.len() == 2 => Ok(pair),
                    (at, _) => fault(at, "expected a [low, high] pair"),
                })?;
                ("padding", draft::padding(&pairs.concat()))
            } else {
                return text.expected("stride, pad, lhs_dilate, rhs_dilate or reverse");
            };
            Ok((name.to_owned(), value))
        })?;
        draft.attributes.extend(fields);
        Ok(operands)
    }

    /// `(%a init: %zero), ... applies op across dimensions = [0] : type`, or with `reducer(%a, %b) ... { body }`.
    fn reduce(&mut self, draft: &mut Draft) -> Parsed<()> {
        let (mut operands, mut initial) = (Vec::new(), Vec::new());
        while operands.is_empty() || self.text.eat(",") || self.text.peek() == b'(' {
            self.text.expect("(")?;
            operands.push(self.operand()?);
            self.text.expect_all(&["init", ":"])?;
            initial.push(self.operand()?);
            self.text.expect(")")?;
        }
        let applied = match self.text.eat("applies") {
            true => Some((self.text.start(), self.text.expect_word("the name of an op")?)),
            false => None,
        };
        self.text.expect_all(&["across", "dimensions", "="])?;
        draft.set("dimensions", Attr::ints(&self.text.integers()?));
        draft.attributes.extend(self.optional_fields()?);
        self.functional_type(draft, &[&operands[..], &initial].concat())?;
        let Some((at, name)) = applied else {
            self.text.expect("reducer")?;
            let mut pairs = Vec::new();
            while self.text.peek() == b'(' {
                let at = self.text.at;
                let pair = self.parenthesized(Self::argument)?;
                pairs.push(<[Argument; 2]>::try_from(pair).or_else(|_| fault(at, "expected a pair of arguments"))?);
            }
            let arguments: Vec<Argument> = (0..2).flat_map(|side| pairs.iter().map(move |pair| pair[side])).collect();
            draft.regions = vec![self.region(Some(&arguments))?];
            return Ok(());
        };
        if operands.len() != 1 || !operands[0].value.ty().is_tensor() {
            return fault(at, "'applies' takes one tensor; write the reducer out");
        }
        draft.loc = self.trailing_location(draft.loc)?;
        let scalar = Type::tensor(&[], operands[0].value.ty().element_type(), None);
        let block = Block::new(&[scalar; 2], draft.loc);
        let combine = Draft { operands: block.arguments(), results: vec![scalar], ..Draft::new(name, draft.loc) };
        let yielded = |op: crate::ir::Op| Draft { operands: op.results(), ..Draft::new("stablehlo.return", draft.loc) };
        combine
            .append_to(block)
            .and_then(|op| yielded(op).append_to(block))
            .or_else(|error| fault(at, error.message))?;
        draft.regions = vec![Region::new(&[block])];
        Ok(())
    }

    /// `(%inner = %outer, ...) : types cond { ... } do { ... }`
    fn while_loop(&mut self, draft: &mut Draft) -> Parsed<()> {
        let (arguments, initial) = self.carried_values()?;
        let at = self.text.start();
        let types = if self.text.eat(":") { self.types()? } else { Vec::new() };
        resolve(draft, &initial, &types, at)?;
        draft.results = types;
        draft.attributes = self.keyword_fields()?;
        for keyword in ["cond", "do"] {
            self.text.expect(keyword)?;
            draft.regions.push(self.region(Some(&arguments))?);
        }
        Ok(())
    }

    /// `(%inputs) inits(%carries) dimension=0 attributes {...} { body } : type`
    fn scan(&mut self, draft: &mut Draft) -> Parsed<()> {
        let inputs = self.parenthesized(Self::operand)?;
        self.text.expect("inits")?;
        let carries = self.parenthesized(Self::operand)?;
        self.text.expect_all(&["dimension", "="])?;
        draft.set("dimension", Attr::int(self.text.integer()?));
        draft.attributes.extend(self.keyword_fields()?);
        draft.regions = vec![self.region(None)?];
        self.functional_type(draft, &[&inputs[..], &carries].concat())?;
        let (inputs, carries) = (inputs.len() as i32, carries.len() as i32);
        draft.set("operandSegmentSizes", Attr::ints32(&[inputs, carries]));
        draft.set("resultSegmentSizes", Attr::ints32(&[draft.results.len() as i32 - carries, carries]));
        Ok(())
    }

    /// `"method" @f(%a, ...) tangents(%b, ...)`
    fn derivative(&mut self, draft: &mut Draft) -> Parsed<Vec<Operand<'a>>> {
        draft.set("method", Attr::string(&self.text.bytes()?));
        draft.set("callee", Attr::symbol(&self.text.symbol()?));
        let mut operands = self.parenthesized(Self::operand)?;
        let keyword = match &*draft.name {
            "gradient.jvp" => "tangents",
            "gradient.vjp" => "cotangents",
            _ => return Ok(operands),
        };
        self.text.expect(keyword)?;
        let seeds = self.parenthesized(Self::operand)?;
        draft.set("operandSegmentSizes", Attr::ints32(&[operands.len() as i32, seeds.len() as i32]));
        operands.extend(seeds);
        Ok(operands)
    }
}

fn with_element(tensor: Type, element: Type) -> Type {
    tensor.dims().map_or_else(|| Type::unranked_tensor(element), |dims| Type::tensor(&dims, element, tensor.encoding()))
}
