//! The flags that ask for a derivative of the entry function.

use hloc_differentiate::wrap::{Arguments, Flag};

const HEADING: &str = "Derivatives (ARGS is a list such as 0,2 or 2-11, or `all`)";

#[derive(clap::Args)]
pub struct DerivativeFlags {
    /// Also give the gradient of the first result, a scalar, for each of ARGS
    #[arg(long, value_name = "ARGS", group = "derivative", help_heading = HEADING)]
    grad: Option<Arguments>,
    /// Take a cotangent for each float result, and also give one for each of ARGS
    #[arg(long, value_name = "ARGS", group = "derivative", help_heading = HEADING)]
    vjp: Option<Arguments>,
    /// Take a tangent for each of ARGS, and also give one for each float result
    #[arg(long, value_name = "ARGS", group = "derivative", help_heading = HEADING)]
    jvp: Option<Arguments>,
    /// Also give a Jacobian for each float result and each of ARGS
    #[arg(long, value_name = "ARGS", group = "derivative", help_heading = HEADING)]
    jacobian: Option<Arguments>,
    /// Also give a Hessian of the first result for each pair of ARGS
    #[arg(long, value_name = "ARGS", group = "derivative", help_heading = HEADING)]
    hessian: Option<Arguments>,
    /// Take a direction for each of ARGS, and also give the gradients and the Hessian times the direction
    #[arg(long, value_name = "ARGS", group = "derivative", help_heading = HEADING)]
    hvp: Option<Arguments>,
    /// Give only the nonzeros of each Jacobian or Hessian, column by column
    #[arg(long, help_heading = HEADING)]
    pub sparse: bool,
    /// Recompute long loops in the reverse sweep, to save memory
    #[arg(long, help_heading = HEADING)]
    pub checkpoint: bool,
}

impl DerivativeFlags {
    pub fn chosen(&self) -> Option<(Flag, Arguments)> {
        let given = [&self.grad, &self.vjp, &self.jvp, &self.jacobian, &self.hessian, &self.hvp];
        Flag::ALL.into_iter().zip(given).find_map(|(flag, arguments)| Some((flag, arguments.clone()?)))
    }
}
