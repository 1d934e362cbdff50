//! The attributes through which passes talk to each other. Each has a type and a place, and the verifier checks both.

use std::marker::PhantomData;

use crate::ir::{Attr, Literal, Op};
use crate::op;

/// A value that an attribute can hold.
pub trait Stored: Sized {
    const FORM: &str;
    fn store(&self) -> Attr;
    fn load(attr: Attr) -> Option<Self>;
}

pub type Pairs = Vec<(usize, usize)>;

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
    Pairs, "a list of pairs", |pairs| Attr::ints(&pairs.iter().flat_map(|&(x, y)| [x as i64, y as i64]).collect::<Vec<_>>()),
        |attr| attr.as_ints()?.chunks(2).map(|pair| Some((pair[0].try_into().ok()?, (*pair.get(1)?).try_into().ok()?))).collect();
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

const MODULE: [&str; 1] = [op::MODULE];
const ARGUMENT: [&str; 1] = [op::FUNCTION];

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
    /// `--sparse`: empty as a request, and then the `shape`, `column_starts` and `rows` of each block.
    SPARSE "hloc.sparse": Vec<Attr>, on MODULE;
    /// The derivative gives the nonzeros of its blocks; true if it is a Hessian.
    SYMMETRIC "hloc.symmetric": bool, on [op::VALUE_AND_GRAD];
    /// The module goes to another compiler, so derivatives must stay StableHLO.
    PORTABLE "hloc.portable": (), on MODULE;
    /// `--max-size`.
    MAX_SIZE "hloc.max_size": i64, on MODULE;
    /// The sizes at run time of `@main`, and what they must satisfy, as JSON.
    SIGNATURE "hloc.signature": String, on MODULE;
    /// The module has sizes that count the positions of its masks.
    COUNTS_POSITIONS "hloc.counts_positions": (), on MODULE;
    /// On an argument: the least and the most size of each axis, from `--shape`.
    RANGES "hloc.ranges": Vec<i64>, on ARGUMENT;
    /// The numbers of the sizes that are a kernel's last operands.
    SIZES "hloc.sizes": Vec<i64>, on [op::KERNEL];
    /// How far each axis of a kernel's domain, or of the input of a reduction or a slice, is needed.
    LIMITS "hloc.limits": Vec<Attr>, on [op::KERNEL, op::REDUCE, op::DYNAMIC_SLICE];
    /// The select hides the dead part of a sized array.
    MASK "hloc.mask": (), on [op::SELECT];
    /// The maximum may pass over a NaN, and may give either zero.
    LOOSE "hloc.loose": (), on [op::REDUCE];
    /// The op stays though nothing uses it, because attributes name it.
    PINNED "hloc.pinned": (), on [op::SIZE];
    /// `--checkpoint`.
    CHECKPOINT "gradient.checkpoint": (), on MODULE;
    /// `--quantize`: the form that large constant weights are given.
    QUANTIZE "hloc.quantize": String, on MODULE;
    /// Each constant that `--quantize` replaced: its `original`, and the `bytes` that it now takes.
    QUANTIZED "hloc.quantized": Vec<Attr>, on MODULE;
    /// `--allow-extern`: the C functions that custom calls may name.
    EXTERNS "hloc.externs": Vec<String>, on MODULE;
    /// The machine that code is generated for. Missing fields are those of `x86-64-v3` with one thread.
    MACHINE "hloc.target": Attr, on MODULE;
    /// An input and an output for each pair that may be one buffer.
    ALIASES "hloc.aliases": Pairs, on MODULE;
    /// The module goes to a vendor's plugin for several devices, so its shardings and device numbers stay.
    KEEP_SHARDING "hloc.keep_sharding": (), on MODULE;
    /// The module goes to XLA, which has fast code of its own for every op of StableHLO.
    FOR_XLA "hloc.for_xla": (), on MODULE;
    /// The highest precision that the module, as read, asks for.
    PRECISION "hloc.precision": String, on MODULE;
    /// The size of the scratch block.
    SCRATCH_BYTES "hloc.scratch_bytes": i64, on MODULE;
    /// A failure leaves the columns before it intact, as `potrf` does, instead of all NaN.
    KEEP_LEADING "hloc.keep_leading": (), on [op::CHOLESKY];
    /// No element is read before it is written, as in a tape.
    UNREAD "hloc.unread": (), on [op::CONSTANT];
    /// The rounding is that of a quantized type, so a derivative through it is refused instead of zero.
    QUANTIZES "gradient.quantizes": (), on [op::ROUND_NEAREST_EVEN];
    /// The most trips that the loop can make. Its carry 0 counts them.
    BOUND "gradient.bound": i64, on [op::WHILE];
    /// The loop is one level of a scheme of checkpoints.
    CHECKPOINTED "gradient.checkpointed": (), on [op::WHILE];
    /// The indices have been clamped already.
    IN_BOUNDS "gradient.in_bounds": (), on [op::GATHER];
    /// How many trips the loop makes.
    TRIPS "hloc.trips": i64, on [op::WHILE];
    /// An operand and a result for each result that starts as a copy of an operand.
    INITIAL_CONTENTS "hloc.initial_contents": Pairs, on [op::CUSTOM_CALL];
    /// A result and an operand for each result that continues an operand's buffer.
    TIED "hloc.tied": Pairs, on [op::LAUNCH, op::BRANCH];
    /// A result and an operand for each result that may be written over an operand.
    REUSABLE "hloc.reusable": Pairs, on [op::LAUNCH, op::COPY];
    /// The bytes that a kernel needs while it runs.
    WORKSPACE "hloc.workspace": i64, on [op::LAUNCH];
    /// Where those bytes are.
    WORKSPACE_PLACE "hloc.workspace_place": Attr, on [op::LAUNCH];
    /// Where each result lives: at an offset in `scratch` or in an `output`, or in a slot of the `stack`.
    PLACES "hloc.places": Vec<Attr>, on [op::LAUNCH, op::COPY, op::BRANCH, op::WHILE];
    /// The symbol of a large constant whose bytes go into the object without passing through LLVM.
    BLOB "hloc.blob": String, on ["llvm.mlir.global"];
    /// Where each check op was, and what it expected.
    CHECKS "hloc.checks": Vec<Attr>, on MODULE;
    /// On an argument: `jax.export` dropped it, and it only keeps its number.
    ABSENT "hloc.absent": (), on ARGUMENT;
    /// On an argument: it is the seed of `stablehlo.rng`.
    SEED "hloc.seed": (), on ARGUMENT;
}

/// The attribute of a function that names its custom rule, `(arguments, tangents) -> (results, tangents)`.
pub const JVP_RULE: &str = "gradient.jvp";
/// The attribute of a function that names its custom rule, `(arguments, cotangents) -> (results, cotangents)`.
pub const VJP_RULE: &str = "gradient.vjp";

/// Whether only hloc's own passes may set an attribute of this name.
pub fn is_private(name: &str) -> bool {
    let is_rule = [JVP_RULE, VJP_RULE].contains(&name);
    // A Cholesky factor is right with or without this one.
    let is_harmless = is_rule || name == KEEP_LEADING.name;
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
