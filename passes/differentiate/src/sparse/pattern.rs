//! Where the nonzeros are: in the whole matrix of all results by all arguments, and in each block of it.

use hloc_dialects::ir::{Attr, Element, Literal, Shape};

/// For each row its columns, or for each column its rows, ascending.
pub type Lines = Vec<Vec<u32>>;

pub fn transposed(lines: &Lines, width: usize) -> Lines {
    let mut across = vec![Vec::new(); width];
    for (number, line) in (0..).zip(lines) {
        line.iter().for_each(|&at| across[at as usize].push(number));
    }
    across
}

pub fn symmetric(lines: &Lines) -> Lines {
    let mut both = transposed(lines, lines.len());
    for (line, other) in both.iter_mut().zip(lines) {
        line.extend(other);
        line.sort();
        line.dedup();
    }
    both
}

/// One block, in compressed columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    pub shape: [i64; 2],
    pub column_starts: Vec<i64>,
    pub rows: Vec<i64>,
}

impl Pattern {
    pub(super) fn store(&self) -> Attr {
        let table = |x: &[i64]| Literal::from_ints(&Shape::new(&[x.len() as i64], Element::I32), x).attr();
        let (starts, rows) = (table(&self.column_starts), table(&self.rows));
        Attr::dictionary(&[("shape", Attr::ints(&self.shape)), ("column_starts", starts), ("rows", rows)])
    }

    pub fn load(attr: Attr) -> Option<Self> {
        let table = |name| Some(attr.get(name)?.as_literal()?.ints());
        let shape = attr.get("shape")?.as_ints()?.try_into().ok()?;
        Some(Self { shape, column_starts: table("column_starts")?, rows: table("rows")? })
    }
}

/// One block for each result and argument, results outermost.
pub struct Blocks {
    pub patterns: Vec<Pattern>,
    /// Where each result and each argument starts in the whole matrix, and where the last ends.
    row_starts: Vec<i64>,
    column_starts: Vec<i64>,
}

impl Blocks {
    /// With `is_hessian`, the blocks on the diagonal keep only their upper triangle.
    pub fn new(columns: &Lines, heights: &[i64], widths: &[i64], is_hessian: bool) -> Self {
        let starts = |sizes: &[i64]| (0..=sizes.len()).map(|end| sizes[..end].iter().sum()).collect::<Vec<i64>>();
        let (row_starts, column_starts, mut patterns) = (starts(heights), starts(widths), Vec::new());
        for (result, argument) in (0..heights.len()).flat_map(|result| (0..widths.len()).map(move |at| (result, at))) {
            let mut pattern =
                Pattern { shape: [heights[result], widths[argument]], column_starts: vec![0], rows: vec![] };
            for column in 0..widths[argument] {
                let end = if is_hessian && result == argument { column + 1 } else { heights[result] };
                let all = columns[(column_starts[argument] + column) as usize].iter();
                let own = all.map(|&row| i64::from(row) - row_starts[result]).filter(|row| (0..end).contains(row));
                pattern.rows.extend(own);
                pattern.column_starts.push(pattern.rows.len() as i64);
            }
            patterns.push(pattern);
        }
        Self { patterns, row_starts, column_starts }
    }

    /// The row and column in the whole matrix of each nonzero of a block.
    pub fn entries(&self, block: usize) -> impl Iterator<Item = (usize, usize)> {
        let (pattern, arguments) = (&self.patterns[block], self.column_starts.len() - 1);
        let (top, left) = (self.row_starts[block / arguments], self.column_starts[block % arguments]);
        pattern.column_starts.windows(2).zip(left as usize..).flat_map(move |(span, column)| {
            pattern.rows[span[0] as usize..span[1] as usize].iter().map(move |row| ((top + row) as usize, column))
        })
    }

    /// The block that stores an entry of the whole matrix, and its position there.
    pub fn find(&self, row: i64, column: i64) -> Option<(usize, i64)> {
        let part = |starts: &[i64], at: i64| starts.partition_point(|&start| start <= at) - 1;
        let (result, argument) = (part(&self.row_starts, row), part(&self.column_starts, column));
        let block = result * (self.column_starts.len() - 1) + argument;
        let span = &self.patterns[block].column_starts[(column - self.column_starts[argument]) as usize..];
        let rows = &self.patterns[block].rows[span[0] as usize..span[1] as usize];
        Some((block, span[0] + rows.binary_search(&(row - self.row_starts[result])).ok()? as i64))
    }
}
