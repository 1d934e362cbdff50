/* Drives hloc's plugin through XLA's own header: compiling, donation, misuse, and calls from many threads. */

#include <dlfcn.h>

#include "calls.h"

static void check_donation(PJRT_LoadedExecutable *loaded) {
  PJRT_Buffer *x = matrix(2), *y = matrix(2), *sum;
  uintptr_t place = address(x);
  assert(!execute(loaded, x, y, 0, &sum) && address(sum) != place);
  expect_sum(sum);
  assert(!execute(loaded, x, y, 1, &sum) && address(sum) == place);
  expect_sum(sum);
  expect(execute(loaded, x, y, 1, &sum), PJRT_Error_Code_INVALID_ARGUMENT, "deleted or donated");
  /* In place, the transpose would read what the sum has written. */
  assert(!execute(loaded, y, y, 1, &sum));
  expect_sum(sum);
}

static void check_misuse(PJRT_LoadedExecutable *loaded) {
  PJRT_Buffer *sum;
  PJRT_LoadedExecutable *none;
  expect(compile("func.func @main() {\n  oops\n}", &none), PJRT_Error_Code_INVALID_ARGUMENT, ":2:3: error");
  expect(execute(loaded, matrix(1), matrix(2), 0, &sum), PJRT_Error_Code_INVALID_ARGUMENT, "must be tensor<2x2xf32>");
  expect(execute(loaded, NULL, NULL, 0, &sum), PJRT_Error_Code_INVALID_ARGUMENT, "null");
  expect(api->PJRT_Client_Compile(NULL), PJRT_Error_Code_INVALID_ARGUMENT, "null");
  ARGS(aliased, Client_CreateAliasBuffer, .client = client);
  expect(api->PJRT_Client_CreateAliasBuffer(&aliased), PJRT_Error_Code_UNIMPLEMENTED, "does not implement");
  float little;
  ARGS(copied, Buffer_ToHostBuffer, .src = matrix(2), .dst = &little, .dst_size = sizeof little);
  expect(api->PJRT_Buffer_ToHostBuffer(&copied), PJRT_Error_Code_INVALID_ARGUMENT, "takes 16 bytes");
}

static void *compile_and_call(void *shared) {
  PJRT_LoadedExecutable *own;
  assert(!compile(SUM, &own));
  PJRT_Buffer *x = matrix(2), *sum;
  for (int i = 0; i < 500; i++) {
    assert(!execute(i % 2 ? own : shared, x, x, 0, &sum));
    expect_sum(sum);
  }
  CALL(destroyed, LoadedExecutable_Destroy, .executable = own);
  return NULL;
}

int main(int argc, char **argv) {
  assert(argc == 2);
  api = ((const PJRT_Api *(*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "GetPjrtApi"))();
  assert(api->struct_size == PJRT_Api_STRUCT_SIZE && api->pjrt_api_version.minor_version == PJRT_API_MINOR);
  CALL(created, Client_Create, );
  client = created.client;
  PJRT_LoadedExecutable *loaded;
  assert(!compile(SUM, &loaded));
  check_donation(loaded);
  check_misuse(loaded);
  loaded = reloaded(loaded);
  pthread_t threads[8];
  for (int i = 0; i < 8; i++) assert(!pthread_create(&threads[i], NULL, compile_and_call, loaded));
  for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
  puts("done");
  return 0;
}
