; NAME_supported on arm64 macOS: asks sysctl about what later CPUs add to the M1.

@need.apple = external constant i32

@bf16 = private constant [26 x i8] c"hw.optional.arm.FEAT_BF16\00"
@i8mm = private constant [26 x i8] c"hw.optional.arm.FEAT_I8MM\00"
@cssc = private constant [26 x i8] c"hw.optional.arm.FEAT_CSSC\00"

declare i32 @sysctlbyname(ptr, ptr, ptr, ptr, i64)

; Adds %bit to %word if the feature is there. An unknown name leaves the value 0.
define internal i32 @ask(i32 %word, ptr %name, i32 %bit) alwaysinline {
  %value = alloca i32
  %size = alloca i64
  store i32 0, ptr %value
  store i64 4, ptr %size
  call i32 @sysctlbyname(ptr %name, ptr %value, ptr %size, ptr null, i64 0)
  %answer = load i32, ptr %value
  %present = icmp ne i32 %answer, 0
  %found = select i1 %present, i32 %bit, i32 0
  %more = or i32 %word, %found
  ret i32 %more
}

define i32 @hloc_supported() {
  %w1 = call i32 @ask(i32 0, ptr @bf16, i32 1)
  %w2 = call i32 @ask(i32 %w1, ptr @i8mm, i32 2)
  %word = call i32 @ask(i32 %w2, ptr @cssc, i32 4)
  %mask = load i32, ptr @need.apple
  %present = and i32 %word, %mask
  %all = icmp eq i32 %present, %mask
  %answer = zext i1 %all to i32
  ret i32 %answer
}
