/* Teaches the head in head.bin to tell four directions of stripes apart, and saves it to tuned.bin. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "step.h"

enum { BATCH = STEP_IN_X_DIM0, SIZE = STEP_IN_X_DIM2, CLASSES = STEP_OUT_OUTPUT_DIM1, STEPS = 150 };
static const float RATE = 0.005f;

static float images[BATCH][3][SIZE][SIZE], logits[BATCH][CLASSES], loss;
static int64_t labels[BATCH];
static _Alignas(HLOC_SCRATCH_ALIGNMENT) char scratch[STEP_SCRATCH_BYTES];

static float uniform(void) { return (float)rand() / (float)RAND_MAX; }

static void draw_batch(void) {
  for (int i = 0; i < BATCH; i++) {
    labels[i] = i % CLASSES;
    float angle = 3.14159f * (float)labels[i] / CLASSES, phase = 6.28318f * uniform();
    for (int y = 0; y < SIZE; y++)
      for (int x = 0; x < SIZE; x++) {
        float stripe = 0.4f + 0.4f * sinf(0.8f * (x * cosf(angle) + y * sinf(angle)) + phase);
        for (int channel = 0; channel < 3; channel++) images[i][channel][y][x] = stripe + 0.2f * uniform();
      }
  }
}

static int count_right(void) {
  int right = 0;
  for (int i = 0; i < BATCH; i++) {
    int best = 0;
    for (int k = 1; k < CLASSES; k++) best = logits[i][k] > logits[i][best] ? k : best;
    right += best == labels[i];
  }
  return right;
}

static void require(int holds, const char *what) {
  if (!holds) fprintf(stderr, "cannot %s\n", what), exit(1);
}

int main(void) {
  const void *inputs[STEP_INPUT_COUNT] = {[STEP_IN_X] = images, [STEP_IN_LABELS] = labels};
  void *outputs[STEP_OUTPUT_COUNT] = {[STEP_OUT_LOSS] = &loss, [STEP_OUT_OUTPUT] = logits};
  const hloc_array *rows = step_input_table() + STEP_IN_PARAMS_FIRST;
  float *params[STEP_IN_PARAMS_COUNT], *grads[STEP_IN_PARAMS_COUNT];

  require(step_supported(), "run on this CPU");
  FILE *file = fopen("head.bin", "rb");
  for (int p = 0; p < STEP_IN_PARAMS_COUNT; p++) {
    inputs[STEP_IN_PARAMS_FIRST + p] = params[p] = malloc(rows[p].bytes);
    outputs[STEP_OUT_GRAD_PARAMS_FIRST + p] = grads[p] = malloc(rows[p].bytes);
    require(file && params[p] && grads[p] && fread(params[p], rows[p].bytes, 1, file), "read head.bin");
    printf("training %s\n", rows[p].name);
  }
  fclose(file);

  hloc_pool *pool = hloc_pool_new(0);
  for (int step = 0; step <= STEPS; step++) {
    draw_batch();
    require(step_call(inputs, outputs, scratch, pool) == HLOC_OK, "take a step");
    for (int p = 0; p < STEP_IN_PARAMS_COUNT; p++)
      for (size_t i = 0; i < rows[p].bytes / sizeof(float); i++) params[p][i] -= RATE * grads[p][i];
    if (step % 25 == 0) printf("step %3d: loss %.4f, %d of %d right\n", step, loss, count_right(), BATCH);
  }
  hloc_pool_free(pool);

  file = fopen("tuned.bin", "wb");
  for (int p = 0; p < STEP_IN_PARAMS_COUNT; p++)
    require(file && fwrite(params[p], rows[p].bytes, 1, file), "write tuned.bin");
  require(fclose(file) == 0, "write tuned.bin");
}
