; CasADi's external function around NAME_call. INT stands for `casadi_int`.
;
; A null argument is all zeros, and a null result is not wanted. CasADi's matrices are column-major. Each array has
; room in `w` for these cases, and the scratch block comes last.

@input_count = external constant INT
@output_count = external constant INT
@work_size = external constant INT
@inputs = external constant i64
@arrays = external constant i64
@scratch_start = external constant i64
; For each input and then each output: its room in `w`, its rows and columns, and where its sparsity and name start.
@slots = external constant i8
@sparsities = external constant i8
@names = external constant i8

%slot = type { i64, i64, i64, i64, i64 }

declare i32 @hloc_call(ptr, ptr, ptr, ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define internal i64 @field(i64 %array, i32 %field) alwaysinline {
  %slot = getelementptr %slot, ptr @slots, i64 %array
  %address = getelementptr i64, ptr %slot, i32 %field
  %value = load i64, ptr %address
  ret i64 %value
}

define internal i1 @is_matrix(i64 %array) alwaysinline {
  %rows = call i64 @field(i64 %array, i32 1)
  %columns = call i64 @field(i64 %array, i32 2)
  %least = call i64 @llvm.umin.i64(i64 %rows, i64 %columns)
  %is_matrix = icmp ugt i64 %least, 1
  ret i1 %is_matrix
}

; From `lines` runs of `length` numbers to `length` runs of `lines`.
define internal void @transpose(ptr %to, ptr %from, i64 %lines, i64 %length) alwaysinline {
entry:
  br label %line
line:
  %i = phi i64 [ 0, %entry ], [ %next_i, %line_done ]
  %first = mul i64 %i, %length
  br label %element
element:
  %j = phi i64 [ 0, %line ], [ %next_j, %element ]
  %read = add i64 %first, %j
  %across = mul i64 %j, %lines
  %written = add i64 %across, %i
  %source = getelementptr double, ptr %from, i64 %read
  %target = getelementptr double, ptr %to, i64 %written
  %value = load double, ptr %source
  store double %value, ptr %target
  %next_j = add i64 %j, 1
  %more_elements = icmp ult i64 %next_j, %length
  br i1 %more_elements, label %element, label %line_done
line_done:
  %next_i = add i64 %i, 1
  %more_lines = icmp ult i64 %next_i, %lines
  br i1 %more_lines, label %line, label %done
done:
  ret void
}

define internal ptr @given(i64 %array, ptr %arg, ptr %res) alwaysinline {
  %inputs = load i64, ptr @inputs
  %is_input = icmp ult i64 %array, %inputs
  %output = sub i64 %array, %inputs
  %in_arg = getelementptr ptr, ptr %arg, i64 %array
  %in_res = getelementptr ptr, ptr %res, i64 %output
  %place = select i1 %is_input, ptr %in_arg, ptr %in_res
  %given = load ptr, ptr %place
  ret ptr %given
}

; The buffer that NAME_call gets for one array.
define internal ptr @buffer(i64 %array, ptr %given, ptr %w) alwaysinline {
entry:
  %start = call i64 @field(i64 %array, i32 0)
  %rows = call i64 @field(i64 %array, i32 1)
  %columns = call i64 @field(i64 %array, i32 2)
  %room = getelementptr double, ptr %w, i64 %start
  %is_null = icmp eq ptr %given, null
  %is_matrix = call i1 @is_matrix(i64 %array)
  %needs_room = or i1 %is_null, %is_matrix
  %inputs = load i64, ptr @inputs
  %is_input = icmp ult i64 %array, %inputs
  %needs_filling = and i1 %needs_room, %is_input
  br i1 %needs_filling, label %fill, label %done
fill:
  br i1 %is_null, label %clear, label %turn
clear:
  %count = mul i64 %rows, %columns
  %bytes = shl i64 %count, 3
  call void @llvm.memset.p0.i64(ptr %room, i8 0, i64 %bytes, i1 false)
  br label %done
turn:
  call void @transpose(ptr %room, ptr %given, i64 %columns, i64 %rows)
  br label %done
done:
  %buffer = select i1 %needs_room, ptr %room, ptr %given
  ret ptr %buffer
}

define i32 @casadi(ptr %arg, ptr %res, ptr %iw, ptr %w, i32 %memory) {
entry:
  %inputs = load i64, ptr @inputs
  %arrays = load i64, ptr @arrays
  %buffers = alloca ptr, i64 %arrays
  br label %before
before:
  %i = phi i64 [ 0, %entry ], [ %next_i, %prepare ]
  %more_before = icmp ult i64 %i, %arrays
  br i1 %more_before, label %prepare, label %run
prepare:
  %given = call ptr @given(i64 %i, ptr %arg, ptr %res)
  %buffer = call ptr @buffer(i64 %i, ptr %given, ptr %w)
  %listed = getelementptr ptr, ptr %buffers, i64 %i
  store ptr %buffer, ptr %listed
  %next_i = add i64 %i, 1
  br label %before
run:
  %start = load i64, ptr @scratch_start
  %unaligned = getelementptr double, ptr %w, i64 %start
  %address = ptrtoint ptr %unaligned to i32
  %negated = sub i32 0, %address
  %padding = and i32 %negated, 63
  %scratch = getelementptr i8, ptr %unaligned, i32 %padding
  %outputs = getelementptr ptr, ptr %buffers, i64 %inputs
  %status = call i32 @hloc_call(ptr %buffers, ptr %outputs, ptr %scratch, ptr null)
  br label %after
after:
  %j = phi i64 [ %inputs, %run ], [ %next_j, %finish ], [ %next_j, %turn ]
  %more_after = icmp ult i64 %j, %arrays
  br i1 %more_after, label %finish, label %done
finish:
  %next_j = add i64 %j, 1
  %result = call ptr @given(i64 %j, ptr %arg, ptr %res)
  %is_wanted = icmp ne ptr %result, null
  %is_matrix = call i1 @is_matrix(i64 %j)
  %needs_turning = and i1 %is_wanted, %is_matrix
  br i1 %needs_turning, label %turn, label %after
turn:
  %place = getelementptr ptr, ptr %buffers, i64 %j
  %computed = load ptr, ptr %place
  %rows = call i64 @field(i64 %j, i32 1)
  %columns = call i64 @field(i64 %j, i32 2)
  call void @transpose(ptr %result, ptr %computed, i64 %rows, i64 %columns)
  br label %after
done:
  ret i32 %status
}

; An entry of a table for input or output `i`, or null if there is no such array.
define internal ptr @describe(ptr %table, i32 %field, i1 %is_output, INT %i) alwaysinline {
entry:
  %counter = select i1 %is_output, ptr @output_count, ptr @input_count
  %count = load INT, ptr %counter
  %exists = icmp ult INT %i, %count
  br i1 %exists, label %found, label %missing
found:
  %inputs = load i64, ptr @inputs
  %skipped = select i1 %is_output, i64 %inputs, i64 0
  %side = getelementptr %slot, ptr @slots, i64 %skipped
  %slot = getelementptr %slot, ptr %side, INT %i
  %address = getelementptr i64, ptr %slot, i32 %field
  %offset = load i64, ptr %address
  %entry_of_table = getelementptr i8, ptr %table, i64 %offset
  ret ptr %entry_of_table
missing:
  ret ptr null
}

define ptr @casadi_sparsity_in(INT %i) {
  %found = call ptr @describe(ptr @sparsities, i32 3, i1 false, INT %i)
  ret ptr %found
}

define ptr @casadi_sparsity_out(INT %i) {
  %found = call ptr @describe(ptr @sparsities, i32 3, i1 true, INT %i)
  ret ptr %found
}

define ptr @casadi_name_in(INT %i) {
  %found = call ptr @describe(ptr @names, i32 4, i1 false, INT %i)
  ret ptr %found
}

define ptr @casadi_name_out(INT %i) {
  %found = call ptr @describe(ptr @names, i32 4, i1 true, INT %i)
  ret ptr %found
}

define INT @casadi_n_in() {
  %count = load INT, ptr @input_count
  ret INT %count
}

define INT @casadi_n_out() {
  %count = load INT, ptr @output_count
  ret INT %count
}

define internal void @report(ptr %place, INT %size) alwaysinline {
entry:
  %is_wanted = icmp ne ptr %place, null
  br i1 %is_wanted, label %write, label %done
write:
  store INT %size, ptr %place
  br label %done
done:
  ret void
}

define i32 @casadi_work(ptr %sz_arg, ptr %sz_res, ptr %sz_iw, ptr %sz_w) {
  %inputs = load INT, ptr @input_count
  %outputs = load INT, ptr @output_count
  %work = load INT, ptr @work_size
  call void @report(ptr %sz_arg, INT %inputs)
  call void @report(ptr %sz_res, INT %outputs)
  call void @report(ptr %sz_iw, INT 0)
  call void @report(ptr %sz_w, INT %work)
  ret i32 0
}

define double @casadi_default_in(INT %i) {
  ret double 0.0
}

; A call keeps no state, so there is nothing to count or to hand out.
define void @casadi_incref() {
  ret void
}

define void @casadi_decref() {
  ret void
}

define i32 @casadi_alloc_mem() {
  ret i32 0
}

define i32 @casadi_init_mem(i32 %memory) {
  ret i32 0
}

define void @casadi_free_mem(i32 %memory) {
  ret void
}

define i32 @casadi_checkout() {
  ret i32 0
}

define void @casadi_release(i32 %memory) {
  ret void
}
