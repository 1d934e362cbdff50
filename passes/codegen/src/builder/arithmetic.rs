//! Arithmetic, comparisons and casts, with LLVM's semantics. StableHLO's are in `elementwise`.

use hloc_dialects::ir::{Attr, Type, Value};

use super::{Arg, Code, is_float, lanes_of, with_lanes};

/// LLVM's `icmp` predicates, in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntTest {
    Eq,
    Ne,
    Slt,
    Sle,
    Sgt,
    Sge,
    Ult,
    Ule,
    Ugt,
    Uge,
}

/// LLVM's `fcmp` predicates, in the dialect's order. `O` is false for a NaN, `U` true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatTest {
    Oeq = 1,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
    Uno,
}

macro_rules! binary_ops {
    ($($method:ident $integer:literal $float:literal,)*) => {$(
        pub fn $method(&self, x: Value, y: impl Arg) -> Value {
            let (x, y) = self.matched(x, y);
            self.value(if is_float(x.ty()) { $float } else { $integer }, &[x, y], x.ty())
        }
    )*};
}

macro_rules! comparisons {
    ($($method:ident $integer:ident $float:ident,)*) => {$(
        /// Signed for integers; for floats, as in C.
        pub fn $method(&self, x: Value, y: impl Arg) -> Value {
            if is_float(x.ty()) { self.fcmp(FloatTest::$float, x, y) } else { self.icmp(IntTest::$integer, x, y) }
        }
    )*};
}

macro_rules! casts {
    ($($method:ident)*) => {$(
        /// `to` may be a scalar type for a vector `x`.
        pub fn $method(&self, x: Value, to: Type) -> Value {
            let to = with_lanes(to.element_type(), lanes_of(x.ty()));
            if x.ty() == to { x } else { self.value(concat!("llvm.", stringify!($method)), &[x], to) }
        }
    )*};
}

impl Code {
    /// Gives both operands one type, splatting a scalar to meet a vector.
    fn matched(&self, x: Value, y: impl Arg) -> (Value, Value) {
        let y = y.typed(self, x.ty());
        let x = x.typed(self, y.ty());
        debug_assert_eq!(x.ty(), y.ty());
        (x, y)
    }

    binary_ops! {
        sub "llvm.sub" "llvm.fsub",
        div "llvm.sdiv" "llvm.fdiv",
        rem "llvm.srem" "llvm.frem",
        udiv "llvm.udiv" "llvm.fdiv",
        urem "llvm.urem" "llvm.frem",
        and "llvm.and" "llvm.and",
        or "llvm.or" "llvm.or",
        xor "llvm.xor" "llvm.xor",
        shl "llvm.shl" "llvm.shl",
        lshr "llvm.lshr" "llvm.lshr",
        ashr "llvm.ashr" "llvm.ashr",
    }

    pub fn add(&self, x: Value, y: impl Arg) -> Value {
        if !is_float(x.ty()) && y.known() == Some(0) {
            return x;
        }
        let (x, y) = self.matched(x, y);
        self.value(if is_float(x.ty()) { "llvm.fadd" } else { "llvm.add" }, &[x, y], x.ty())
    }

    pub fn mul(&self, x: Value, y: impl Arg) -> Value {
        if !is_float(x.ty()) && y.known() == Some(1) {
            return x;
        }
        let (x, y) = self.matched(x, y);
        self.value(if is_float(x.ty()) { "llvm.fmul" } else { "llvm.mul" }, &[x, y], x.ty())
    }

    /// `x * y + z`, with one rounding where the target has the instruction and two where it has not.
    pub fn fma(&self, x: Value, y: impl Arg, z: impl Arg) -> Value {
        let (x, y) = self.matched(x, y);
        let (x, z) = self.matched(x, z);
        if is_float(x.ty()) && self.target().has_fma {
            self.value("llvm.intr.fma", &[x, y.typed(self, x.ty()), z], x.ty())
        } else {
            self.add(self.mul(x, y), z)
        }
    }

    pub fn neg(&self, x: Value) -> Value {
        if is_float(x.ty()) { self.value("llvm.fneg", &[x], x.ty()) } else { self.sub(self.int(0, x.ty()), x) }
    }

    pub fn not(&self, x: Value) -> Value {
        self.xor(x, -1)
    }

    /// Of a float.
    pub fn abs(&self, x: Value) -> Value {
        self.value("llvm.intr.fabs", &[x], x.ty())
    }

    pub fn sqrt(&self, x: Value) -> Value {
        self.value("llvm.intr.sqrt", &[x], x.ty())
    }

    /// `x < y ? x : y`, signed for integers.
    pub fn min(&self, x: Value, y: impl Arg) -> Value {
        let (x, y) = self.matched(x, y);
        if is_float(x.ty()) { self.select(self.lt(x, y), x, y) } else { self.value("llvm.intr.smin", &[x, y], x.ty()) }
    }

    /// `x > y ? x : y`, signed for integers.
    pub fn max(&self, x: Value, y: impl Arg) -> Value {
        let (x, y) = self.matched(x, y);
        if is_float(x.ty()) { self.select(self.gt(x, y), x, y) } else { self.value("llvm.intr.smax", &[x, y], x.ty()) }
    }

    fn compare(&self, op: &str, predicate: i64, x: Value, y: impl Arg) -> Value {
        let (x, y) = self.matched(x, y);
        let result = with_lanes(Type::integer(1), lanes_of(x.ty()));
        self.op(op, &[x, y], &[result], &[("predicate", Attr::int(predicate))]).result(0)
    }

    pub fn icmp(&self, test: IntTest, x: Value, y: impl Arg) -> Value {
        self.compare("llvm.icmp", test as i64, x, y)
    }

    pub fn fcmp(&self, test: FloatTest, x: Value, y: impl Arg) -> Value {
        self.compare("llvm.fcmp", test as i64, x, y)
    }

    comparisons! { eq Eq Oeq, ne Ne Une, lt Slt Olt, le Sle Ole, gt Sgt Ogt, ge Sge Oge, }

    /// The condition may be a scalar for vector values.
    pub fn select(&self, condition: Value, yes: Value, no: impl Arg) -> Value {
        let yes = if condition.ty().is_vector() { self.splat(yes, lanes_of(condition.ty())) } else { yes };
        let (yes, no) = self.matched(yes, no);
        self.value("llvm.select", &[condition, yes, no], yes.ty())
    }

    casts! { sext zext trunc fpext fptrunc sitofp uitofp fptosi fptoui }

    /// `to` may be a scalar type for a vector `x` of elements of its width.
    pub fn bitcast(&self, x: Value, to: Type) -> Value {
        let bits = |ty: Type| ty.element_type().as_element().map(|element| element.bits());
        let to = if !to.is_vector() && bits(to) == bits(x.ty()) { with_lanes(to, lanes_of(x.ty())) } else { to };
        if x.ty() == to { x } else { self.value("llvm.bitcast", &[x], to) }
    }
}
