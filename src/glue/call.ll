; NAME_call: turns away scratch that the code would fault on, and else runs the generated entry.

@scratch_bytes = external constant i64

declare i32 @hloc_entry(ptr, ptr, ptr, ptr)

define i32 @hloc_call(ptr %inputs, ptr %outputs, ptr %scratch, ptr %pool) {
entry:
  %bytes = load i64, ptr @scratch_bytes
  %needed = icmp ne i64 %bytes, 0
  %address = ptrtoint ptr %scratch to i32
  %offset = and i32 %address, 63
  %misaligned = icmp ne i32 %offset, 0
  %missing = icmp eq ptr %scratch, null
  %unusable = or i1 %misaligned, %missing
  %bad = and i1 %needed, %unusable
  br i1 %bad, label %refuse, label %run
refuse:
  ret i32 1 ; HLOC_BAD_SCRATCH
run:
  %status = tail call i32 @hloc_entry(ptr %inputs, ptr %outputs, ptr %scratch, ptr %pool)
  ret i32 %status
}
