//! The largest programs that hloc takes. `docs/limits.md` lists them; past them it refuses at once.

/// Regions, types, attributes and locations inside one another.
pub const NESTING: usize = 200;

/// Axes of one tensor.
pub const RANK: usize = 64;

/// Bytes in one tensor: 1 TiB.
pub const TENSOR_BYTES: u64 = 1 << 40;

/// Functions in one chain of calls.
pub const CALL_DEPTH: usize = 1000;

/// Ops in the entry function once every call is inlined.
pub const INLINED_OPS: u64 = 2_000_000;

/// Bytes by which one alias may exceed its whole file when written out.
pub const ALIAS_GROWTH: usize = 1 << 20;

pub fn too_deep() -> String {
    format!("this is nested more than {NESTING} deep, which is hloc's limit")
}

/// Why a tensor of this shape is refused. A negative size is an unknown one.
pub fn check_shape(shape: &[i64], element_bytes: u64) -> Result<(), String> {
    if shape.len() > RANK {
        return Err(format!("this tensor has rank {}, and hloc's limit is {RANK}", shape.len()));
    }
    // Empty axes count as 1, so that no product of some of the sizes can overflow either.
    let bytes = shape.iter().fold(element_bytes.max(1), |bytes, &size| bytes.saturating_mul(size.max(1) as u64));
    if bytes > TENSOR_BYTES {
        return Err("this tensor is larger than 1 TiB, which is hloc's limit".to_owned());
    }
    Ok(())
}
