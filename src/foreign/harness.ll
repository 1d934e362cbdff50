; A whole program around model_call, with no C library. mod.rs describes what it reads and writes.
; The platform's file adds @_start, @host_read, @host_write, @host_allocate and @host_exit.

%plan = type {
  i64, i64,       ; bytes in the block; how many of them follow the plan
  i64, i64, i64,  ; number of inputs; number of inputs and outputs; offset of the scratch
  i64, i64        ; offset and length of the outputs
}
%message = type { i64, double, double, double }

declare i32 @model_call(ptr, ptr, ptr, ptr)
declare i32 @model_supported()

define internal void @transfer(ptr %move, ptr %data, i64 %length) {
entry:
  br label %more
more:
  %done = phi i64 [ 0, %entry ], [ %next, %step ]
  %left = sub i64 %length, %done
  %finished = icmp eq i64 %left, 0
  br i1 %finished, label %return, label %step
step:
  %at = getelementptr i8, ptr %data, i64 %done
  %moved = call i64 %move(ptr %at, i64 %left)
  %next = add i64 %done, %moved
  %stuck = icmp sle i64 %moved, 0
  br i1 %stuck, label %fail, label %more
fail:
  call void @host_exit(i64 3)
  unreachable
return:
  ret void
}

define internal void @send(i64 %code, double %a, double %b, double %c) {
  %buffer = alloca %message
  %m0 = insertvalue %message poison, i64 %code, 0
  %m1 = insertvalue %message %m0, double %a, 1
  %m2 = insertvalue %message %m1, double %b, 2
  %m3 = insertvalue %message %m2, double %c, 3
  store %message %m3, ptr %buffer
  call void @transfer(ptr @host_write, ptr %buffer, i64 32)
  ret void
}

define double @harness_ask(i64 %function, double %a, double %b, double %c) {
  %buffer = alloca double
  call void @send(i64 %function, double %a, double %b, double %c)
  call void @transfer(ptr @host_read, ptr %buffer, i64 8)
  %answer = load double, ptr %buffer
  ret double %answer
}

define void @harness_main() {
entry:
  %buffer = alloca %plan
  call void @transfer(ptr @host_read, ptr %buffer, i64 56)
  %plan = load %plan, ptr %buffer
  %total = extractvalue %plan %plan, 0
  %given = extractvalue %plan %plan, 1
  %input_count = extractvalue %plan %plan, 2
  %count = extractvalue %plan %plan, 3
  %scratch_offset = extractvalue %plan %plan, 4
  %results_offset = extractvalue %plan %plan, 5
  %results_length = extractvalue %plan %plan, 6
  %block = call ptr @host_allocate(i64 %total)
  call void @transfer(ptr @host_read, ptr %block, i64 %given)
  br label %more
more:
  ; The block starts with a 64-bit offset for each array. Each becomes a pointer, which may be narrower.
  %index = phi i64 [ 0, %entry ], [ %next, %relocate ]
  %all = icmp eq i64 %index, %count
  br i1 %all, label %test, label %relocate
relocate:
  %from = getelementptr i64, ptr %block, i64 %index
  %to = getelementptr ptr, ptr %block, i64 %index
  %offset = load i64, ptr %from
  %array = getelementptr i8, ptr %block, i64 %offset
  store ptr %array, ptr %to
  %next = add i64 %index, 1
  br label %more
test:
  %supported = call i32 @model_supported()
  %unfit = icmp eq i32 %supported, 0
  br i1 %unfit, label %refuse, label %run
refuse:
  call void @send(i64 -2, double 0.0, double 0.0, double 0.0)
  ret void
run:
  %outputs = getelementptr ptr, ptr %block, i64 %input_count
  %scratch = getelementptr i8, ptr %block, i64 %scratch_offset
  %results = getelementptr i8, ptr %block, i64 %results_offset
  %status = call i32 @model_call(ptr %block, ptr %outputs, ptr %scratch, ptr null)
  %number = sitofp i32 %status to double
  call void @send(i64 -1, double %number, double 0.0, double 0.0)
  call void @transfer(ptr @host_write, ptr %results, i64 %results_length)
  ret void
}
