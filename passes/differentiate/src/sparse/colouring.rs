//! Groups the seeds that can share one sweep, because their derivatives can be told apart afterwards.

use super::pattern::{Lines, transposed};

/// A seed that no sweep needs.
pub const NONE: u32 = u32::MAX;

pub struct Colouring {
    pub of_seed: Vec<u32>,
    pub count: usize,
}

impl Colouring {
    fn new(of_seed: Vec<u32>) -> Self {
        let count = of_seed.iter().filter(|&&colour| colour != NONE).max().map_or(0, |&last| last as usize + 1);
        Self { of_seed, count }
    }

    /// The seeds of each `wanted` line get different colours. `crossing` has the lines of each seed.
    fn greedy(crossing: &Lines, wanted: &[bool]) -> Self {
        let mut taken: Vec<Vec<u64>> = vec![Vec::new(); wanted.len()];
        let colour = |lines: &Vec<u32>| {
            let lines = lines.iter().map(|&line| line as usize).filter(|&line| wanted[line]);
            if lines.clone().next().is_none() {
                return NONE;
            }
            let used = |word: usize| lines.clone().fold(0, |all, line| all | taken[line].get(word).unwrap_or(&0));
            let (word, bits) = (0..).map(|word| (word, used(word))).find(|free| free.1 != u64::MAX).expect("endless");
            for line in lines {
                let length = taken[line].len().max(word + 1);
                taken[line].resize(length, 0);
                taken[line][word] |= 1 << bits.trailing_ones();
            }
            64 * word as u32 + bits.trailing_ones()
        };
        Self::new(crossing.iter().map(colour).collect())
    }

    /// For a symmetric matrix: each entry is alone in its colour either in its row or in its column.
    ///
    /// Two vertices with a common neighbour share a colour only if that neighbour has a lower one.
    pub fn star(lines: &Lines) -> Self {
        let mut order: Vec<usize> = (0..lines.len()).filter(|&vertex| !lines[vertex].is_empty()).collect();
        order.sort_by_key(|&vertex| std::cmp::Reverse(lines[vertex].len()));
        // A hub gets a low colour all its own, so nobody has to look at its many neighbours.
        let crowded = lines.iter().map(Vec::len).sum::<usize>().isqrt().max(32);
        let hubs = order.partition_point(|&vertex| lines[vertex].len() >= crowded);
        let (mut colours, mut barred_for) = (vec![NONE; lines.len()], vec![usize::MAX; lines.len() + 1]);
        (0..hubs).for_each(|hub| colours[order[hub]] = hub as u32);
        for &vertex in &order[hubs..] {
            for near in lines[vertex].iter().map(|&near| near as usize).filter(|&near| near != vertex) {
                if colours[near] as usize >= hubs {
                    let around =
                        lines[near].iter().map(|&far| colours[far as usize]).filter(|&far| far < colours[near]);
                    for colour in around.chain([colours[near]]).filter(|&colour| colour != NONE) {
                        barred_for[colour as usize] = vertex;
                    }
                }
            }
            colours[vertex] = (hubs..).find(|&colour| barred_for[colour] != vertex).expect("one is free") as u32;
        }
        Self::new(colours)
    }

    /// For each seed of a line, whether no other there has its colour.
    pub fn alone(&self, line: &[u32]) -> Vec<bool> {
        let mut colours: Vec<u32> = line.iter().map(|&seed| self.of_seed[seed as usize]).collect();
        colours.sort_unstable();
        let is_alone = |&seed: &u32| {
            let own = self.of_seed[seed as usize];
            colours.get(colours.partition_point(|&colour| colour < own) + 1) != Some(&own)
        };
        line.iter().map(is_alone).collect()
    }
}

/// Sweeps in two modes that together give every entry. The mode `side` gives its short lines, and the other the rest.
pub struct Cover {
    pub colourings: [Colouring; 2],
    side: usize,
    is_short: Vec<bool>,
}

impl Cover {
    /// `lines` has the seeds of each derivative in the first mode, and the second mode has the two exchanged.
    /// A sweep costs `costs` in each mode; `None` rules the second out.
    pub fn cheapest(lines: &Lines, seeds: usize, costs: (usize, Option<usize>)) -> Self {
        let sides = [lines, &transposed(lines, seeds)];
        // The lines of at most `limit` entries go to mode `side`. What crosses the others goes to the other mode.
        let split = |side: usize, limit: usize| {
            let own: Vec<bool> = sides[side].iter().map(|line| line.len() <= limit).collect();
            let long = sides[side].iter().map(|line| if line.len() > limit { line.clone() } else { Vec::new() });
            let everywhere = vec![true; sides[1 - side].len()];
            let mut colourings =
                [Colouring::greedy(sides[1 - side], &own), Colouring::greedy(&long.collect(), &everywhere)];
            colourings.swap(0, side);
            Self { colourings, side, is_short: own }
        };
        let mut best = split(0, usize::MAX);
        let Some(second) = costs.1 else { return best };
        let cost = |cover: &Self| {
            let each = cover.colourings.iter().zip([costs.0, second]).filter(|(colouring, _)| colouring.count > 0);
            each.map(|(colouring, cost)| (colouring.count + 1) * cost).sum::<usize>()
        };
        for (side, lines) in sides.iter().enumerate() {
            let mut limits: Vec<usize> = lines.iter().map(|line| line.len().next_power_of_two()).collect();
            limits.sort_unstable();
            limits.dedup();
            for limit in limits {
                if limit / 2 < cost(&best) {
                    best = std::cmp::min_by_key(best, split(side, limit), cost);
                }
            }
        }
        best
    }

    /// The mode whose sweeps give the entry of this derivative and seed of the first mode.
    pub fn mode_of(&self, derivative: usize, seed: usize) -> usize {
        if self.is_short[[derivative, seed][self.side]] { self.side } else { 1 - self.side }
    }
}

#[cfg(test)]
mod tests {
    use super::{Colouring, Cover};

    /// A diagonal, with a full first row and column.
    fn arrow(size: u32) -> Vec<Vec<u32>> {
        (0..size).map(|row| if row == 0 { (0..size).collect() } else { vec![0, row] }).collect()
    }

    #[test]
    fn a_dense_row_and_column_cost_few_sweeps() {
        assert_eq!(Colouring::star(&arrow(500)).count, 2);
        let cover = Cover::cheapest(&arrow(500), 500, (1, Some(2)));
        assert_eq!(cover.colourings.map(|colouring| colouring.count), [2, 1]);
    }
}
