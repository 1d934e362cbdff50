//! The element types of tensors.

use super::{Type, context, ffi};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
}

macro_rules! elements {
    ($($variant:ident $name:literal $class:ident $bits:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Element { $($variant),* }

        impl Element {
            pub const ALL: &[Element] = &[$(Self::$variant),*];

            /// MLIR's spelling.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits),* }
            }

            fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class),* }
            }
        }
    };
}

elements! {
    I1 "i1" Bool 1,
    I2 "i2" Signed 2, I4 "i4" Signed 4, I8 "i8" Signed 8, I16 "i16" Signed 16, I32 "i32" Signed 32, I64 "i64" Signed 64,
    U2 "ui2" Unsigned 2, U4 "ui4" Unsigned 4, U8 "ui8" Unsigned 8,
    U16 "ui16" Unsigned 16, U32 "ui32" Unsigned 32, U64 "ui64" Unsigned 64,
    Index "index" Signed 64,
    F4E2M1FN "f4E2M1FN" Float 4, F6E2M3FN "f6E2M3FN" Float 6, F6E3M2FN "f6E3M2FN" Float 6,
    F8E3M4 "f8E3M4" Float 8, F8E4M3 "f8E4M3" Float 8, F8E4M3FN "f8E4M3FN" Float 8, F8E4M3FNUZ "f8E4M3FNUZ" Float 8,
    F8E4M3B11FNUZ "f8E4M3B11FNUZ" Float 8, F8E5M2 "f8E5M2" Float 8, F8E5M2FNUZ "f8E5M2FNUZ" Float 8,
    F8E8M0FNU "f8E8M0FNU" Float 8,
    BF16 "bf16" Float 16, F16 "f16" Float 16, F32 "f32" Float 32, F64 "f64" Float 64,
    C64 "complex<f32>" Complex 64, C128 "complex<f64>" Complex 128,
}

impl Element {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|element| element.name() == name)
    }

    pub fn signed(bits: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|element| element.is_signed() && element.bits() == bits)
    }

    pub fn unsigned(bits: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|element| element.is_unsigned() && element.bits() == bits)
    }

    /// Bytes in memory; types under 9 bits take one.
    pub fn bytes(self) -> i64 {
        i64::from(self.bits().div_ceil(8))
    }

    pub fn is_bool(self) -> bool {
        self.class() == Class::Bool
    }

    pub fn is_signed(self) -> bool {
        self.class() == Class::Signed
    }

    pub fn is_unsigned(self) -> bool {
        self.class() == Class::Unsigned
    }

    /// Signed or unsigned, but not `i1`.
    pub fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    pub fn is_float(self) -> bool {
        self.class() == Class::Float
    }

    pub fn is_complex(self) -> bool {
        self.class() == Class::Complex
    }

    /// The type of a complex number's parts; any other type is its own.
    pub fn real(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }

    pub fn complex(self) -> Option<Self> {
        match self.real() {
            Self::F32 => Some(Self::C64),
            Self::F64 => Some(Self::C128),
            _ => None,
        }
    }

    pub fn ty(self) -> Type {
        context::current().element_types[self as usize]
    }

    /// The bit pattern of the nearest value of this real type.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            Self::F32 => u64::from((value as f32).to_bits()),
            Self::I1 => u64::from(value != 0.0),
            _ if self.is_float() => unsafe { ffi::hlocFloatToBits(self.ty().raw(), value) },
            _ if self.is_unsigned() => self.truncate(value as u64),
            _ => self.truncate(value as i64 as u64),
        }
    }

    /// The value of a bit pattern of this real type.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f64::from(f32::from_bits(bits as u32)),
            _ if self.is_float() => unsafe { ffi::hlocBitsToFloat(self.ty().raw(), bits) },
            _ if self.is_signed() => self.extend(bits) as f64,
            _ => self.truncate(bits) as f64,
        }
    }

    /// Keeps this real type's low bits.
    pub fn truncate(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.bits()))
    }

    /// Widens a bit pattern by this integer type's signedness.
    pub fn extend(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        if self.is_signed() { ((bits << unused) as i64) >> unused } else { self.truncate(bits) as i64 }
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
