//! A minimum cut, by Dinic's algorithm.

use std::collections::VecDeque;

pub const SOURCE: usize = 0;
pub const SINK: usize = 1;
pub const UNCUTTABLE: u64 = u64::MAX / 4;

pub struct Network {
    /// For each node, its edges. Edge `e ^ 1` is the reverse of edge `e`.
    edges_from: Vec<Vec<usize>>,
    heads: Vec<usize>,
    room: Vec<u64>,
}

impl Network {
    pub fn new() -> Self {
        Self { edges_from: vec![Vec::new(); 2], heads: Vec::new(), room: Vec::new() }
    }

    pub fn add_node(&mut self) -> usize {
        self.edges_from.push(Vec::new());
        self.edges_from.len() - 1
    }

    pub fn add_edge(&mut self, from: usize, to: usize, capacity: u64) {
        for (from, to, room) in [(from, to, capacity), (to, from, 0)] {
            self.edges_from[from].push(self.heads.len());
            self.heads.push(to);
            self.room.push(room);
        }
    }

    /// Whether each node is on the source's side of the minimum cut that is closest to the source.
    pub fn source_side(mut self) -> Vec<bool> {
        loop {
            let levels = self.levels();
            if levels[SINK].is_none() {
                return levels.iter().map(Option::is_some).collect();
            }
            self.saturate(&levels);
        }
    }

    fn levels(&self) -> Vec<Option<usize>> {
        let mut levels = vec![None; self.edges_from.len()];
        levels[SOURCE] = Some(0);
        let mut queue = VecDeque::from([SOURCE]);
        while let Some(node) = queue.pop_front() {
            for &edge in &self.edges_from[node] {
                if self.room[edge] > 0 && levels[self.heads[edge]].is_none() {
                    levels[self.heads[edge]] = levels[node].map(|level| level + 1);
                    queue.push_back(self.heads[edge]);
                }
            }
        }
        levels
    }

    /// Fills every shortest path from the source to the sink.
    fn saturate(&mut self, levels: &[Option<usize>]) {
        let (mut tried, mut path) = (vec![0; levels.len()], Vec::<usize>::new());
        loop {
            let node = path.last().map_or(SOURCE, |&edge| self.heads[edge]);
            if node == SINK {
                let flow = path.iter().map(|&edge| self.room[edge]).min().unwrap_or(0);
                for edge in path.drain(..) {
                    self.room[edge] -= flow;
                    self.room[edge ^ 1] += flow;
                }
                continue;
            }
            match self.edges_from[node].get(tried[node]) {
                Some(&edge)
                    if self.room[edge] > 0 && levels[self.heads[edge]] == levels[node].map(|level| level + 1) =>
                {
                    path.push(edge);
                }
                Some(_) => tried[node] += 1,
                None => match path.pop() {
                    Some(edge) => tried[self.heads[edge ^ 1]] += 1,
                    None => return,
                },
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_at_the_shared_bottleneck() {
        let mut network = Network::new();
        let [left, right, shared] = [(); 3].map(|()| network.add_node());
        for node in [left, right] {
            network.add_edge(SOURCE, node, UNCUTTABLE);
            network.add_edge(node, shared, 4);
        }
        network.add_edge(shared, SINK, 5);
        assert_eq!(network.source_side(), [true, false, true, true, true]);
    }
}
