/* What the C tests of the plugin share: short forms of its calls, and one small program. */

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "pjrt_c_api.h"

#define ARGS(name, function, ...) PJRT_##function##_Args name = {PJRT_##function##_Args_STRUCT_SIZE, __VA_ARGS__}
#define CALL(name, function, ...) ARGS(name, function, __VA_ARGS__); assert(!api->PJRT_##function(&name))

static const PJRT_Api *api;
static PJRT_Client *client;

static const char SUM[] =
    "func.func @main(%x: tensor<2x2xf32> {tf.aliasing_output = 0 : i32}, %y: tensor<2x2xf32>) -> tensor<2x2xf32> {\n"
    "  %t = stablehlo.transpose %y, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>\n"
    "  %s = stablehlo.add %x, %t : tensor<2x2xf32>\n"
    "  return %s : tensor<2x2xf32>\n"
    "}\n";

static void expect(PJRT_Error *error, PJRT_Error_Code code, const char *words) {
  assert(error);
  CALL(coded, Error_GetCode, .error = error);
  ARGS(said, Error_Message, .error = error);
  api->PJRT_Error_Message(&said);
  char message[1024];
  snprintf(message, sizeof message, "%.*s", (int)said.message_size, said.message);
  puts(message);
  assert(coded.code == code && strstr(message, words));
  ARGS(destroyed, Error_Destroy, .error = error);
  api->PJRT_Error_Destroy(&destroyed);
}

static PJRT_Error *compile(const char *text, PJRT_LoadedExecutable **loaded) {
  PJRT_Program program = {PJRT_Program_STRUCT_SIZE, NULL, (char *)text, strlen(text), "mlir", 4};
  ARGS(compiled, Client_Compile, .client = client, .program = &program);
  PJRT_Error *error = api->PJRT_Client_Compile(&compiled);
  *loaded = compiled.executable;
  return error;
}

/* {{1, 2}, {3, 4}}, given column by column. */
static PJRT_Buffer *matrix(int64_t rows) {
  float columns[] = {1, 3, 2, 4};
  int64_t dims[] = {rows, 2}, strides[] = {4, 8};
  CALL(made, Client_BufferFromHostBuffer, .client = client, .data = columns, .type = PJRT_Buffer_Type_F32, .dims = dims,
       .num_dims = 2, .byte_strides = strides, .num_byte_strides = 2);
  return made.buffer;
}

static PJRT_Error *execute(PJRT_LoadedExecutable *loaded, PJRT_Buffer *x, PJRT_Buffer *y, int donate, PJRT_Buffer **sum) {
  int64_t first = 0;
  PJRT_Buffer *const *inputs = (PJRT_Buffer *[]){x, y};
  PJRT_ExecuteOptions options = {PJRT_ExecuteOptions_STRUCT_SIZE, .non_donatable_input_indices = &first,
                                 .num_non_donatable_input_indices = !donate};
  ARGS(run, LoadedExecutable_Execute, .executable = loaded, .options = &options, .argument_lists = &inputs,
       .num_devices = 1, .num_args = 2, .output_lists = &sum);
  return api->PJRT_LoadedExecutable_Execute(&run);
}

static uintptr_t address(PJRT_Buffer *buffer) {
  CALL(asked, Buffer_UnsafePointer, .buffer = buffer);
  return asked.buffer_pointer;
}

static void expect_sum(PJRT_Buffer *sum) {
  float values[4];
  CALL(copied, Buffer_ToHostBuffer, .src = sum, .dst = values, .dst_size = sizeof values);
  assert(!memcmp(values, (float[]){2, 5, 5, 8}, sizeof values));
  CALL(destroyed, Buffer_Destroy, .buffer = sum);
}

static PJRT_LoadedExecutable *reloaded(PJRT_LoadedExecutable *loaded) {
  CALL(inner, LoadedExecutable_GetExecutable, .loaded_executable = loaded);
  CALL(saved, Executable_Serialize, .executable = inner.executable);
  ARGS(load, Executable_DeserializeAndLoad, .client = client, .serialized_executable = saved.serialized_bytes,
       .serialized_executable_size = saved.serialized_bytes_size - 1);
  expect(api->PJRT_Executable_DeserializeAndLoad(&load), PJRT_Error_Code_INVALID_ARGUMENT, "truncated");
  load.serialized_executable_size++;
  assert(!api->PJRT_Executable_DeserializeAndLoad(&load));
  saved.serialized_executable_deleter(saved.serialized_executable);
  return load.loaded_executable;
}
