; The test of a file of weights, and an entry that makes it before anything is written.

@word0 = external constant i64
@word1 = external constant i64
@word2 = external constant i64
@word3 = external constant i64
@file_bytes = external constant i64
@position = external constant i64

declare i32 @hloc.unchecked(ptr, ptr, ptr, ptr)

define i32 @hloc_weights_match(ptr %file, i64 %bytes) {
entry:
  %wanted = load i64, ptr @file_bytes
  %whole = icmp eq i64 %bytes, %wanted
  %address = ptrtoint ptr %file to i32
  %offset = and i32 %address, 15
  %aligned = icmp eq i32 %offset, 0
  %given = icmp ne ptr %file, null
  %placed = and i1 %aligned, %given
  %readable = and i1 %placed, %whole
  br i1 %readable, label %compare, label %refuse
compare:
  %header = load <4 x i64>, ptr %file, align 16
  %w0 = load i64, ptr @word0
  %w1 = load i64, ptr @word1
  %w2 = load i64, ptr @word2
  %w3 = load i64, ptr @word3
  %v0 = insertelement <4 x i64> poison, i64 %w0, i32 0
  %v1 = insertelement <4 x i64> %v0, i64 %w1, i32 1
  %v2 = insertelement <4 x i64> %v1, i64 %w2, i32 2
  %own = insertelement <4 x i64> %v2, i64 %w3, i32 3
  %equal = icmp eq <4 x i64> %header, %own
  %all = call i1 @llvm.vector.reduce.and.v4i1(<4 x i1> %equal)
  %answer = zext i1 %all to i32
  ret i32 %answer
refuse:
  ret i32 0
}

define i32 @hloc_entry(ptr %inputs, ptr %outputs, ptr %scratch, ptr %pool) {
entry:
  %index = load i64, ptr @position
  %slot = getelementptr ptr, ptr %inputs, i64 %index
  %file = load ptr, ptr %slot
  %bytes = load i64, ptr @file_bytes
  %answer = call i32 @hloc_weights_match(ptr %file, i64 %bytes)
  %matches = icmp ne i32 %answer, 0
  br i1 %matches, label %run, label %refuse
refuse:
  ret i32 6 ; HLOC_BAD_WEIGHTS
run:
  %status = tail call i32 @hloc.unchecked(ptr %inputs, ptr %outputs, ptr %scratch, ptr %pool)
  ret i32 %status
}
