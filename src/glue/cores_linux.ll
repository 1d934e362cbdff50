; The CPUs that this thread may run on, or 0 if the system has more than the mask holds.

declare i32 @sched_getaffinity(i32, i64, ptr)

define internal i32 @hloc_allowed_cores() {
entry:
  %mask = alloca [128 x i64]
  store [128 x i64] zeroinitializer, ptr %mask
  call i32 @sched_getaffinity(i32 0, i64 1024, ptr %mask)
  br label %count
count:
  %index = phi i32 [ 0, %entry ], [ %next, %count ]
  %sum = phi i64 [ 0, %entry ], [ %total, %count ]
  %at = getelementptr i64, ptr %mask, i32 %index
  %word = load i64, ptr %at
  %bits = call i64 @llvm.ctpop.i64(i64 %word)
  %total = add i64 %sum, %bits
  %next = add i32 %index, 1
  %all = icmp eq i32 %next, 128
  br i1 %all, label %done, label %count
done:
  %cores = trunc i64 %total to i32
  ret i32 %cores
}
