//! Attributes. Each `as_*` gives `None` for an attribute of another kind.

use mlir_sys::*;

use super::{Literal, Type, ffi, handle, raw_context, with_diagnostics};
use crate::Result;

handle!(Attr, MlirAttribute, mlirAttributePrint);

pub(super) fn named(fields: &[(&str, Attr)]) -> Vec<MlirNamedAttribute> {
    let identifier = |name: &str| unsafe { mlirIdentifierGet(raw_context(), ffi::string_ref(name)) };
    fields.iter().map(|(name, value)| MlirNamedAttribute { name: identifier(name), attribute: value.0 }).collect()
}

pub(super) fn unnamed(field: MlirNamedAttribute) -> (&'static str, Attr) {
    (ffi::interned(unsafe { mlirIdentifierStr(field.name) }), Attr(field.attribute))
}

impl Attr {
    /// Parses with MLIR's own parser.
    pub fn parse(text: &str) -> Result<Self> {
        let mut parsed = None;
        with_diagnostics(|| {
            parsed = Self::from_raw(unsafe { mlirAttributeParseGet(raw_context(), ffi::string_ref(text)) });
            parsed.is_some()
        })?;
        Ok(parsed.expect("checked above"))
    }

    pub fn unit() -> Self {
        Self(unsafe { mlirUnitAttrGet(raw_context()) })
    }

    pub fn bool(value: bool) -> Self {
        Self(unsafe { mlirBoolAttrGet(raw_context(), value.into()) })
    }

    /// An `i64`.
    pub fn int(value: i64) -> Self {
        Self::typed_int(value, Type::integer(64))
    }

    pub fn int32(value: i32) -> Self {
        Self::typed_int(value.into(), Type::integer(32))
    }

    pub fn typed_int(value: i64, ty: Type) -> Self {
        Self(unsafe { mlirIntegerAttrGet(ty.raw(), value) })
    }

    pub fn float(value: f64, ty: Type) -> Self {
        Self(unsafe { mlirFloatAttrDoubleGet(raw_context(), ty.raw(), value) })
    }

    pub fn string(text: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        Self(unsafe { mlirStringAttrGet(raw_context(), ffi::string_ref(text)) })
    }

    /// `@name`.
    pub fn symbol(name: &str) -> Self {
        Self(unsafe { mlirFlatSymbolRefAttrGet(raw_context(), ffi::string_ref(name)) })
    }

    pub fn of_type(ty: Type) -> Self {
        Self(unsafe { mlirTypeAttrGet(ty.raw()) })
    }

    pub fn array(members: &[Attr]) -> Self {
        Self(unsafe { mlirArrayAttrGet(raw_context(), members.len() as isize, members.as_ptr().cast()) })
    }

    /// `array<i64: ...>`.
    pub fn ints(values: &[i64]) -> Self {
        Self(unsafe { mlirDenseI64ArrayGet(raw_context(), values.len() as isize, values.as_ptr()) })
    }

    /// `array<i32: ...>`.
    pub fn ints32(values: &[i32]) -> Self {
        Self(unsafe { mlirDenseI32ArrayGet(raw_context(), values.len() as isize, values.as_ptr()) })
    }

    /// `array<i1: ...>`.
    pub fn bools(values: &[bool]) -> Self {
        let values: Vec<i32> = values.iter().map(|&value| value.into()).collect();
        Self(unsafe { mlirDenseBoolArrayGet(raw_context(), values.len() as isize, values.as_ptr()) })
    }

    pub fn dictionary(fields: &[(&str, Attr)]) -> Self {
        Self(unsafe { mlirDictionaryAttrGet(raw_context(), fields.len() as isize, named(fields).as_ptr()) })
    }

    /// A dialect's attribute, which MLIR keeps as text: `#dialect.body` or `#dialect<body>`.
    pub fn opaque(dialect: &str, body: &str) -> Self {
        let (length, data) = (body.len() as isize, body.as_ptr().cast());
        Self(unsafe { mlirOpaqueAttrGet(raw_context(), ffi::string_ref(dialect), length, data, Type::none().raw()) })
    }

    /// Every element of a vector or tensor type set to one scalar attribute.
    pub fn splat(ty: Type, element: Attr) -> Self {
        Self(unsafe { mlirDenseElementsAttrSplatGet(ty.raw(), element.0) })
    }

    /// A vector or tensor of scalar attributes.
    pub fn dense(ty: Type, elements: &[Attr]) -> Self {
        Self(unsafe { mlirDenseElementsAttrGet(ty.raw(), elements.len() as isize, elements.as_ptr().cast()) })
    }

    /// The type of a typed attribute, else `none`.
    pub fn ty(self) -> Type {
        Type::from_raw(unsafe { mlirAttributeGetType(self.0) }).unwrap_or_else(Type::none)
    }

