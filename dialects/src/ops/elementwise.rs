//! The elementwise ops that have no attribute.

use crate::op;
macro_rules! named_enum {
    ($(#[$doc:meta])* $enum:ident { $($variant:ident $name:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $enum { $($variant),* }

        impl $enum {
            pub const ALL: &[$enum] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                $(if name == $name { return Some(Self::$variant); })*
                None
            }
        }
    };
}
pub(super) use named_enum;

named_enum!(UnaryOp {
    Abs op::ABS,
    Cbrt op::CBRT,
    Ceil op::CEIL,
    Clz op::COUNT_LEADING_ZEROS,
    Cos op::COSINE,
    Erf op::ERF,
    Exp op::EXPONENTIAL,
    Exp2 op::EXP2,
    Expm1 op::EXPONENTIAL_MINUS_ONE,
    Floor op::FLOOR,
    Imag op::IMAG,
    IsFinite op::IS_FINITE,
    Log op::LOG,
    Log1p op::LOG_PLUS_ONE,
    Log2 op::LOG2,
    Logistic op::LOGISTIC,
    Neg op::NEGATE,
    Not op::NOT,
    Popcnt op::POPCNT,
    Real op::REAL,
    RoundAway op::ROUND_NEAREST_AFZ,
    RoundEven op::ROUND_NEAREST_EVEN,
    Rsqrt op::RSQRT,
    Sign op::SIGN,
    Sin op::SINE,
    Sqrt op::SQRT,
    Tan op::TAN,
    Tanh op::TANH,
});

named_enum!(BinaryOp {
    Add op::ADD,
    And op::AND,
    Atan2 op::ATAN2,
    Complex op::COMPLEX,
    Div op::DIVIDE,
    Max op::MAXIMUM,
    Min op::MINIMUM,
    Mul op::MULTIPLY,
    Or op::OR,
    Pow op::POWER,
    Rem op::REMAINDER,
    Shl op::SHIFT_LEFT,
    ShrArithmetic op::SHIFT_RIGHT_ARITHMETIC,
    ShrLogical op::SHIFT_RIGHT_LOGICAL,
    Sub op::SUBTRACT,
    Xor op::XOR,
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
