//! What a call's status means. `emit/common.h`, `emit/model.rs.in` and `python/hloc/library.py` name the same numbers.

/// Completes "the program ...".
pub fn describe(status: i32) -> String {
    let cause = match status {
        1 => " (HLOC_BAD_SCRATCH): its scratch is null or not aligned",
        2 => " (HLOC_PYTHON_CALLBACK): it reached a call back into Python, such as an error that Equinox raises",
        3 => " (HLOC_SIZE_OUT_OF_RANGE): a size is outside its range, or too small for an op",
        4 => " (HLOC_SIZE_MISMATCH): sizes that must be equal are not",
        5 => " (HLOC_SHAPE_ASSERTION_FAILED): its sizes fail an assertion",
        6 => " (HLOC_BAD_WEIGHTS): its last input is not the file of weights that was written with it",
        _ => "",
    };
    format!("failed with status {status}{cause}")
}