    pub fn as_bool(self) -> Option<bool> {
        unsafe { mlirAttributeIsABool(self.0).then(|| mlirBoolAttrGetValue(self.0)) }
    }

    pub fn as_int(self) -> Option<i64> {
        if let Some(flag) = self.as_bool() {
            return Some(flag.into());
        }
        let element = unsafe { mlirAttributeIsAInteger(self.0) }.then(|| self.ty().as_element())??;
        Some(unsafe {
            if element.is_unsigned() {
                mlirIntegerAttrGetValueUInt(self.0) as i64
            } else {
                mlirIntegerAttrGetValueInt(self.0)
            }
        })
    }

    pub fn as_float(self) -> Option<f64> {
        unsafe { mlirAttributeIsAFloat(self.0).then(|| mlirFloatAttrGetValueDouble(self.0)) }
    }

    /// The one scalar attribute of a vector or tensor whose elements are all alike.
    pub fn as_splat(self) -> Option<Attr> {
        let is_splat = unsafe { mlirAttributeIsADenseElements(self.0) && mlirDenseElementsAttrIsSplat(self.0) };
        is_splat.then(|| Self(unsafe { mlirDenseElementsAttrGetSplatValue(self.0) }))
    }

    pub fn as_bytes(self) -> Option<&'static [u8]> {
        unsafe { mlirAttributeIsAString(self.0).then(|| ffi::interned_bytes(mlirStringAttrGetValue(self.0))) }
    }

    pub fn as_str(self) -> Option<&'static str> {
        std::str::from_utf8(self.as_bytes()?).ok()
    }

    /// The innermost name of a symbol reference.
    pub fn as_symbol(self) -> Option<&'static str> {
        unsafe { mlirAttributeIsASymbolRef(self.0).then(|| ffi::interned(mlirSymbolRefAttrGetLeafReference(self.0))) }
    }

    pub fn as_type(self) -> Option<Type> {
        unsafe { mlirAttributeIsAType(self.0).then(|| Type::from_raw(mlirTypeAttrGetValue(self.0)))? }
    }

    pub fn as_array(self) -> Option<Vec<Attr>> {
        unsafe {
            let member = |i| Self(mlirArrayAttrGetElement(self.0, i));
            mlirAttributeIsAArray(self.0).then(|| (0..mlirArrayAttrGetNumElements(self.0)).map(member).collect())
        }
    }

    /// A list of integers or booleans in any spelling: `array<...>`, `[...]`, or `dense<...>`, flattened.
    pub fn as_ints(self) -> Option<Vec<i64>> {
        let each = |get: &dyn Fn(isize) -> i64| (0..unsafe { mlirDenseArrayGetNumElements(self.0) }).map(get).collect();
        unsafe {
            if mlirAttributeIsADenseI64Array(self.0) {
                Some(each(&|i| mlirDenseI64ArrayGetElement(self.0, i)))
            } else if mlirAttributeIsADenseI32Array(self.0) {
                Some(each(&|i| mlirDenseI32ArrayGetElement(self.0, i).into()))
            } else if mlirAttributeIsADenseBoolArray(self.0) {
                Some(each(&|i| mlirDenseBoolArrayGetElement(self.0, i).into()))
            } else if let Some(literal) = self.as_literal() {
                let is_list = literal.shape().count() <= 1 << 20;
                (is_list && (literal.element().is_integer() || literal.element().is_bool())).then(|| literal.ints())
            } else {
                self.as_array()?.into_iter().map(Attr::as_int).collect()
            }
        }
    }

    pub fn as_dictionary(self) -> Option<Vec<(&'static str, Attr)>> {
        unsafe {
            let field = |i| unnamed(mlirDictionaryAttrGetElement(self.0, i));
            mlirAttributeIsADictionary(self.0)
                .then(|| (0..mlirDictionaryAttrGetNumElements(self.0)).map(field).collect())
        }
    }

    /// A field of a dictionary.
    pub fn get(self, name: &str) -> Option<Attr> {
        unsafe {
            let field = || Self::from_raw(mlirDictionaryAttrGetElementByName(self.0, ffi::string_ref(name)));
            mlirAttributeIsADictionary(self.0).then(field)?
        }
    }

    /// The dialect and the body.
    pub fn as_opaque(self) -> Option<(&'static str, &'static str)> {
        unsafe {
            let parts = || (mlirOpaqueAttrGetDialectNamespace(self.0), mlirOpaqueAttrGetData(self.0));
            mlirAttributeIsAOpaque(self.0)
                .then(parts)
                .map(|(dialect, body)| (ffi::interned(dialect), ffi::interned(body)))
        }
    }

    pub fn as_literal(self) -> Option<Literal> {
        Literal::from_attr(self)
    }
}
