//! The patterns of sparse blocks, as users see them: in JSON, headers, saved arrays and `hloc inspect`.

use std::fmt::Write;

use anyhow::Result;
use hloc_dialects::ir::{Element, Op, Shape};
use hloc_dialects::keys;
use serde::{Deserialize, Serialize};

use crate::arrays::Array;
use crate::interface::{EntryPoint, Slot};

/// The most rows and columns of characters in a drawing.
const DRAWING: i64 = 48;

/// Where the nonzeros of a block are, in compressed columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    pub shape: [i64; 2],
    pub column_starts: Vec<i64>,
    pub rows: Vec<i64>,
}

/// Moves the patterns from a differentiated module to its last outputs.
pub(crate) fn describe(module: Op, entry: &mut EntryPoint) {
    let patterns = module.take(keys::SPARSE).unwrap_or_default();
    for (slot, attr) in entry.outputs.iter_mut().rev().zip(patterns.into_iter().rev()) {
        let found = hloc_differentiate::Pattern::load(attr);
        slot.sparse = found.map(|own| Pattern { shape: own.shape, column_starts: own.column_starts, rows: own.rows });
    }
}

fn blocks(slots: &[Slot]) -> impl Iterator<Item = (usize, &Pattern)> {
    slots.iter().enumerate().filter_map(|(index, slot)| Some((index, slot.sparse.as_ref()?)))
}

pub(crate) fn write_c(out: &mut String, entry: &EntryPoint) -> std::fmt::Result {
    for (index, pattern) in blocks(&entry.outputs) {
        let stem = format!("{}_output{index}", entry.name);
        writeln!(out, "/* Output {index} holds the nonzeros of a matrix, column by column. */")?;
        let sizes = [pattern.shape[0], pattern.shape[1], pattern.rows.len() as i64];
        for (name, size) in ["ROWS", "COLUMNS", "NONZEROS"].into_iter().zip(sizes) {
            writeln!(out, "#define {}_{name} {size}", stem.to_ascii_uppercase())?;
        }
        for (name, numbers) in [("column_starts", &pattern.column_starts), ("rows", &pattern.rows)] {
            writeln!(out, "#ifdef __GNUC__\n__attribute__((unused))\n#endif")?;
            writeln!(out, "static const int32_t {stem}_{name}[] = {{")?;
            // C has no empty arrays.
            for line in if numbers.is_empty() { &[0][..] } else { numbers }.chunks(16) {
                writeln!(out, "  {},", line.iter().map(i64::to_string).collect::<Vec<_>>().join(", "))?;
            }
            writeln!(out, "}};")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

pub(crate) fn write_rust(entry: &EntryPoint) -> String {
    let constants = |(index, Pattern { shape, column_starts, rows }): (usize, &Pattern)| {
        format!(
            "\n/// Output {index} holds the nonzeros of a matrix of this shape, column by column.\n\
             pub const OUTPUT{index}_SHAPE: [usize; 2] = {shape:?};\n\
             pub static OUTPUT{index}_COLUMN_STARTS: &[i32] = &{column_starts:?};\n\
             pub static OUTPUT{index}_ROWS: &[i32] = &{rows:?};\n"
        )
    };
    blocks(&entry.outputs).map(constants).collect()
}

/// The parts of an output's pattern, if it has one, to save beside it.
pub(crate) fn arrays(slot: &Slot) -> Result<Vec<(&'static str, Array)>> {
    let array = |(name, numbers): (&'static str, &[i64])| {
        let bytes: Vec<u8> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
        Ok((name, Array::from_bytes(&Shape::new(&[numbers.len() as i64], Element::I64), &bytes)?))
    };
    slot.sparse.iter().flat_map(Pattern::parts).map(array).collect()
}

impl Pattern {
    pub fn parts(&self) -> [(&'static str, &[i64]); 3] {
        [("shape", &self.shape), ("column_starts", &self.column_starts), ("rows", &self.rows)]
    }

    /// Lines of text: `#` for a tile that is full, `+` for one with some nonzeros, and `.` for an empty one.
    pub fn drawing(&self) -> Vec<String> {
        let [height, width] = self.shape;
        let [tall, wide] = self.shape.map(|size| ((size + DRAWING - 1) / DRAWING).max(1));
        let mut counts = vec![vec![0; ((width + wide - 1) / wide) as usize]; ((height + tall - 1) / tall) as usize];
        for (column, span) in (0..).zip(self.column_starts.windows(2)) {
            for row in &self.rows[span[0] as usize..span[1] as usize] {
                counts[(row / tall) as usize][(column / wide) as usize] += 1;
            }
        }
        let line = |(top, counts): (i64, &Vec<i64>)| {
            let tile = |(left, &count): (i64, &i64)| match count {
                0 => '.',
                _ if count == tall.min(height - top * tall) * wide.min(width - left * wide) => '#',
                _ => '+',
            };
            (0..).zip(counts).map(tile).collect()
        };
        let scale = if tall * wide > 1 { format!("; a character is {tall} x {wide}") } else { String::new() };
        let heading = format!("{} nonzeros of {height} x {width}{scale}", self.rows.len());
        [heading].into_iter().chain((0..).zip(&counts).map(line)).collect()
    }
}
