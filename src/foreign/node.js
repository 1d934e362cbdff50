// Runs the harness as WebAssembly: node node.js MODULE LIBM_NAME...
const fs = require("fs");
const [file, ...libm] = process.argv.slice(2);
let wasm;
const bytes = () => new Uint8Array(wasm.memory.buffer);

const transfer = (move, descriptor) => (at, length) => {
  for (;;) {
    try {
      return BigInt(move(descriptor, bytes(), at >>> 0, Math.min(Number(length), 1 << 20)));
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
    }
  }
};
const memmove = (to, from, length) => (bytes().copyWithin(to >>> 0, from >>> 0, (from >>> 0) + (length >>> 0)), to);

const env = {
  host_read: transfer(fs.readSync, 0),
  host_write: transfer(fs.writeSync, 1),
  host_allocate: (length) => wasm.memory.grow(Math.ceil(Number(length) / 65536)) * 65536,
  host_exit: (status) => process.exit(Number(status)),
  memcpy: memmove,
  memmove,
  memset: (to, value, length) => (bytes().fill(value, to >>> 0, (to >>> 0) + (length >>> 0)), to),
  // The one compiler builtin that 64-bit arithmetic can need.
  __multi3: (to, aLow, aHigh, bLow, bHigh) => {
    const wide = (low, high) => (high << 64n) | BigInt.asUintN(64, low);
    const product = wide(aLow, aHigh) * wide(bLow, bHigh);
    new BigInt64Array(wasm.memory.buffer, to >>> 0, 2).set([product, product >> 64n]);
  },
};
libm.forEach((name, index) => (env[name] = (a, b = 0, c = 0) => wasm.harness_ask(BigInt(index), a, b, c)));

wasm = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(file)), { env }).exports;
wasm.harness_main();
