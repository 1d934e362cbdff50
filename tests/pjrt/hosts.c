/* The sequences of calls that ZML, PyTorch/XLA and EXLA make, on a plugin that is linked by its SONAME. */

#include <stdlib.h>

#include "calls.h"

const PJRT_Api *GetPjrtApi(void);

static PJRT_Memory *memory;
static const int64_t DIMS[] = {2, 2};
static const float ROWS[] = {1, 2, 3, 4};

static PJRT_Event *ready_event(PJRT_Buffer *buffer) {
  CALL(asked, Buffer_ReadyEvent, .buffer = buffer);
  return asked.event;
}

static int is_ready(PJRT_Event *event) {
  CALL(asked, Event_IsReady, .event = event);
  return asked.is_ready;
}

static PJRT_Error *await(PJRT_Event *event) {
  ARGS(awaited, Event_Await, .event = event);
  PJRT_Error *error = api->PJRT_Event_Await(&awaited);
  CALL(destroyed, Event_Destroy, .event = event);
  return error;
}

static void count_success(PJRT_Error *error, void *count) { *(int *)count += !error; }
static void count_release(void *data, void *count) { *(int *)count += data != NULL; }

static PJRT_AsyncHostToDeviceTransferManager *start_transfer(PJRT_Buffer **buffer) {
  PJRT_ShapeSpec shape = {PJRT_ShapeSpec_STRUCT_SIZE, NULL, DIMS, 2, PJRT_Buffer_Type_F32};
  CALL(made, Client_CreateBuffersForAsyncHostToDevice, .client = client, .shape_specs = &shape, .num_shape_specs = 1,
       .memory = memory);
  CALL(counted, AsyncHostToDeviceTransferManager_BufferCount, .transfer_manager = made.transfer_manager);
  CALL(sized, AsyncHostToDeviceTransferManager_BufferSize, .transfer_manager = made.transfer_manager);
  CALL(taken, AsyncHostToDeviceTransferManager_RetrieveBuffer, .transfer_manager = made.transfer_manager);
  assert(counted.buffer_count == 1 && sized.buffer_size == sizeof ROWS);
  *buffer = taken.buffer_out;
  return made.transfer_manager;
}

static PJRT_Error *send_row(PJRT_AsyncHostToDeviceTransferManager *transfer, int row, int is_last) {
  ARGS(sent, AsyncHostToDeviceTransferManager_TransferData, .transfer_manager = transfer, .data = ROWS + 2 * row,
       .offset = 8 * row, .transfer_size = 8, .is_last_transfer = is_last);
  PJRT_Error *error = api->PJRT_AsyncHostToDeviceTransferManager_TransferData(&sent);
  return error ? error : await(sent.done_with_h2d_transfer);
}

static void end_transfer(PJRT_AsyncHostToDeviceTransferManager *transfer) {
  CALL(destroyed, AsyncHostToDeviceTransferManager_Destroy, .transfer_manager = transfer);
}

/* ZML takes each weight's buffer first, and then streams the file into it from mapped memory. */
static void load_weights_as_zml(PJRT_LoadedExecutable *loaded) {
  CALL(mapped, Client_DmaMap, .client = client, .data = (void *)ROWS, .size = sizeof ROWS);
  PJRT_Buffer *x, *sum;
  PJRT_AsyncHostToDeviceTransferManager *transfer = start_transfer(&x);
  int successes = 0;
  PJRT_Event *arrived = ready_event(x);
  CALL(watched, Event_OnReady, .event = arrived, .callback = count_success, .user_arg = &successes);
  assert(!send_row(transfer, 1, 0));
  expect(send_row(transfer, 2, 0), PJRT_Error_Code_INVALID_ARGUMENT, "cannot copy 8 bytes at 16");

  /* Work on an unfinished buffer waits, and its caller does not. */
  float values[4] = {0};
  assert(!execute(loaded, x, x, 0, &sum));
  CALL(read, Buffer_ToHostBuffer, .src = sum, .dst = values, .dst_size = sizeof values);
  assert(!is_ready(arrived) && !is_ready(read.event) && successes == 0);
  assert(!send_row(transfer, 0, 1) && !await(read.event) && !await(arrived) && successes == 1);
  assert(!memcmp(values, (float[]){2, 5, 5, 8}, sizeof values));
  expect(send_row(transfer, 0, 1), PJRT_Error_Code_FAILED_PRECONDITION, "has had its last piece");
  end_transfer(transfer);
  CALL(unmapped, Client_DmaUnmap, .client = client, .data = (void *)ROWS);
}

