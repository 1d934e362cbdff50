//! XLA's `CompileOptionsProto`, of which hloc sets too little to need a protobuf library.

use serde::{Deserialize, Serialize};

/// How a program spreads over devices.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parallelism {
    pub replicas: usize,
    pub partitions: usize,
    /// Whether its shardings are Shardy's and not `mhlo.sharding` strings.
    pub uses_shardy: bool,
}

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn varint(mut self, mut value: usize) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    /// Zero is every field's default, and is left out.
    fn integer(self, field: usize, value: usize) -> Self {
        if value == 0 { self } else { self.varint(field << 3).varint(value) }
    }

    fn nested(self, field: usize, inner: Self) -> Self {
        let mut outer = self.varint(field << 3 | 2).varint(inner.0.len());
        outer.0.extend(inner.0);
        outer
    }
}

impl Parallelism {
    pub const ONE_DEVICE: Self = Self { replicas: 1, partitions: 1, uses_shardy: false };

    pub fn devices(self) -> usize {
        self.replicas * self.partitions
    }

    pub fn compile_options(self) -> Vec<u8> {
        let (replicas, partitions, spmd, shardy, build_options) = (4, 5, 6, 19, 3);
        let build = Message::default()
            .integer(replicas, self.replicas)
            .integer(partitions, self.partitions)
            .integer(spmd, (self.partitions > 1).into())
            .integer(shardy, self.uses_shardy.into());
        Message::default().nested(build_options, build).0
    }
}

#[cfg(test)]
mod tests {
    use super::Parallelism;

    #[test]
    fn encodes_the_counts() {
        assert_eq!(Parallelism::ONE_DEVICE.compile_options(), [0x1a, 4, 0x20, 1, 0x28, 1]);
        let pod = Parallelism { replicas: 1, partitions: 256, uses_shardy: true };
        assert_eq!(pod.compile_options(), [0x1a, 10, 0x20, 1, 0x28, 0x80, 2, 0x30, 1, 0x98, 1, 1]);
    }
}
