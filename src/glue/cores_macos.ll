; macOS has no masks of CPUs: _SC_NPROCESSORS_ONLN.

declare i64 @sysconf(i32)

define internal i32 @hloc_allowed_cores() {
  %online = call i64 @sysconf(i32 58)
  %cores = trunc i64 %online to i32
  ret i32 %cores
}
