//! The module being generated: its functions, declarations and constant data.

use std::cell::RefCell;
use std::rc::Rc;

use hloc_dialects::ir::{Attr, Block, Element, Literal, Loc, Op, Region, Shape, Type, Value};
use hloc_dialects::machine::MachineModel;
use hloc_dialects::ops::Builder;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Code, Function};

#[derive(Clone)]
pub struct Unit {
    pub module: Op,
    pub target: MachineModel,
    /// Whether LLVM must keep to vectors narrower than the CPU's.
    is_narrowed: bool,
    symbols: Rc<RefCell<FxHashSet<String>>>,
    /// The last number given to each stem.
    numbers: Rc<RefCell<FxHashMap<String, usize>>>,
    globals: Rc<RefCell<FxHashMap<Literal, String>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inlining {
    Always,
    Never,
}

impl Inlining {
    /// Also makes the function internal.
    pub fn apply(self, function: Op) {
        let (linkage, internal) = internal_linkage();
        function.set_attr(linkage, internal);
        function.set_attr(if self == Self::Always { "always_inline" } else { "no_inline" }, Attr::unit());
    }
}

fn internal_linkage() -> (&'static str, Attr) {
    ("linkage", Attr::parse("#llvm.linkage<internal>").expect("a linkage"))
}

impl Unit {
    pub fn new(module: Op) -> Rc<Self> {
        let symbols = RefCell::new(module.body().ops().into_iter().map(|op| op.symbol_name().to_owned()).collect());
        Rc::new(Self {
            module,
            target: MachineModel::of(module),
            is_narrowed: false,
            symbols: symbols.into(),
            numbers: Rc::default(),
            globals: Rc::default(),
        })
    }

    /// The same module, for functions that do too little to gain from the widest vectors.
    pub fn narrowed(self: &Rc<Self>) -> Rc<Self> {
        let narrow = |target| Rc::new(Self { target, is_narrowed: true, ..Self::clone(self) });
        self.target.narrowed().map_or_else(|| self.clone(), narrow)
    }

    /// A symbol name that nothing has taken. The dot keeps it apart from every C name.
    pub fn fresh_name(&self, stem: &str) -> String {
        let mut numbers = self.numbers.borrow_mut();
        let number = numbers.entry(stem.to_owned()).or_default();
        loop {
            *number += 1;
            let name = format!("{stem}.{number}");
            if self.symbols.borrow_mut().insert(name.clone()) {
                return name;
            }
        }
    }

    pub fn has_symbol(&self, name: &str) -> bool {
        self.symbols.borrow().contains(name)
    }

    fn add(&self, op: &str, name: &str, loc: Loc, attrs: &[(&str, Attr)], blocks: &[Block]) -> Op {
        self.symbols.borrow_mut().insert(name.to_owned());
        let attrs = [attrs, &[("sym_name", Attr::string(name))]].concat();
        Builder::at_end(self.module.body(), loc).op(op, &[], &[], &attrs, &[Region::new(blocks)])
    }

    /// Declares a C function from outside, once.
    pub fn declare(&self, name: &str, arguments: &[Type], result: Option<Type>) {
        if !self.has_symbol(name) {
            let ty = Attr::of_type(Type::llvm_function(arguments, result));
            self.add("llvm.func", name, Loc::unknown(), &[("function_type", ty)], &[]);
        }
    }

    /// Defines an internal function that returns what `body` gives.
    pub fn define(
        self: &Rc<Self>,
        name: &str,
        arguments: &[Type],
        inlining: Inlining,
        loc: Loc,
        body: impl FnOnce(&Code, &[Value]) -> Option<Value>,
    ) -> Op {
        let function = self.define_public(name, arguments, loc, body);
        inlining.apply(function);
        function
    }

    pub fn define_public(
        self: &Rc<Self>,
        name: &str,
        arguments: &[Type],
        loc: Loc,
        body: impl FnOnce(&Code, &[Value]) -> Option<Value>,
    ) -> Op {
        let entry = Block::new(arguments, loc);
        let op = self.add("llvm.func", name, loc, &[("no_unwind", Attr::unit())], &[entry]);
        if self.is_narrowed {
            let limits = r#"[["prefer-vector-width", "256"], ["min-legal-vector-width", "256"]]"#;
            op.set_attr("passthrough", Attr::parse(limits).expect("an array of strings"));
        }
        let function = Rc::new(Function {
            name: name.to_owned(),
            entry,
            constants: RefCell::default(),
            chain_memory: Default::default(),
        });
        let b = Code { unit: self.clone(), function, at: Builder::at_end(entry, loc) };
        let result = body(&b, &entry.arguments());
        b.op("llvm.return", result.as_slice(), &[], &[]);
        op.set_attr("function_type", Attr::of_type(Type::llvm_function(arguments, result.map(Value::ty))));
        op
    }

    /// The name of read-only data holding the literal, aligned to a cache line when it fills one.
    pub fn global(&self, literal: Literal) -> String {
        if let Some(name) = self.globals.borrow().get(&literal) {
            return name.clone();
        }
        let (name, shape) = (self.fresh_name("constant"), literal.shape());
        // LLVM takes the bytes of these types as they are; the rest are relabelled as integers.
        let is_native = shape.element.is_float()
            || matches!(shape.element, Element::I8 | Element::I16 | Element::I32 | Element::I64);
        let stored = if is_native && shape.rank() > 0 && shape.count() > 0 {
            literal
        } else {
            let bytes = literal.bytes();
            let bytes = if bytes.is_empty() { &[0][..] } else { &bytes };
            Literal::from_bytes(&Shape::new(&[bytes.len() as i64], Element::I8), bytes)
        };
        let nest = |inner: Type, &size: &i64| Type::llvm_array(size as u32, inner);
        let ty = stored.shape().dims.iter().rev().fold(stored.element().ty(), nest);
        let attrs = [
            ("global_type", Attr::of_type(ty)),
            ("constant", Attr::unit()),
            ("value", stored.attr()),
            ("alignment", Attr::int(if shape.bytes() >= 64 { 64 } else { 16 })),
            internal_linkage(),
        ];
        self.add("llvm.mlir.global", &name, Loc::unknown(), &attrs, &[]);
        self.globals.borrow_mut().insert(literal, name.clone());
        name
    }
}
