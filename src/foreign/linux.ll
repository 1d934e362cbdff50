; The harness on Linux, and the little of a C library that an object needs. The CPU's file adds @syscall and @_start.

@call.read = external constant i64
@call.write = external constant i64
@call.mmap = external constant i64
@call.exit = external constant i64

@initial_stack = internal global ptr null

define internal i64 @host_read(ptr %data, i64 %length) {
  %address = ptrtoint ptr %data to i64
  %count = call i64 @syscall(ptr @call.read, i64 0, i64 %address, i64 %length, i64 0, i64 0)
  ret i64 %count
}

define internal i64 @host_write(ptr %data, i64 %length) {
  %address = ptrtoint ptr %data to i64
  %count = call i64 @syscall(ptr @call.write, i64 1, i64 %address, i64 %length, i64 0, i64 0)
  ret i64 %count
}

define internal ptr @host_allocate(i64 %length) {
  ; Readable and writable; private and anonymous.
  %address = call i64 @syscall(ptr @call.mmap, i64 0, i64 %length, i64 3, i64 34, i64 -1)
  %block = inttoptr i64 %address to ptr
  ret ptr %block
}

define internal void @host_exit(i64 %status) {
  call i64 @syscall(ptr @call.exit, i64 %status, i64 0, i64 0, i64 0, i64 0)
  unreachable
}

define void @harness_start(ptr %stack) {
  store ptr %stack, ptr @initial_stack
  call void @harness_main()
  call void @host_exit(i64 0)
  unreachable
}

; The stack starts with the argument count, the arguments, the environment, and then pairs of a key and a value.
define i64 @getauxval(i64 %wanted) {
entry:
  %stack = load ptr, ptr @initial_stack
  %arguments = load i64, ptr %stack
  %skipped = add i64 %arguments, 2
  %environment = getelementptr i64, ptr %stack, i64 %skipped
  br label %skip
skip:
  %at = phi ptr [ %environment, %entry ], [ %after, %skip ]
  %variable = load i64, ptr %at
  %after = getelementptr i64, ptr %at, i64 1
  %end = icmp eq i64 %variable, 0
  br i1 %end, label %search, label %skip
search:
  %pair = phi ptr [ %after, %skip ], [ %following, %search ]
  %key = load i64, ptr %pair
  %following = getelementptr i64, ptr %pair, i64 2
  %found = icmp eq i64 %key, %wanted
  %last = icmp eq i64 %key, 0
  %stop = or i1 %found, %last
  br i1 %stop, label %return, label %search
return:
  %field = getelementptr i64, ptr %pair, i64 1
  %value = load i64, ptr %field
  ret i64 %value
}

@memcpy = alias ptr (ptr, ptr, i64), ptr @memmove

define ptr @memmove(ptr %to, ptr %from, i64 %length) "no-builtins" {
entry:
  %backwards = icmp ugt ptr %to, %from
  br label %more
more:
  %done = phi i64 [ 0, %entry ], [ %next, %step ]
  %finished = icmp eq i64 %done, %length
  br i1 %finished, label %return, label %step
step:
  %next = add i64 %done, 1
  %mirrored = sub i64 %length, %next
  %index = select i1 %backwards, i64 %mirrored, i64 %done
  %source = getelementptr i8, ptr %from, i64 %index
  %target = getelementptr i8, ptr %to, i64 %index
  %byte = load i8, ptr %source
  store i8 %byte, ptr %target
  br label %more
return:
  ret ptr %to
}

define ptr @memset(ptr %to, i32 %value, i64 %length) "no-builtins" {
entry:
  %byte = trunc i32 %value to i8
  br label %more
more:
  %index = phi i64 [ 0, %entry ], [ %next, %step ]
  %finished = icmp eq i64 %index, %length
  br i1 %finished, label %return, label %step
step:
  %target = getelementptr i8, ptr %to, i64 %index
  store i8 %byte, ptr %target
  %next = add i64 %index, 1
  br label %more
return:
  ret ptr %to
}
