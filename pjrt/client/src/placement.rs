//! Which part of an array each device holds.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// The shape of every device's part.
    pub part: Vec<i64>,
    /// Where each device's part starts.
    pub starts: Vec<Vec<i64>>,
}

fn product(sizes: &[usize]) -> usize {
    sizes.iter().product()
}

/// The row-major coordinates of `index`.
fn unravel(mut index: usize, sizes: &[usize]) -> Vec<usize> {
    let mut coordinates = vec![0; sizes.len()];
    for (coordinate, size) in coordinates.iter_mut().zip(sizes).rev() {
        (*coordinate, index) = (index % size, index / size);
    }
    coordinates
}

impl Placement {
    /// `tiles` gives each device's tile in a grid of `counts`. `None` if the tiles would not be equal.
    pub fn tiled(dims: &[i64], counts: &[usize], tiles: &[Vec<usize>]) -> Option<Self> {
        let divide = |(&size, &count): (&i64, &usize)| (size % count as i64 == 0).then(|| size / count as i64);
        let part: Vec<i64> = dims.iter().zip(counts).map(divide).collect::<Option<_>>()?;
        let start = |tile: &Vec<usize>| tile.iter().zip(&part).map(|(&index, size)| index as i64 * size).collect();
        Some(Self { starts: tiles.iter().map(start).collect(), part })
    }

    /// Whether every part lies inside an array of this shape.
    pub fn fits(&self, dims: &[i64]) -> bool {
        let is_inside = |start: &Vec<i64>| {
            let mut axes = start.iter().zip(&self.part).zip(dims);
            start.len() == dims.len()
                && axes.all(|((&start, &size), &dim)| (0..=dim).contains(&size) && (0..=dim - size).contains(&start))
        };
        self.part.len() == dims.len() && self.starts.iter().all(is_inside)
    }

    /// The byte ranges of the whole array that make up one device's part, in order.
    pub fn runs(
        &self,
        device: usize,
        dims: &[i64],
        element_bytes: usize,
    ) -> impl Iterator<Item = std::ops::Range<usize>> {
        let unsigned = |sizes: &[i64]| sizes.iter().map(|&size| size as usize).collect::<Vec<_>>();
        let (dims, part, start) = (unsigned(dims), unsigned(&self.part), unsigned(&self.starts[device]));
        let split = (0..dims.len()).rfind(|&axis| part[axis] != dims[axis]).unwrap_or(0);
        let length = product(&part[split..]) * element_bytes;
        (0..if length == 0 { 0 } else { product(&part[..split]) }).map(move |row| {
            let mut index = unravel(row, &part[..split]);
            index.resize(dims.len(), 0);
            let first = (0..dims.len()).fold(0, |at, axis| at * dims[axis] + start[axis] + index[axis]) * element_bytes;
            first..first + length
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Placement;

    #[test]
    fn finds_the_bytes_of_a_part() {
        let columns = Placement::tiled(&[2, 4], &[1, 2], &[vec![0, 0], vec![0, 1]]).unwrap();
        assert_eq!(columns.runs(1, &[2, 4], 4).collect::<Vec<_>>(), [8..16, 24..32]);
        let scalar = Placement::tiled(&[], &[], &[vec![], vec![]]).unwrap();
        assert_eq!(scalar.runs(1, &[], 8).map(|run| run.len()).collect::<Vec<_>>(), [8]);
        assert_eq!(Placement::tiled(&[3], &[2], &[vec![0], vec![1]]), None);
    }
}
