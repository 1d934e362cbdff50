//! `fail-at-callbacks`: a call back into Python that only some inputs reach becomes a status.
//!
//! Equinox, and the solvers built on it, raise their errors from a callback in a branch. A callback that every call
//! reaches stays, and is refused.

use hloc_common::rewrite::replace_ops;
use hloc_dialects::error::counted;
use hloc_dialects::ir::{Attr, Op};
use hloc_dialects::{Result, op};

/// `HLOC_PYTHON_CALLBACK` in the header.
const STATUS: i64 = 2;

pub fn fail_at_callbacks(module: Op) -> Result<()> {
    let mut places = Vec::new();
    replace_ops(module, |b, op| {
        if !op.is_guarded_callback() {
            return Ok(None);
        }
        let place = op.loc().positions().into_iter().next();
        if !places.contains(&place) {
            places.push(place);
        }
        b.op(op::FAIL, &[], &[], &[("status", Attr::int(STATUS))], &[]);
        Ok(Some(op.results().into_iter().map(|result| b.zeros(result)).collect()))
    })?;
    if let Some(first) = places.first() {
        tracing::warn!(
            "a branch calls back into Python{}, as Equinox does to raise an error; a call that takes it returns \
             HLOC_PYTHON_CALLBACK ({STATUS}) and no results{}",
            first.as_ref().map_or(String::new(), |at| format!(" at {at}")),
            if places.len() > 1 { format!(" ({} in all)", counted(places.len(), "such place")) } else { String::new() },
        );
    }
    Ok(())
}
