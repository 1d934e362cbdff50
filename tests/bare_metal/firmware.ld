/* Everything goes into the RAM that the board starts from. */
ENTRY(reset)
SECTIONS {
  . = START;
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
  .data : { *(.data*) *(.bss*) }
  /DISCARD/ : { *(.ARM.exidx*) }
}
