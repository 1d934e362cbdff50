; NAME_supported on aarch64 Linux: AT_HWCAP and AT_HWCAP2 against the masks that the driver fills in.

@need.hwcap = external constant i64
@need.hwcap2 = external constant i64

declare i64 @getauxval(i64)

define internal i1 @has_all(i64 %key, ptr %need) alwaysinline {
  %word = call i64 @getauxval(i64 %key)
  %mask = load i64, ptr %need
  %present = and i64 %word, %mask
  %all = icmp eq i64 %present, %mask
  ret i1 %all
}

define i32 @hloc_supported() {
  %first = call i1 @has_all(i64 16, ptr @need.hwcap)
  %second = call i1 @has_all(i64 26, ptr @need.hwcap2)
  %both = and i1 %first, %second
  %answer = zext i1 %both to i32
  ret i32 %answer
}
