/* Fits a small network to sin(2a) * cos(b), with the gradient that hloc took of loss.mlir. */
#include <math.h>
#include <stdio.h>

#include "descend.h"
#include "loss.h"

enum { BATCH = LOSS_INPUT3_DIM0, INPUTS = LOSS_INPUT0_DIM0, HIDDEN = LOSS_INPUT0_DIM1, STEPS = 2000 };

static float w1[INPUTS * HIDDEN], b1[HIDDEN], w2[HIDDEN];
static float dw1[INPUTS * HIDDEN], db1[HIDDEN], dw2[HIDDEN];
static float x[BATCH][INPUTS], y[BATCH];

/* The two functions never run at once, so they can share it. */
static _Alignas(HLOC_SCRATCH_ALIGNMENT) union {
  char loss[LOSS_SCRATCH_BYTES + 1], descend[DESCEND_SCRATCH_BYTES + 1];
} scratch;

/* Uniform in [-1, 1), and the same on every platform. */
static float noise(void) {
  static uint32_t state = 1;
  state = state * 1664525u + 1013904223u;
  return (float)(state >> 8) / (1 << 23) - 1;
}

int main(void) {
  if (!loss_supported()) return fputs("this CPU lacks features that the model was compiled for\n", stderr), 1;

  for (int i = 0; i < INPUTS * HIDDEN; i++) w1[i] = 1.5f * noise();
  for (int i = 0; i < HIDDEN; i++) b1[i] = noise(), w2[i] = 0.1f * noise();
  for (int i = 0; i < BATCH; i++) {
    x[i][0] = 1.5f * noise(), x[i][1] = 1.5f * noise();
    y[i] = sinf(2 * x[i][0]) * cosf(x[i][1]);
  }

  const float rate = 0.05f;
  for (int step = 0; step <= STEPS; step++) {
    float loss;
    if (loss_run(w1, b1, w2, x[0], y, &loss, dw1, db1, dw2, &scratch, NULL) != HLOC_OK) return 1;
    /* Compiled with --alias, so the new weights may overwrite the old. */
    if (descend_run(w1, b1, w2, dw1, db1, dw2, &rate, w1, b1, w2, &scratch, NULL) != HLOC_OK) return 1;
    if (step % 250 == 0) printf("step %4d  loss %.5f\n", step, loss);
  }
  return 0;
}