static void *send_both_rows(void *transfer) {
  assert(!send_row(transfer, 0, 0) && !send_row(transfer, 1, 1));
  return NULL;
}

static void wait_for_a_long_chain(PJRT_LoadedExecutable *loaded) {
  PJRT_Buffer *x, *y = matrix(2);
  PJRT_AsyncHostToDeviceTransferManager *transfer = start_transfer(&x);
  for (int i = 0; i < 20000; i++) assert(!execute(loaded, x, y, 1, &x));
  pthread_t sender;
  assert(!pthread_create(&sender, NULL, send_both_rows, transfer));
  float first;
  CALL(read, Buffer_CopyRawToHost, .buffer = x, .dst = &first, .transfer_size = sizeof first);
  assert(!await(read.event) && first == 20001);
  pthread_join(sender, NULL);
  end_transfer(transfer);
}

static void fail_transfers(PJRT_LoadedExecutable *loaded) {
  PJRT_Buffer *x, *sum;
  PJRT_AsyncHostToDeviceTransferManager *transfer = start_transfer(&x);
  assert(!execute(loaded, x, x, 0, &sum));
  CALL(failed, AsyncHostToDeviceTransferManager_SetBufferError, .transfer_manager = transfer,
       .error_code = PJRT_Error_Code_DATA_LOSS, .error_message = "short file", .error_message_size = 10);
  expect(await(ready_event(sum)), PJRT_Error_Code_DATA_LOSS, "short file");
  end_transfer(transfer);
  end_transfer(start_transfer(&x));
  expect(await(ready_event(x)), PJRT_Error_Code_FAILED_PRECONDITION, "before its last piece");
}

/* EXLA's Nx.from_pointer, and PyTorch/XLA's from_dlpack. */
static void view_memory(PJRT_LoadedExecutable *loaded) {
  float own[] = {0, 0, 0, 0};
  int releases = 0;
  CALL(view, Client_CreateViewOfDeviceBuffer, .client = client, .device_buffer_ptr = own, .dims = DIMS, .num_dims = 2,
       .element_type = PJRT_Buffer_Type_F32, .on_delete_callback = count_release, .on_delete_callback_arg = &releases,
       .memory = memory);
  memcpy(own, ROWS, sizeof own);
  CALL(copy, Buffer_CopyToMemory, .buffer = view.buffer, .dst_memory = memory);
  assert(address(view.buffer) == (uintptr_t)own && releases == 0);
  /* Donation consumes the view, but does not write to the host's memory. */
  PJRT_Buffer *sum;
  assert(!execute(loaded, view.buffer, copy.dst_buffer, 1, &sum) && releases == 1 && !memcmp(own, ROWS, sizeof own));
  expect_sum(sum);
  view.device_buffer_ptr = (char *)own + 1;
  expect(api->PJRT_Client_CreateViewOfDeviceBuffer(&view), PJRT_Error_Code_INVALID_ARGUMENT, "aligned to 4 bytes");
}

static PJRT_Executable *executable_of(PJRT_LoadedExecutable *loaded) {
  CALL(inner, LoadedExecutable_GetExecutable, .loaded_executable = loaded);
  return inner.executable;
}

static char *optimized_program(PJRT_LoadedExecutable *loaded) {
  PJRT_Program program = {PJRT_Program_STRUCT_SIZE};
  CALL(asked, Executable_OptimizedProgram, .executable = executable_of(loaded), .program = &program);
  program.code = calloc(program.code_size--, 2);
  expect(api->PJRT_Executable_OptimizedProgram(&asked), PJRT_Error_Code_INVALID_ARGUMENT, "there is room for");
  program.code_size++;
  assert(!api->PJRT_Executable_OptimizedProgram(&asked) && !strncmp(program.format, "mlir", program.format_size));
  return program.code;
}

