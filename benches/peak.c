/* Measures one core's peak of 256-bit f32 fused multiply-adds: cc -O2 -march=x86-64-v3 peak.c && ./a.out */
#define _POSIX_C_SOURCE 200809L
#include <immintrin.h>
#include <stdio.h>
#include <time.h>

/* Enough independent chains to hide the latency, and few enough to stay in registers. */
enum { CHAINS = 12, LANES = 8, STEPS = 2000000, TRIALS = 200 };

static volatile float half = 0.5f, sink;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

static double trial(void) {
  __m256 chains[CHAINS], factor = _mm256_set1_ps(half);
  for (int i = 0; i < CHAINS; i++) chains[i] = _mm256_set1_ps(half);
  double start = seconds();
  for (int step = 0; step < STEPS; step++)
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++) chains[i] = _mm256_fmadd_ps(chains[i], factor, factor);
  for (int i = 0; i < CHAINS; i++) sink = _mm256_cvtss_f32(chains[i]);
  return 2e-9 * LANES * CHAINS * STEPS / (seconds() - start);
}

int main(void) {
  double best = 0;
  for (int i = 0; i < TRIALS; i++) {
    double rate = trial();
    if (rate > best) best = rate;
  }
  printf("%.1f GFLOP/s\n", best);
}
