//! MLIR types, and the plain-Rust shape of a tensor.

use mlir_sys::*;

use super::{Attr, Element, context, ffi, handle, raw_context, with_diagnostics};
use crate::Result;

/// The size of a dimension written `?`.
pub const DYNAMIC: i64 = i64::MIN;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub dims: Vec<i64>,
    pub element: Element,
}

impl Shape {
    pub fn new(dims: &[i64], element: Element) -> Self {
        Self { dims: dims.to_vec(), element }
    }

    pub fn scalar(element: Element) -> Self {
        Self::new(&[], element)
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn is_static(&self) -> bool {
        !self.dims.contains(&DYNAMIC)
    }

    /// The number of elements of a static shape, saturating.
    pub fn count(&self) -> i64 {
        self.dims.iter().fold(1, |count, &dim| count.saturating_mul(dim))
    }

    pub fn bytes(&self) -> i64 {
        self.count().saturating_mul(self.element.bytes())
    }

    /// Row-major strides, in elements.
    pub fn strides(&self) -> Vec<i64> {
        let mut strides = vec![1i64; self.rank()];
        for axis in (1..self.rank()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(self.dims[axis]);
        }
        strides
    }

    pub fn with_element(&self, element: Element) -> Self {
        Self::new(&self.dims, element)
    }

    pub fn with_dims(&self, dims: &[i64]) -> Self {
        Self::new(dims, self.element)
    }

    pub fn ty(&self) -> Type {
        Type::tensor(&self.dims, self.element.ty(), None)
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let dim = |&size: &i64| if size == DYNAMIC { "?x".to_owned() } else { format!("{size}x") };
        write!(f, "tensor<{}{}>", self.dims.iter().map(dim).collect::<String>(), self.element)
    }
}

handle!(Type, MlirType, mlirTypePrint);

fn raw_types(types: &[Type]) -> *const MlirType {
    types.as_ptr().cast()
}

impl Type {
    /// Parses with MLIR's own parser.
    pub fn parse(text: &str) -> Result<Self> {
        let mut parsed = None;
        with_diagnostics(|| {
            parsed = Self::from_raw(unsafe { mlirTypeParseGet(raw_context(), ffi::string_ref(text)) });
            parsed.is_some()
        })?;
        Ok(parsed.expect("checked above"))
    }

    pub fn tensor(dims: &[i64], element: Type, encoding: Option<Attr>) -> Self {
        let encoding = encoding.map_or(MlirAttribute { ptr: std::ptr::null() }, Attr::raw);
        Self(unsafe { mlirRankedTensorTypeGet(dims.len() as isize, dims.as_ptr(), element.0, encoding) })
    }

    pub fn unranked_tensor(element: Type) -> Self {
        Self(unsafe { mlirUnrankedTensorTypeGet(element.0) })
    }

    pub fn vector(lanes: i64, element: Type) -> Self {
        Self(unsafe { mlirVectorTypeGet(1, &lanes, element.0) })
    }

    /// A signless integer.
    pub fn integer(bits: u32) -> Self {
        Self(unsafe { mlirIntegerTypeGet(raw_context(), bits) })
    }

    pub fn tuple(members: &[Type]) -> Self {
        Self(unsafe { mlirTupleTypeGet(raw_context(), members.len() as isize, raw_types(members)) })
    }

    pub fn function(inputs: &[Type], results: &[Type]) -> Self {
        let (ins, outs) = (inputs.len() as isize, results.len() as isize);
        Self(unsafe { mlirFunctionTypeGet(raw_context(), ins, raw_types(inputs), outs, raw_types(results)) })
    }

    /// `!dialect.body`, which MLIR keeps as text.
    pub fn opaque(dialect: &str, body: &str) -> Self {
        Self(unsafe { mlirOpaqueTypeGet(raw_context(), ffi::string_ref(dialect), ffi::string_ref(body)) })
    }

    pub fn token() -> Self {
        Self::opaque("stablehlo", "token")
    }

    pub fn none() -> Self {
        Self(unsafe { mlirNoneTypeGet(raw_context()) })
    }

    /// `!llvm.ptr`.
    pub fn pointer() -> Self {
        Self(unsafe { mlirLLVMPointerTypeGet(raw_context(), 0) })
    }

    pub fn llvm_array(count: u32, element: Type) -> Self {
        Self(unsafe { mlirLLVMArrayTypeGet(element.0, count) })
    }

    pub fn llvm_function(inputs: &[Type], result: Option<Type>) -> Self {
        let result = result.map_or_else(|| unsafe { mlirLLVMVoidTypeGet(raw_context()) }, Type::raw);
        Self(unsafe { mlirLLVMFunctionTypeGet(result, inputs.len() as isize, raw_types(inputs), false) })
    }

    pub fn is_token(self) -> bool {
        self == Self::token()
    }

    /// Ranked or not.
    pub fn is_tensor(self) -> bool {
        unsafe { mlirTypeIsATensor(self.0) }
    }

    pub fn is_vector(self) -> bool {
        unsafe { mlirTypeIsAVector(self.0) }
    }

    /// This type as a scalar element; `None` for tensors too.
    pub fn as_element(self) -> Option<Element> {
        context::current().elements.get(&self).copied()
    }

    /// The element type of a tensor or vector; any other type is its own.
    pub fn element_type(self) -> Type {
        if unsafe { mlirTypeIsAShaped(self.0) } { Self(unsafe { mlirShapedTypeGetElementType(self.0) }) } else { self }
    }

    /// The dimensions of a ranked tensor or a vector.
    pub fn dims(self) -> Option<Vec<i64>> {
        unsafe {
            let ranked = mlirTypeIsAShaped(self.0) && mlirShapedTypeHasRank(self.0);
            let size = |axis| mlirShapedTypeGetDimSize(self.0, axis as isize);
            ranked.then(|| (0..mlirShapedTypeGetRank(self.0)).map(size).collect())
        }
    }

    /// The shape of a ranked tensor of a known element type.
    pub fn shape(self) -> Option<Shape> {
        let element = self.is_tensor().then(|| self.element_type().as_element())??;
        Some(Shape { dims: self.dims()?, element })
    }

    pub fn encoding(self) -> Option<Attr> {
        unsafe { mlirTypeIsARankedTensor(self.0).then(|| Attr::from_raw(mlirRankedTensorTypeGetEncoding(self.0)))? }
    }

    pub fn as_tuple(self) -> Option<Vec<Type>> {
        unsafe {
            let member = |i| Self(mlirTupleTypeGetType(self.0, i));
            mlirTypeIsATuple(self.0).then(|| (0..mlirTupleTypeGetNumTypes(self.0)).map(member).collect())
        }
    }

    /// The inputs and results of a function type.
    pub fn as_function(self) -> Option<(Vec<Type>, Vec<Type>)> {
        unsafe {
            mlirTypeIsAFunction(self.0).then(|| {
                let inputs =
                    (0..mlirFunctionTypeGetNumInputs(self.0)).map(|i| Self(mlirFunctionTypeGetInput(self.0, i)));
                let results = 0..mlirFunctionTypeGetNumResults(self.0);
                (inputs.collect(), results.map(|i| Self(mlirFunctionTypeGetResult(self.0, i))).collect())
            })
        }
    }
}
