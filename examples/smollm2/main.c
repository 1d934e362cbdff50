/* Answers a question with SmolLM2. One object takes the whole prompt in a call, and then a token in each. */

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "smollm2.h"

enum { TURN_START = 1, TURN_END = 2, FIRST_PLAIN = 17, VOCABULARY = SMOLLM2_OUTPUT1_DIM0, CONTEXT = SMOLLM2_INPUT0_DIM3 };

static const unsigned char *spelling[VOCABULARY]; /* a length, then the bytes */
static int32_t text[CONTEXT];
static int length;

static void fail(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static const void *map(const char *path, size_t *bytes) {
  struct stat status;
  int file = open(path, O_RDONLY);
  void *pages = file < 0 || fstat(file, &status) ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, file, 0);
  if (pages == MAP_FAILED) {
    perror(path);
    exit(1);
  }
  *bytes = status.st_size;
  return pages;
}

static void read_vocabulary(void) {
  size_t bytes, at = 0;
  const unsigned char *file = map("vocabulary.bin", &bytes);
  for (int token = 0; token < VOCABULARY; at += 1 + file[at], token++) {
    if (at >= bytes || at + 1 + file[at] > bytes) fail("vocabulary.bin is cut short");
    spelling[token] = file + at;
  }
}

/* VOCABULARY if no token is spelled so. */
static int find(const char *start, const char *end) {
  int token = FIRST_PLAIN;
  while (token < VOCABULARY && (spelling[token][0] != end - start || memcmp(spelling[token] + 1, start, end - start))) token++;
  return token;
}

static void append(int token) {
  if (length == CONTEXT) fail("the question is too long");
  if (token < VOCABULARY) text[length++] = token;
}

/* Byte-pair encoding. Tokens are numbered in the order of their merges, so the lowest goes first. */
static void append_word(const char *word, int bytes) {
  const char *cuts[256];
  for (int at = 0; at <= bytes; at++) cuts[at] = word + at;
  for (int parts = bytes;; parts--) {
    int best = VOCABULARY, place = 0;
    for (int at = 0; at + 1 < parts; at++) {
      int token = find(cuts[at], cuts[at + 2]);
      if (token < best) best = token, place = at;
    }
    if (best == VOCABULARY) {
      for (int at = 0; at < parts; at++) append(find(cuts[at], cuts[at + 1]));
      return;
    }
    memmove(cuts + place + 1, cuts + place + 2, (parts - place - 1) * sizeof *cuts);
  }
}

static int kind(unsigned char byte) { return isalpha(byte) || byte > 127 ? 1 : ispunct(byte) ? 2 : 0; }

/* A word is a run of letters or of punctuation, with the space before it. Anything else stands alone. */
static void append_text(const char *rest) {
  while (*rest) {
    int bytes = 1 + (rest[0] == ' ' && kind(rest[1]));
    while (bytes < 255 && kind(rest[bytes]) && kind(rest[bytes]) == kind(rest[bytes - 1])) bytes++;
    append_word(rest, bytes);
    rest += bytes;
  }
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

int main(int count, char **arguments) {
  static float cache[SMOLLM2_INPUT0_ELEMENTS], logits[VOCABULARY];
  if (count < 2) fail("usage: smollm2 QUESTION [THREADS]");
  if (!smollm2_supported()) fail("this CPU lacks features that the object needs");
  size_t bytes;
  const void *weights = map("smollm2.weights", &bytes);
  if (!smollm2_weights_match(weights, bytes)) fail("smollm2.weights was not written with this object");
  void *scratch = aligned_alloc(HLOC_SCRATCH_ALIGNMENT, (SMOLLM2_SCRATCH_BYTES | 63) + 1);
  hloc_pool *pool = hloc_pool_new(count > 2 ? atoi(arguments[2]) : 0);

  read_vocabulary();
  append(TURN_START), append_text("user\n"), append_text(arguments[1]), append(TURN_END), append_text("\n");
  append(TURN_START), append_text("assistant\n");

  int prompt = length, calls = 0;
  double start = seconds(), answering = start;
  for (int cached = 0; length < CONTEXT;) {
    const void *inputs[] = {cache, text + cached, text, weights};
    void *outputs[] = {cache, logits};
    int64_t sizes[] = {length - cached, length};
    if (smollm2_call_sized(inputs, sizes, outputs, NULL, scratch, pool) != HLOC_OK) fail("the call was refused");
    if (calls++ == 0) answering = seconds();
    cached = length;
    int next = 0;
    for (int token = 1; token < VOCABULARY; token++)
      if (logits[token] > logits[next]) next = token;
    if (next == TURN_END) break;
    append(next);
    fwrite(spelling[next] + 1, 1, spelling[next][0], stdout);
    fflush(stdout);
  }
  printf("\n");
  fprintf(stderr, "%d tokens of prompt in %.1f ms, then %.2f ms for each token\n", prompt, (answering - start) * 1e3,
          calls > 1 ? (seconds() - answering) * 1e3 / (calls - 1) : 0);
  hloc_pool_free(pool);
  free(scratch);
}
