"""Objects, libraries and headers, used from C and C++."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from command import HLOC, MATMUL, SQUARE, evaluate, hloc, llvm, many_kernels, refusal, run, weighted, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def run_c(source: str, *link, compiler=("cc", "-std=c11")) -> str:
    run(*compiler, *STRICT, write("main.c", source), "-x", "none", *link, "-lm", "-o", "main")
    return run("./main").stdout


def exported(path: str) -> set[str]:
    return set(llvm("llvm-nm", "--extern-only", "--defined-only", "--just-symbol-name", path).split())


@pytest.mark.parametrize("compiler", [("cc", "-std=c99"), ("c++", "-std=c++11", "-x", "c++")])
def test_two_models_link_into_one_program(compiler):
    for name in ("first", "second"):
        hloc("compile", write("square.mlir", SQUARE), "-o", f"{name}.o", "--header", f"{name}.h")
    source = """
    #include <stdio.h>
    #include "first.h"
    #include "second.h"
    #include "first.h"
    static char scratch[FIRST_SCRATCH_BYTES + 64] __attribute__((aligned(64)));
    int main(void) {
      float x[FIRST_INPUT0_ELEMENTS] = {1, 2, 3}, y[3], z[3];
      if (!first_supported() || first_scratch_bytes() != FIRST_SCRATCH_BYTES) return 1;
      if (first_run(x, y, scratch, NULL) != HLOC_OK || second_run(y, z, scratch, NULL) != HLOC_OK) return 1;
      printf("%g %g %g", z[0], z[1], z[2]);
      return 0;
    }"""
    assert run_c(source, "first.o", "second.o", compiler=compiler) == "1 16 81"


POOLS = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include "model.h"
enum { N = 256 * 256 };
static float a[N], expected[N];
static hloc_pool *shared;
static uint32_t most;

static void backwards(void *context, uint32_t count, void (*task)(void *, uint32_t), void *argument) {
  (void)context;
  if (count > most) most = count;
  while (count--) task(argument, count);
}

static void *agrees(void *pool) {
  float *c = malloc(sizeof a);
  void *scratch = aligned_alloc(64, MODEL_SCRATCH_BYTES / 64 * 64 + 64);
  for (int i = 0; i < 4; i++)
    if (model_run(a, a, c, scratch, pool) || memcmp(c, expected, sizeof a)) exit(2);
  return NULL;
}

int main(void) {
  for (int i = 0; i < N; i++) a[i] = 1.0f / (1 + i % 97);
  model_run(a, a, expected, aligned_alloc(64, MODEL_SCRATCH_BYTES / 64 * 64 + 64), NULL);
  if (model_run(a, a, expected, NULL, NULL) != HLOC_BAD_SCRATCH) return 3;
  if (model_run(a, a, expected, (char *)a + 1, NULL) != HLOC_BAD_SCRATCH) return 3;
  hloc_pool own = {sizeof own, 100, NULL, backwards};
  agrees(&own);

  shared = hloc_pool_new(3);
  pthread_t callers[4];
  for (int i = 0; i < 4; i++) pthread_create(&callers[i], NULL, agrees, shared);
  for (int i = 0; i < 4; i++) pthread_join(callers[i], NULL);

  /* Idle workers must sleep, and wake again. */
  clock_t before = clock();
  nanosleep(&(struct timespec){0, 300000000}, NULL);
  int slept = clock() - before < CLOCKS_PER_SEC / 10;
  agrees(shared);
  printf("%u %d %d", shared->workers, most > 1 && most <= MODEL_MAX_THREADS, slept);
  hloc_pool_free(shared);
  hloc_pool_free(NULL);
}"""


@pytest.mark.parametrize("library", ["./libmodel.a", "./libmodel.so"])
def test_every_pool_gives_the_same_bits(library):
    write("model.mlir", MATMUL)
    hloc("compile", "model.mlir", "-o", library, "--name", "model", "--header", "model.h", "--max-threads", 4)
    assert run_c(POOLS, library, "-pthread", compiler=("cc", "-std=gnu11")) == "3 1 1"


def test_a_shared_library_loads_into_a_program_without_libm():
    write("model.mlir", SQUARE.replace("multiply", "remainder"))
    hloc("compile", "model.mlir", "-o", "model.so")
    source = """
    #include <dlfcn.h>
    int main(void) { void *library = dlopen("./model.so", RTLD_NOW); return !library || !dlsym(library, "model_call"); }
    """
    run("cc", write("main.c", source), "-ldl", "-o", "main")
    run("./main")


