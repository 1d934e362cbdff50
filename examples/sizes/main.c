/* Calls one object at several sizes. docs/sizes.md has the commands. */
#include <inttypes.h>
#include <stdio.h>

#include "centre.h"

static _Alignas(HLOC_SCRATCH_ALIGNMENT) char scratch[CENTRE_SCRATCH_BYTES + 1];
static float signals[CENTRE_INPUT0_ELEMENTS], centred[CENTRE_OUTPUT0_ELEMENTS];

int main(void) {
  for (int i = 0; i < CENTRE_INPUT0_ELEMENTS; i++) signals[i] = (float)i;

  const int64_t sizes[][2] = {{1, 3}, {2, 5}, {8, 512}, {9, 4}};
  for (int i = 0; i < 4; i++) {
    int64_t found[CENTRE_OUTPUT_DIM_COUNT];
    int32_t status = centre_run(signals, centred, sizes[i][0], sizes[i][1], found, scratch, NULL);
    if (status == HLOC_SIZE_OUT_OF_RANGE) {
      printf("%" PRId64 " x %" PRId64 " is out of range\n", sizes[i][0], sizes[i][1]);
    } else if (status == HLOC_OK) {
      printf("%" PRId64 " x %" PRId64 " ends with %g\n", found[0], found[1], centred[found[0] * found[1] - 1]);
    } else {
      return 1;
    }
  }
  return 0;
}
