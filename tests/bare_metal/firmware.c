/* Calls a model on a Cortex-M with no library at all, and prints its outputs in hexadecimal through semihosting. */

#include "model.h"

#include "arrays.h"

enum { WRITE_CHARACTER = 3, EXIT = 0x18, SUCCESS = 0x20026, FAILURE = 0x20023 };

static _Alignas(HLOC_SCRATCH_ALIGNMENT) char scratch[MODEL_SCRATCH_BYTES];
static _Alignas(8) char stack[4096];

static void ask_host(int request, uintptr_t argument) {
  register int r0 __asm__("r0") = request;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void fault(void) { ask_host(EXIT, FAILURE); }

void reset(void) {
  /* The floating-point unit starts switched off. */
  *(volatile uint32_t *)0xe000ed88 |= 0xfu << 20;
  __asm__ volatile("dsb\nisb");
  if (!model_supported() || model_call(inputs, outputs, scratch, NULL) != HLOC_OK) fault();
  for (size_t i = 0; i < 2 * sizeof results; i++) {
    unsigned byte = ((const unsigned char *)results)[i / 2];
    ask_host(WRITE_CHARACTER, (uintptr_t)&"0123456789abcdef"[i % 2 ? byte & 15 : byte >> 4]);
  }
  ask_host(EXIT, SUCCESS);
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {stack + sizeof stack, reset, fault, fault};
