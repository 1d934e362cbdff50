//! The elementwise ops that have no attribute.

macro_rules! named_enum {
    ($(#[$doc:meta])* $enum:ident { $($variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $enum { $($variant),* }

        impl $enum {
            pub const ALL: &[$enum] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}
pub(super) use named_enum;

named_enum!(UnaryOp {
    Abs "stablehlo.abs",
    Cbrt "stablehlo.cbrt",
    Ceil "stablehlo.ceil",
    Clz "stablehlo.count_leading_zeros",
    Cos "stablehlo.cosine",
    Erf "chlo.erf",
    Exp "stablehlo.exponential",
    Exp2 "stablehlo.exp2",
    Expm1 "stablehlo.exponential_minus_one",
    Floor "stablehlo.floor",
    Imag "stablehlo.imag",
    IsFinite "stablehlo.is_finite",
    Log "stablehlo.log",
    Log1p "stablehlo.log_plus_one",
    Log2 "stablehlo.log2",
    Logistic "stablehlo.logistic",
    Neg "stablehlo.negate",
    Not "stablehlo.not",
    Popcnt "stablehlo.popcnt",
    Real "stablehlo.real",
    RoundAway "stablehlo.round_nearest_afz",
    RoundEven "stablehlo.round_nearest_even",
    Rsqrt "stablehlo.rsqrt",
    Sign "stablehlo.sign",
    Sin "stablehlo.sine",
    Sqrt "stablehlo.sqrt",
    Tan "stablehlo.tan",
    Tanh "stablehlo.tanh",
});

named_enum!(BinaryOp {
    Add "stablehlo.add",
    And "stablehlo.and",
    Atan2 "stablehlo.atan2",
    Complex "stablehlo.complex",
    Div "stablehlo.divide",
    Max "stablehlo.maximum",
    Min "stablehlo.minimum",
    Mul "stablehlo.multiply",
    Or "stablehlo.or",
    Pow "stablehlo.power",
    Rem "stablehlo.remainder",
    Shl "stablehlo.shift_left",
    ShrArithmetic "stablehlo.shift_right_arithmetic",
    ShrLogical "stablehlo.shift_right_logical",
    Sub "stablehlo.subtract",
    Xor "stablehlo.xor",
});

named_enum!(
    /// The direction of a comparison.
    Direction { Eq "EQ", Ne "NE", Lt "LT", Le "LE", Gt "GT", Ge "GE", }
);

impl BinaryOp {
    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::And | Self::Max | Self::Min | Self::Mul | Self::Or | Self::Xor)
    }
}

impl Direction {
    /// The direction that gives the same answer with the operands exchanged.
    pub fn swapped(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            same => same,
        }
    }
}
