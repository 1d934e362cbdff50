; The functions of an entry with sizes at run time. sized.rs fills in what is between @ signs.

@largest = private constant @LARGEST@

; As in StableHLO, with no trap.
define internal i64 @divide(i64 %x, i64 %y) {
  %shifted = add i64 %y, 1
  %is_odd = icmp ule i64 %shifted, 1
  %safe = select i1 %is_odd, i64 1, i64 %y
  %plain = sdiv i64 %x, %safe
  %negated = sub i64 0, %x
  %is_zero = icmp eq i64 %y, 0
  %odd = select i1 %is_zero, i64 -1, i64 %negated
  %quotient = select i1 %is_odd, i64 %odd, i64 %plain
  ret i64 %quotient
}

define i32 @hloc_output_dims(ptr %input_dims, ptr %output_dims) {
entry:
@CHECKS@
  %unwanted = icmp eq ptr %output_dims, null
  br i1 %unwanted, label %done, label %write
write:
@SIZES@
  br label %done
done:
  ret i32 0
}

define i32 @hloc_call_sized(ptr %inputs, ptr %input_dims, ptr %outputs, ptr %output_dims, ptr %scratch, ptr %pool) {
entry:
  %sources = alloca [@SOURCES@ x ptr]
  %targets = alloca [@TARGETS@ x ptr]
  %found = alloca [@FOUND@ x i64]
  %verdict = call i32 @hloc_output_dims(ptr %input_dims, ptr null)
  %refused = icmp ne i32 %verdict, 0
  br i1 %refused, label %refuse, label %run
refuse:
  ret i32 %verdict
run:
@POINTERS@
  %status = call i32 @hloc_call(ptr %sources, ptr %targets, ptr %scratch, ptr %pool)
  %ran = icmp eq i32 %status, 0
  %wanted = icmp ne ptr %output_dims, null
  %tell = and i1 %ran, %wanted
  br i1 %tell, label %write, label %done
write:
  %bytes = mul i32 @FOUND@, 8
  call void @llvm.memcpy.p0.p0.i32(ptr %output_dims, ptr %found, i32 %bytes, i1 false)
  br label %done
done:
  ret i32 %status
}

; NAME_call, for an entry whose every range is one size.
define i32 @hloc_call_fixed(ptr %inputs, ptr %outputs, ptr %scratch, ptr %pool) {
  %status = call i32 @hloc_call_sized(ptr %inputs, ptr @largest, ptr %outputs, ptr null, ptr %scratch, ptr %pool)
  ret i32 %status
}
