//! Moving values between lanes. A scalar counts as a vector of one lane.

use hloc_dialects::ir::{Attr, Type, Value};

use super::{Arg, Code, is_float, lanes_of, with_lanes};

impl Code {
    /// A vector stays as it is.
    pub fn splat(&self, x: Value, lanes: i64) -> Value {
        if lanes == 1 || x.ty().is_vector() {
            return x;
        }
        let ty = Type::vector(lanes, x.ty());
        if let Some(constant) = x.defining_op().filter(|op| op.name() == "llvm.mlir.constant") {
            return self.uniform(constant.attr("value").expect("a constant has a value"), ty);
        }
        let first = self.insert(self.poison(ty), 0, x);
        self.shuffle(first, first, &vec![0; lanes as usize])
    }

    /// A constant with one whole number per lane.
    pub fn lane_constants(&self, values: &[i64], scalar: Type) -> Value {
        let attr = |&value: &i64| {
            if is_float(scalar) { Attr::float(value as f64, scalar) } else { Attr::typed_int(value, scalar) }
        };
        match values.iter().map(attr).collect::<Vec<_>>().as_slice() {
            [only] => self.constant(*only),
            lanes => self.constant(Attr::dense(Type::vector(lanes.len() as i64, scalar), lanes)),
        }
    }

    /// `0, 1, 2, ...`.
    pub fn lane_numbers(&self, lanes: i64, scalar: Type) -> Value {
        self.lane_constants(&(0..lanes).collect::<Vec<_>>(), scalar)
    }

    pub fn extract(&self, vector: Value, lane: impl Arg) -> Value {
        if !vector.ty().is_vector() {
            return vector;
        }
        self.value("llvm.extractelement", &[vector, lane.typed(self, Type::integer(64))], vector.ty().element_type())
    }

    pub fn insert(&self, vector: Value, lane: impl Arg, x: Value) -> Value {
        if !vector.ty().is_vector() {
            return x;
        }
        self.value("llvm.insertelement", &[vector, x, lane.typed(self, Type::integer(64))], vector.ty())
    }

    pub fn from_lanes(&self, scalars: &[Value]) -> Value {
        let empty = self.poison(with_lanes(scalars[0].ty(), scalars.len() as i64));
        scalars.iter().enumerate().fold(empty, |vector, (lane, &x)| self.insert(vector, lane, x))
    }

    /// Picks lanes from `x` followed by `y`, which have one type; -1 leaves a lane undefined.
    pub fn shuffle(&self, x: Value, y: Value, picks: &[i32]) -> Value {
        let lanes = lanes_of(x.ty()) as i32;
        if lanes == 1 || picks.len() == 1 {
            let pick = |&at: &i32| if at < lanes { self.extract(x, at.max(0)) } else { self.extract(y, at - lanes) };
            return self.from_lanes(&picks.iter().map(pick).collect::<Vec<_>>());
        }
        let result = Type::vector(picks.len() as i64, x.ty().element_type());
        self.op("llvm.shufflevector", &[x, y], &[result], &[("mask", Attr::ints32(picks))]).result(0)
    }

    pub fn subvector(&self, x: Value, start: i64, lanes: i64) -> Value {
        if lanes == lanes_of(x.ty()) {
            x
        } else {
            self.shuffle(x, x, &(start as i32..(start + lanes) as i32).collect::<Vec<_>>())
        }
    }

    /// The lanes of all parts, in order.
    pub fn concatenate(&self, parts: &[Value]) -> Value {
        if let [only] = parts {
            return *only;
        }
        let (first, second) = parts.split_at(parts.len().div_ceil(2));
        let halves = [self.concatenate(first), self.concatenate(second)];
        let [low, high] = halves.map(|half| lanes_of(half.ty()) as i32);
        let width = low.max(high);
        let [x, y] = halves.map(|half| match lanes_of(half.ty()) as i32 {
            own if own == width => half,
            own => self.shuffle(half, half, &(0..width).map(|at| if at < own { at } else { -1 }).collect::<Vec<_>>()),
        });
        self.shuffle(x, y, &(0..low).chain(width..width + high).collect::<Vec<_>>())
    }

    /// Folds the lanes into a scalar by halves, with an associative and commutative `combine`.
    pub fn reduce_lanes(&self, x: Value, combine: &dyn Fn(Value, Value) -> Value) -> Value {
        let lanes = lanes_of(x.ty());
        if lanes == 1 {
            return x;
        }
        let whole = 1 << lanes.ilog2();
        if whole < lanes {
            let parts = [self.subvector(x, 0, whole), self.subvector(x, whole, lanes - whole)];
            return combine(self.reduce_lanes(parts[0], combine), self.reduce_lanes(parts[1], combine));
        }
        self.reduce_lanes(combine(self.subvector(x, 0, lanes / 2), self.subvector(x, lanes / 2, lanes / 2)), combine)
    }

    pub fn sum_lanes(&self, x: Value) -> Value {
        self.reduce_lanes(x, &|x, y| self.add(x, y))
    }

    /// Whether any lane of a mask is set.
    pub fn any(&self, mask: Value) -> Value {
        if mask.ty().is_vector() { self.value("llvm.intr.vector.reduce.or", &[mask], Type::integer(1)) } else { mask }
    }
}
