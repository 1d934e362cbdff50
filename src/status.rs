//! What a call's status means. `emit/common.h`, `emit/model.rs.in` and `python/hloc/library.py` name the same numbers.

/// Completes "the program ...".
pub fn describe(status: i32) -> String {
    let cause = match status {
        1 => " (HLOC_BAD_SCRATCH): its scratch is null or not aligned",
        2 => " (HLOC_PYTHON_CALLBACK): it reached a call back into Python, such as an error that Equinox raises",
        6 => " (HLOC_BAD_WEIGHTS): its last input is not the file of weights that was written with it",
        _ => "",
    };
    format!("failed with status {status}{cause}")
}