static float cost(PJRT_LoadedExecutable *loaded, const char *name) {
  CALL(costs, Executable_GetCostAnalysis, .executable = executable_of(loaded));
  for (const PJRT_NamedValue *one = costs.properties; one < costs.properties + costs.num_properties; one++)
    if (!strncmp(one->name, name, one->name_size) && one->type == PJRT_NamedValue_kFloat) return one->float_value;
  return -1;
}

/* PyTorch/XLA asks for the program after compiling, and after loading from its cache. */
static void describe_as_pytorch(PJRT_LoadedExecutable *loaded, PJRT_Device *device) {
  PJRT_LoadedExecutable *again, *cached = reloaded(loaded);
  PJRT_Buffer *sum;
  assert(!compile(optimized_program(loaded), &again) && !execute(again, matrix(2), matrix(2), 0, &sum));
  expect_sum(sum);
  assert(strstr(optimized_program(cached), "@main(%arg0: tensor<2x2xf32>, %arg1: tensor<2x2xf32>) -> tensor<2x2xf32>"));
  assert(cost(loaded, "flops") == 4 && cost(cached, "flops") == 4 && cost(cached, "bytes accessed") == 48);
  CALL(before, Device_MemoryStats, .device = device);
  matrix(2);
  CALL(after, Device_MemoryStats, .device = device);
  assert(after.bytes_in_use == before.bytes_in_use + 16 && after.peak_bytes_in_use >= after.bytes_in_use);
}

static void pass_tokens(void) {
  PJRT_LoadedExecutable *loaded;
  assert(!compile("func.func @main(%t: !stablehlo.token, %x: tensor<2x2xf32>) -> (!stablehlo.token, tensor<2x2xf32>) {\n"
                  "  %y = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>\n"
                  "  %s = stablehlo.add %x, %y : tensor<2x2xf32>\n"
                  "  return %t, %s : !stablehlo.token, tensor<2x2xf32>\n}", &loaded));
  CALL(token, Client_BufferFromHostBuffer, .client = client, .type = PJRT_Buffer_Type_TOKEN);
  PJRT_Buffer *outputs[2];
  assert(!execute(reloaded(loaded), token.buffer, matrix(2), 0, outputs));
  CALL(typed, Buffer_ElementType, .buffer = outputs[0]);
  assert(typed.type == PJRT_Buffer_Type_TOKEN);
  expect_sum(outputs[1]);
}

/* This needs the `hloc` beside the plugin, for Enzyme to run in. */
static void differentiate(void) {
  PJRT_LoadedExecutable *loaded;
  PJRT_Buffer *sum;
  assert(!compile("!T = tensor<2x2xf32>\n"
                  "func.func private @f(%x: !T) -> !T {\n"
                  "  %t = stablehlo.transpose %x, dims = [1, 0] : (!T) -> !T\n"
                  "  %s = stablehlo.add %x, %t : !T\n  return %s : !T\n}\n"
                  "func.func @main(%x: !T, %seed: !T) -> !T {\n"
                  "  %d = enzyme.autodiff @f(%x, %seed) {activity = [#enzyme<activity enzyme_active>],\n"
                  "    ret_activity = [#enzyme<activity enzyme_activenoneed>]} : (!T, !T) -> !T\n"
                  "  return %d : !T\n}", &loaded));
  assert(!execute(loaded, matrix(2), matrix(2), 0, &sum));
  expect_sum(sum);
}

int main(void) {
  api = GetPjrtApi();
  CALL(created, Client_Create, );
  client = created.client;
  CALL(devices, Client_AddressableDevices, .client = client);
  CALL(usual, Device_DefaultMemory, .device = devices.addressable_devices[0]);
  memory = usual.memory;
  PJRT_LoadedExecutable *loaded;
  assert(!compile(SUM, &loaded));
  load_weights_as_zml(loaded);
  wait_for_a_long_chain(loaded);
  fail_transfers(loaded);
  view_memory(loaded);
  describe_as_pytorch(loaded, devices.addressable_devices[0]);
  pass_tokens();
  differentiate();
  puts("done");
  return 0;
}
