/* Runs a PJRT executable through the bare C API, with any plugin. Nothing here is hloc's.
 *
 *   host PLUGIN FILE.pjrt NUMBER...
 *
 * The numbers are the program's one input, a vector of floats. Its outputs must be floats too. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "pjrt_c_api.h"

static const PJRT_Api *api;

static void fail(const char *what, int length, const char *why) {
  fprintf(stderr, "%s: %.*s\n", what, length, why);
  exit(1);
}

static void check(const char *function, PJRT_Error *error) {
  if (!error) return;
  PJRT_Error_Message_Args args = {.struct_size = PJRT_Error_Message_Args_STRUCT_SIZE, .error = error};
  api->PJRT_Error_Message(&args);
  fail(function, (int)args.message_size, args.message);
}

/* Every function takes one struct, which also holds its answers. This declares it as `name`, and makes the call. */
#define CALL(name, function, ...)                                                            \
  PJRT_##function##_Args name = {.struct_size = PJRT_##function##_Args_STRUCT_SIZE, __VA_ARGS__}; \
  check(#function, api->PJRT_##function(&name))

static void finish(PJRT_Event *event) {
  CALL(awaited, Event_Await, .event = event);
  CALL(destroyed, Event_Destroy, .event = event);
}

static char *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END)) fail(path, -1, "cannot read it");
  *size = (size_t)ftell(file);
  rewind(file);
  char *bytes = malloc(*size + 1);
  if (!bytes || fread(bytes, 1, *size, file) != *size) fail(path, -1, "cannot read it");
  fclose(file);
  return bytes;
}

static void print(size_t index, PJRT_Buffer *buffer) {
  CALL(sized, Buffer_ToHostBuffer, .src = buffer);
  float *values = malloc(sized.dst_size + 1);
  CALL(copied, Buffer_ToHostBuffer, .src = buffer, .dst = values, .dst_size = sized.dst_size);
  finish(copied.event);
  printf("output %zu:", index);
  for (size_t i = 0; i < sized.dst_size / sizeof(float); i++) printf(" %g", values[i]);
  printf("\n");
  free(values);
}

int main(int argc, char **argv) {
  if (argc < 4) fail("usage", -1, "host PLUGIN FILE.pjrt NUMBER...");
  void *library = dlopen(argv[1], RTLD_NOW);
  const PJRT_Api *(*get_api)(void) = library ? (const PJRT_Api *(*)(void))dlsym(library, "GetPjrtApi") : NULL;
  if (!get_api) fail(argv[1], -1, dlerror());
  api = get_api();
  CALL(initialized, Plugin_Initialize, );
  CALL(created, Client_Create, );

  size_t size;
  char *bytes = read_file(argv[2], &size);
  CALL(loaded, Executable_DeserializeAndLoad, .client = created.client, .serialized_executable = bytes,
       .serialized_executable_size = size);
  free(bytes);
  CALL(devices, LoadedExecutable_AddressableDevices, .executable = loaded.loaded_executable);
  CALL(inner, LoadedExecutable_GetExecutable, .loaded_executable = loaded.loaded_executable);
  CALL(counted, Executable_NumOutputs, .executable = inner.executable);

  int64_t length = argc - 3;
  float numbers[length];
  for (int i = 0; i < length; i++) numbers[i] = strtof(argv[3 + i], NULL);
  CALL(input, Client_BufferFromHostBuffer, .client = created.client, .data = numbers, .type = PJRT_Buffer_Type_F32,
       .dims = &length, .num_dims = 1, .device = devices.addressable_devices[0]);
  finish(input.done_with_host_buffer);

  /* There is one list of inputs, one of outputs and one event for each device. */
  PJRT_Buffer *const *inputs = &input.buffer;
  PJRT_Buffer **outputs = calloc(counted.num_outputs + 1, sizeof *outputs);
  PJRT_Event *done;
  PJRT_ExecuteOptions options = {.struct_size = PJRT_ExecuteOptions_STRUCT_SIZE};
  CALL(executed, LoadedExecutable_Execute, .executable = loaded.loaded_executable, .options = &options,
       .argument_lists = &inputs, .num_devices = 1, .num_args = 1, .output_lists = &outputs,
       .device_complete_events = &done);
  finish(done);

  for (size_t i = 0; i < counted.num_outputs; i++) {
    print(i, outputs[i]);
    CALL(output_freed, Buffer_Destroy, .buffer = outputs[i]);
  }
  free(outputs);
  CALL(input_freed, Buffer_Destroy, .buffer = input.buffer);
  CALL(inner_freed, Executable_Destroy, .executable = inner.executable);
  CALL(loaded_freed, LoadedExecutable_Destroy, .executable = loaded.loaded_executable);
  CALL(client_freed, Client_Destroy, .client = created.client);
  return 0;
}