def test_an_object_in_parts_is_right_and_shows_only_its_interface():
    write("model.mlir", many_kernels(64))
    assert re.search(r"compiling in [2-8] parts", hloc("compile", "model.mlir", "-o", "model.o", "-vv").stderr)
    assert exported("model.o") == {"model_call", "model_scratch_bytes", "model_supported"}
    assert run_c("int main(void) { return 0; }", "model.o") == ""
    x = np.linspace(-2, 2, 256, dtype=np.float32)
    for index, result in enumerate(evaluate("model.mlir", [x])):
        np.testing.assert_allclose(result, np.tanh(x[: index + 33]), atol=1e-6)


@pytest.mark.parametrize("count", [1000, 50000])
def test_exports_share_their_constants(count):
    write("model.mlir", weighted(count, "f") + weighted(count, "g"))
    flags = ["--export", "one=f", "--export", "two=g:alias=0=0", "--header", "model.h", "--json", "model.json"]
    hloc("compile", "model.mlir", *flags, "-o", "model.o")
    assert Path("model.o").read_bytes().count(np.arange(count, dtype=np.float32).tobytes()) == 1
    entries = json.loads(Path("model.json").read_text())["entries"]
    assert [(entry["name"], len(entry["aliases"])) for entry in entries] == [("one", 0), ("two", 1)]
    source = """
    #include <stdio.h>
    #include "model.h"
    static float x[ONE_INPUT0_ELEMENTS], y[ONE_INPUT0_ELEMENTS];
    static _Alignas(64) char scratch[ONE_SCRATCH_BYTES + TWO_SCRATCH_BYTES + 1];
    int main(void) { x[999] = 2; one_run(x, y, scratch, NULL); two_run(y, y, scratch, NULL); printf("%.0f", y[999]); }
    """
    assert run_c(source, "model.o") == str(2 * 999 * 999)


def test_weights_take_under_three_times_their_size_in_memory():
    count = 1 << 24

    def peak_bytes(module: str) -> int:
        # A child inherits the peak of the process that forks it, so a small one goes between.
        measure = (
            "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]); print(resource.getrusage(-1)[2])"
        )
        return 1024 * int(
            run(sys.executable, "-c", measure, HLOC, "compile", write("m.mlir", module), "-o", "m.o").stdout
        )

    assert peak_bytes(weighted(count)) - peak_bytes(weighted(1000)) < 3 * 4 * count


def test_aliased_buffers_may_be_swapped():
    module = """
    func.func @main(%a: tensor<4xf32> {tf.aliasing_output = 0 : i32}, %b: tensor<4xf32> {tf.aliasing_output = 1 : i32})
        -> (tensor<4xf32>, tensor<4xf32>) {
      %0 = stablehlo.reverse %b, dims = [0] : tensor<4xf32>
      return %0, %a : tensor<4xf32>, tensor<4xf32>
    }"""
    hloc("compile", write("model.mlir", module), "-o", "model.o", "--header", "model.h")
    source = """
    #include <stdio.h>
    #include "model.h"
    static _Alignas(64) char scratch[MODEL_SCRATCH_BYTES + 1];
    int main(void) {
      float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8};
      model_run(a, b, a, b, scratch, NULL);
      printf("%g %g %g %g", a[0], a[3], b[0], b[3]);
    }"""
    assert run_c(source, "model.o") == "8 5 1 4"


def test_names_from_the_module_stay_text():
    names = [
        "*/ oops /*",
        '\\"',
        "a\\0A#error",
        "$x",
        "#",
        "two words",
        "int",
        "fn",
        "NULL",
        "é",
        "x",
        "x",
        "x_11",
        "??/",
    ]
    arguments = ", ".join(f'%{i}: tensor<f32> loc("{name}")' for i, name in enumerate(names))
    module = f"""
    func.func @"*/ main\\0A"({arguments}) -> (tensor<f32> {{jax.result_info = "*/ scratch"}}) {{
      return %6 : tensor<f32>
    }}
    """
    hloc("compile", write("model.mlir", module), "-o", "2 my-model.a", "--header", "model.h", "--rust", "model.rs")
    assert "model_2_my_model_call" in exported("2 my-model.a")
    assert run_c('#include "model.h"\nint main(void) { return !model_2_my_model_supported(); }', "2 my-model.a") == ""
    run("rustc", "--edition=2024", "--crate-type=lib", "--emit=metadata", "-Dwarnings", "model.rs")
    assert "C identifier" in refusal("compile", "model.mlir", "-o", "m.o", "--name", "a;b", status=2)


def test_the_default_pool_follows_the_affinity_mask():
    hloc("compile", write("model.mlir", MATMUL), "-o", "model.a", "--header", "model.h")
    source = """
    #include <stdio.h>
    #include "model.h"
    int main(void) { printf("%u", hloc_pool_new(0)->workers); }"""
    allowed = os.sched_getaffinity(0)
    assert run_c(source, "model.a", "-lpthread") == str(len(allowed))
    assert run("taskset", "-c", str(min(allowed)), "./main").stdout == "1"
