; The harness as a WebAssembly module. node.js defines these, and the C library.

declare i64 @host_read(ptr, i64)
declare i64 @host_write(ptr, i64)
declare ptr @host_allocate(i64)
declare void @host_exit(i64)
