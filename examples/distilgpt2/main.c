/* Runs distilgpt2 on the exported prompt, and compares its logits with JAX's. */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "gpt2.h"

enum { LENGTH = 64, VOCABULARY = 50257, RUNS = 9 };

static int32_t prompt[LENGTH];
static float logits[LENGTH][VOCABULARY], expected[LENGTH][VOCABULARY];
static _Alignas(64) char scratch[GPT2_SCRATCH_BYTES];

static void read_file(const char *name, void *into, size_t bytes) {
  FILE *file = fopen(name, "rb");
  if (!file || fread(into, 1, bytes, file) != bytes) {
    fprintf(stderr, "cannot read %s\n", name);
    exit(1);
  }
  fclose(file);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  read_file("prompt.bin", prompt, sizeof prompt);
  read_file("logits.bin", expected, sizeof expected);

  hloc_pool *pool = argc > 1 ? hloc_pool_new(atoi(argv[1])) : NULL;
  const void *inputs[] = {prompt};
  void *outputs[] = {logits};
  double times[RUNS];
  for (int run = 0; run < RUNS; run++) {
    double start = seconds();
    if (gpt2_call(inputs, outputs, scratch, pool) != 0) return 1;
    times[run] = seconds() - start;
  }
  if (pool) hloc_pool_free(pool);
  qsort(times, RUNS, sizeof *times, ascending);

  int next = 0;
  for (int token = 0; token < VOCABULARY; token++)
    if (logits[LENGTH - 1][token] > logits[LENGTH - 1][next]) next = token;
  float worst = 0;
  for (int at = 0; at < LENGTH; at++)
    for (int token = 0; token < VOCABULARY; token++) {
      float error = fabsf(logits[at][token] - expected[at][token]);
      if (error > worst || isnan(error)) worst = error;
    }
  printf("hloc: %.1f ms, next token %d, logits within %.1e of JAX's\n", times[RUNS / 2] * 1e3, next, worst);
  return worst < 1e-2f ? 0 : 1;
}
