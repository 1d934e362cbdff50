; NAME_supported on x86-64: cpuid and xgetbv against the masks that the driver fills in.

@need.leaf1_ecx = external constant i32
@need.leaf7_ebx = external constant i32
@need.leaf7_ecx = external constant i32
@need.leaf7_edx = external constant i32
@need.leaf7_1_eax = external constant i32
@need.leaf7_1_edx = external constant i32
@need.extended_ecx = external constant i32
@need.xcr0 = external constant i32

%registers = type { i32, i32, i32, i32 }

define internal %registers @cpuid(i32 %leaf, i32 %subleaf) alwaysinline {
  %found = call %registers asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 %leaf, i32 %subleaf)
  ret %registers %found
}

; Adds to %missing the needed bits that %word lacks. A leaf past the CPU's last holds no bits.
define internal i32 @lacks(i32 %missing, ptr %need, i1 %valid, i32 %word) alwaysinline {
  %mask = load i32, ptr %need
  %inverse = xor i32 %word, -1
  %absent = select i1 %valid, i32 %inverse, i32 -1
  %lacking = and i32 %mask, %absent
  %all = or i32 %missing, %lacking
  ret i32 %all
}

define i32 @hloc_supported() {
entry:
  %leaf0 = call %registers @cpuid(i32 0, i32 0)
  %leaf1 = call %registers @cpuid(i32 1, i32 0)
  %leaf7 = call %registers @cpuid(i32 7, i32 0)
  %leaf7_1 = call %registers @cpuid(i32 7, i32 1)
  %extended = call %registers @cpuid(i32 u0x80000001, i32 0)
  %last = extractvalue %registers %leaf0, 0
  %leaf1_ecx = extractvalue %registers %leaf1, 2
  %leaf7_ebx = extractvalue %registers %leaf7, 1
  %leaf7_ecx = extractvalue %registers %leaf7, 2
  %leaf7_edx = extractvalue %registers %leaf7, 3
  %leaf7_1_eax = extractvalue %registers %leaf7_1, 0
  %leaf7_1_edx = extractvalue %registers %leaf7_1, 3
  %extended_ecx = extractvalue %registers %extended, 2
  %has7 = icmp uge i32 %last, 7
  %osxsave = and i32 %leaf1_ecx, u0x8000000
  %has_xgetbv = icmp ne i32 %osxsave, 0
  br i1 %has_xgetbv, label %read_state, label %judge
read_state:
  %state = call { i32, i32 } asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
  %low = extractvalue { i32, i32 } %state, 0
  br label %judge
judge:
  %xcr0 = phi i32 [ 0, %entry ], [ %low, %read_state ]
  %m1 = call i32 @lacks(i32 0, ptr @need.leaf1_ecx, i1 true, i32 %leaf1_ecx)
  %m2 = call i32 @lacks(i32 %m1, ptr @need.leaf7_ebx, i1 %has7, i32 %leaf7_ebx)
  %m3 = call i32 @lacks(i32 %m2, ptr @need.leaf7_ecx, i1 %has7, i32 %leaf7_ecx)
  %m4 = call i32 @lacks(i32 %m3, ptr @need.leaf7_edx, i1 %has7, i32 %leaf7_edx)
  %m5 = call i32 @lacks(i32 %m4, ptr @need.leaf7_1_eax, i1 %has7, i32 %leaf7_1_eax)
  %m6 = call i32 @lacks(i32 %m5, ptr @need.leaf7_1_edx, i1 %has7, i32 %leaf7_1_edx)
  %m7 = call i32 @lacks(i32 %m6, ptr @need.extended_ecx, i1 true, i32 %extended_ecx)
  %missing = call i32 @lacks(i32 %m7, ptr @need.xcr0, i1 true, i32 %xcr0)
  %none = icmp eq i32 %missing, 0
  %answer = zext i1 %none to i32
  ret i32 %answer
}
