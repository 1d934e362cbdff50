//! The attributes through which passes talk to each other. Each has a type and a place, and the verifier checks both.

use std::marker::PhantomData;

use crate::ir::{Attr, Literal, Op};

/// A value that an attribute can hold.
pub trait Stored: Sized {
    const FORM: &str;
    fn store(&self) -> Attr;
    fn load(attr: Attr) -> Option<Self>;
}

macro_rules! stored {
    ($($ty:ty, $form:literal, $store:expr, $load:expr;)*) => {$(
        impl Stored for $ty {
            const FORM: &str = $form;
            fn store(&self) -> Attr { let store: fn(&Self) -> Attr = $store; store(self) }
            fn load(attr: Attr) -> Option<Self> { let load: fn(Attr) -> Option<Self> = $load; load(attr) }
        }
    )*};
}

stored! {
    (), "a unit", |()| Attr::unit(), |attr| (attr == Attr::unit()).then_some(());
    bool, "a boolean", |&flag| Attr::bool(flag), Attr::as_bool;
    i64, "an integer", |&number| Attr::int(number), Attr::as_int;
    String, "a string", Attr::string, |attr| attr.as_str().map(str::to_owned);
    Vec<i64>, "a list of integers", |numbers| Attr::ints(numbers), Attr::as_ints;
    Vec<Attr>, "a list", |members| Attr::array(members), Attr::as_array;
    Vec<String>, "a list of strings", |texts| store_all(texts), load_all;
    Vec<Literal>, "a list of tensors", |literals| store_all(literals), load_all;
    Literal, "a tensor", |literal| literal.attr(), Attr::as_literal;
    Attr, "a dictionary", |&fields| fields, |attr| attr.as_dictionary().map(|_| attr);
}

fn store_all<T: Stored>(members: &[T]) -> Attr {
    Attr::array(&members.iter().map(T::store).collect::<Vec<_>>())
}

fn load_all<T: Stored>(attr: Attr) -> Option<Vec<T>> {
    attr.as_array()?.into_iter().map(T::load).collect()
}

pub struct Key<T> {
    pub name: &'static str,
    value: PhantomData<T>,
}

impl Op {
    pub fn get<T: Stored>(self, key: Key<T>) -> Option<T> {
        T::load(self.attr(key.name)?)
    }

    pub fn has<T>(self, key: Key<T>) -> bool {
        self.attr(key.name).is_some()
    }

    pub fn set<T: Stored>(self, key: Key<T>, value: T) {
        self.set_attr(key.name, value.store());
    }

    pub fn take<T: Stored>(self, key: Key<T>) -> Option<T> {
        let value = T::load(self.attr(key.name)?);
        self.remove_attr(key.name);
        value
    }
}

/// A key without its Rust type.
pub struct Definition {
    pub name: &'static str,
    pub form: &'static str,
    /// The ops that may have it; empty for any.
    pub on: &'static [&'static str],
    pub summary: &'static str,
    pub accepts: fn(Attr) -> bool,
}

macro_rules! keys {
    ($($(#[doc = $doc:literal])+ $key:ident $name:literal: $ty:ty, on $on:expr;)*) => {
        $($(#[doc = $doc])+ pub const $key: Key<$ty> = Key { name: $name, value: PhantomData };)*

        pub const ALL: &[Definition] = &[$(Definition {
            name: $name,
            form: <$ty>::FORM,
            on: &$on,
            summary: concat!($($doc),+),
            accepts: |attr| <$ty>::load(attr).is_some(),
        }),*];
    };
}

const MODULE: [&str; 1] = ["builtin.module"];

keys! {
    /// `--entry`: the function to compile.
    ENTRY "hloc.entry": String, on MODULE;
    /// The arguments that `jax.export` left out as unused: the `position` and `type` of each.
    DROPPED "jax.dropped_arguments": Vec<Attr>, on MODULE;
    /// `--shape`: an `argument` and its `dims` for each use of the flag.
    SHAPES "hloc.shapes": Vec<Attr>, on MODULE;
    /// `--bind`: an `argument`, a `file`, and the `keys` and `values` in it, for each use of the flag.
    BINDINGS "hloc.bindings": Vec<Attr>, on MODULE;
    /// `--input`: the `key` and `dims` of each array that will be passed.
    GIVEN "hloc.given": Vec<Attr>, on MODULE;
    /// `--lift-constants`: empty as a request, and then the values that became arguments.
    LIFTED "hloc.lifted": Vec<Literal>, on MODULE;
    /// A derivative flag and its value, as in `["--grad", "0,2"]`.
    DERIVATIVE "hloc.derivative": Vec<String>, on MODULE;
    /// The inputs that the derivative flag chose.
    CHOSEN "hloc.chosen": Vec<i64>, on MODULE;
}

/// Whether only hloc's own passes may set an attribute of this name.
pub fn is_private(name: &str) -> bool {
    let is_rule = [crate::ops::gradient::JVP_RULE, crate::ops::gradient::VJP_RULE].contains(&name);
    // A Cholesky factor is right with or without this one.
    let is_harmless = is_rule || name == "hloc.keep_leading";
    !is_harmless && ["hloc.", "gradient.", "llvm."].iter().any(|prefix| name.starts_with(prefix))
}

/// Removes the attributes whose names are `unwanted` from every op, argument and result.
pub fn strip(module: Op, unwanted: impl Fn(&str) -> bool) {
    let cleaned = |dictionary: Attr| {
        let fields = dictionary.as_dictionary().unwrap_or_default();
        Attr::dictionary(&fields.into_iter().filter(|(name, _)| !unwanted(name)).collect::<Vec<_>>())
    };
    for op in module.walk() {
        for (name, value) in op.attrs() {
            if unwanted(name) {
                op.remove_attr(name);
            } else if let ("arg_attrs" | "res_attrs", Some(list)) = (name, value.as_array()) {
                op.set_attr(name, Attr::array(&list.into_iter().map(cleaned).collect::<Vec<_>>()));
            }
        }
    }
}
