//! Modules, functions and calls.

use super::{Builder, types_of};
use crate::ir::{Attr, Block, Literal, Loc, Op, Region, Type, Value};
use crate::op;

impl Op {
    /// The functions of a module.
    pub fn functions(self) -> Vec<Op> {
        self.body().ops().into_iter().filter(|op| op.name() == op::FUNCTION).collect()
    }

    /// A function of a module, by a linear search.
    pub fn function(self, name: &str) -> Option<Op> {
        self.functions().into_iter().find(|function| function.symbol_name() == name)
    }

    pub fn symbol_name(self) -> &'static str {
        self.str_attr("sym_name").unwrap_or_default()
    }

    pub fn is_public(self) -> bool {
        self.str_attr("sym_visibility").is_none_or(|visibility| visibility == "public")
    }

    /// The argument and result types of a function.
    pub fn signature(self) -> (Vec<Type>, Vec<Type>) {
        self.attr("function_type").and_then(Attr::as_type).and_then(Type::as_function).unwrap_or_default()
    }

    /// An attribute of one of a function's arguments.
    pub fn argument_attr(self, index: usize, name: &str) -> Option<Attr> {
        self.attr("arg_attrs")?.as_array()?.get(index)?.get(name)
    }

    /// What the frontend calls each argument of a function.
    pub fn argument_names(self) -> Vec<Option<&'static str>> {
        let attrs = self.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_default();
        let stated = |argument: Value| attrs.get(argument.index())?.get("jax.arg_info")?.as_str();
        self.body().arguments().into_iter().map(|argument| stated(argument).or_else(|| argument.loc().name())).collect()
    }

    /// Gives a function one more argument. [`update_signature`](Self::update_signature) must follow.
    pub fn insert_argument(self, index: usize, ty: Type, loc: Loc, attrs: &[(&str, Attr)]) -> Value {
        let list = self.attr("arg_attrs").and_then(Attr::as_array);
        if let Some(mut list) = list.or_else(|| (!attrs.is_empty()).then(Vec::new)) {
            list.resize(self.body().argument_count(), Attr::dictionary(&[]));
            list.insert(index, Attr::dictionary(attrs));
            self.set_attr("arg_attrs", Attr::array(&list));
        }
        self.body().insert_argument(index, ty, loc)
    }

    /// Replaces an argument of a function by a constant. Later arguments move down by one.
    pub fn bind_argument(self, index: usize, value: Literal) {
        self.body().argument(index).replace_uses_with(Builder::at_start(self.body(), self.loc()).constant(value));
        self.body().erase_argument(index);
        if let Some(mut attributes) = self.attr("arg_attrs").and_then(Attr::as_array) {
            attributes.remove(index);
            self.set_attr("arg_attrs", Attr::array(&attributes));
        }
    }

    /// Sets a function's type from its body. Attribute lists whose length no longer fits are emptied.
    pub fn update_signature(self) {
        let (inputs, results) = (types_of(&self.body().arguments()), types_of(&self.body().returned()));
        self.set_attr("function_type", Attr::of_type(Type::function(&inputs, &results)));
        for (name, count) in [("arg_attrs", inputs.len()), ("res_attrs", results.len())] {
            if self.attr(name).and_then(Attr::as_array).is_some_and(|list| list.len() != count) {
                self.set_attr(name, Attr::array(&vec![Attr::dictionary(&[]); count]));
            }
        }
    }

    /// `stem`, with a number if the module already has a symbol of that name.
    pub fn fresh_symbol(self, stem: &str) -> String {
        let taken: rustc_hash::FxHashSet<&str> = self.body().ops().into_iter().map(Op::symbol_name).collect();
        let numbered = (1..).map(|number| format!("{stem}_{number}"));
        [stem.to_owned()].into_iter().chain(numbered).find(|name| !taken.contains(name.as_str())).expect("endless")
    }
}

impl Builder {
    /// A private function that returns what `body` gives.
    pub fn function(&self, name: &str, arguments: &[Type], body: impl FnOnce(&Builder, &[Value]) -> Vec<Value>) -> Op {
        let block = Block::new(arguments, self.loc);
        let attrs = [("sym_name", Attr::string(name)), ("sym_visibility", Attr::string("private"))];
        let function = self.op(op::FUNCTION, &[], &[], &attrs, &[Region::new(&[block])]);
        let inner = Builder::at_end(block, self.loc);
        let results = body(&inner, &block.arguments());
        inner.op(op::FUNCTION_RETURN, &results, &[], &[], &[]);
        function.update_signature();
        function
    }

    pub fn call(&self, function: Op, arguments: &[Value]) -> Vec<Value> {
        let callee = [("callee", Attr::symbol(function.symbol_name()))];
        self.op(op::CALL, arguments, &function.signature().1, &callee, &[]).results()
    }
}
