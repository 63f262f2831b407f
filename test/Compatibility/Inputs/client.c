// A program that was written for ABI version 1 and format-1.opk, and that calls
// every function of the runtime. It may not change.

#include <opk/runtime.h>
#include <stdlib.h>
#include <string.h>

// The test supplies a device, and reports what is not as expected.
const struct opk_driver *testDriver(void);
void *testUpload(const void *bytes, size_t size);
void testDownload(void *bytes, const void *device, size_t size);
void testExpect(int holds, const char *condition, int line);

#define EXPECT(condition) testExpect(condition, #condition, __LINE__)

static const DLDataType f32 = {kDLFloat, 32, 1}, i32 = {kDLInt, 32, 1},
                        i64 = {kDLInt, 64, 1}, i1 = {OPK_DL_BOOL, 8, 1};

static DLTensor upload(DLDataType type, int rank, int64_t *shape,
                       const void *bytes, size_t size) {
  DLTensor tensor = {NULL, {kDLCUDA, 0}, rank, type, shape, NULL, 0};
  tensor.data = testUpload(bytes, size);
  return tensor;
}

static int holds(const void *device, const void *expected, size_t size) {
  char actual[64];
  testDownload(actual, device, size);
  return memcmp(actual, expected, size) == 0;
}

static const opk_function *find(const opk_module *module, const char *name) {
  const opk_function *function = NULL;
  EXPECT(opk_module_find(module, name, &function) == OPK_OK);
  return function;
}

static opk_call makeCall(const opk_function *function,
                         const opk_argument *arguments, size_t count,
                         const DLTensor *result) {
  static const char zeros[OPK_ERROR_BUFFER_SIZE];
  opk_call call = {.struct_size = sizeof call,
                   .arguments = arguments,
                   .argument_count = count,
                   .results = result,
                   .result_count = 1};
  EXPECT(opk_workspace_size(function, arguments, count, &call.workspace_size) ==
         OPK_OK);
  call.workspace = testUpload(NULL, call.workspace_size);
  call.error_buffer = testUpload(zeros, sizeof zeros);
  return call;
}

static opk_status readError(const opk_module *module, const opk_call *call,
                            opk_data_error *error) {
  char copy[OPK_ERROR_BUFFER_SIZE];
  testDownload(copy, call->error_buffer, sizeof copy);
  return opk_read_data_error(module, copy, error);
}

static void describe(const opk_module *module) {
  const opk_function *scale = opk_module_function(module, 0);
  opk_function_info info = {.struct_size = sizeof info};
  EXPECT(opk_describe_function(scale, &info) == OPK_OK);
  EXPECT(strcmp(info.name, "scale") == 0);
  EXPECT(info.argument_count == 2 && info.result_count == 1);
  EXPECT(opk_module_function(module, 6) == NULL);

  opk_value_info value = {.struct_size = sizeof value};
  EXPECT(opk_describe_argument(scale, 1, &value) == OPK_OK);
  EXPECT(value.kind == OPK_F64);
  EXPECT(opk_describe_result(scale, 0, &value) == OPK_OK);
  EXPECT(value.kind == OPK_TENSOR && value.dtype.code == kDLFloat);
  EXPECT(value.rank == 1 && value.shape[0] == -1 && value.may_alias == 0);
  EXPECT(opk_describe_argument(find(module, "row_sums"), 0, &value) == OPK_OK);
  EXPECT(value.strided && !value.shape_only);
  EXPECT(opk_describe_result(scale, 1, &value) == OPK_NOT_FOUND);
}

static void scaleInPlace(const opk_module *module) {
  const opk_function *function = find(module, "scale");
  float values[] = {1, 2, 3, 4, 5}, expected[] = {2, -4, -6, -8, -5};
  int64_t length = 4, answer = 0;
  DLTensor x = upload(f32, 1, &length, values, sizeof values);
  opk_argument in[] = {{OPK_TENSOR, {&x}}, {OPK_F64, {.f64 = 2}}};
  EXPECT(opk_result_shape(function, in, 2, 0, &answer, 1) == OPK_OK);
  EXPECT(answer == 4);
  opk_call call = makeCall(function, in, 2, &x);
  EXPECT(opk_launch(function, &call) == OPK_OK);
  x.byte_offset = sizeof(float);
  in[1].value.f64 = -1;
  EXPECT(opk_launch(function, &call) == OPK_OK);
  EXPECT(holds(x.data, expected, sizeof expected));
}

static void divideByZero(const opk_module *module) {
  const opk_function *function = find(module, "divide");
  int32_t dividends[] = {8, 9, 10}, divisors[] = {2, 3, 0}, expected[] = {4, 3};
  int64_t three = 3, length = 3;
  DLTensor x = upload(i32, 1, &three, dividends, sizeof dividends);
  DLTensor y = upload(i32, 1, &length, divisors, sizeof divisors);
  DLTensor z = upload(i32, 1, &three, NULL, sizeof dividends);
  opk_argument in[] = {{OPK_TENSOR, {&x}}, {OPK_TENSOR, {&y}}};
  opk_call call = makeCall(function, in, 2, &z);
  EXPECT(opk_launch(function, &call) == OPK_OK);
  EXPECT(holds(z.data, expected, sizeof expected));

  opk_data_error error = {.struct_size = sizeof error, .op = ""};
  EXPECT(readError(module, &call, &error) == OPK_DATA_ERROR);
  EXPECT(strcmp(error.op, "opk.div") == 0 && error.index == 2);
  length = 2;
  EXPECT(opk_launch(function, &call) == OPK_INVALID_ARGUMENT);
  EXPECT(strstr(opk_last_message(), "extents 3 and 2") != NULL);
}

static void sumView(const opk_module *module) {
  const opk_function *function = find(module, "row_sums");
  float values[] = {1, 2, 3, 100, 4, 5, 6}, expected[] = {15, 6};
  int64_t shape[] = {2, 3}, strides[] = {-4, 1};
  DLTensor x = upload(f32, 2, shape, values, sizeof values);
  DLTensor y = upload(f32, 1, shape, NULL, sizeof expected);
  x.strides = strides;
  x.byte_offset = 4 * sizeof(float);
  opk_argument in = {OPK_TENSOR, {&x}};
  opk_call call = makeCall(function, &in, 1, &y);
  EXPECT(opk_launch(function, &call) == OPK_OK);
  EXPECT(holds(y.data, expected, sizeof expected));
}

static void useWorkspace(const opk_module *module) {
  const opk_function *function = find(module, "largest");
  int64_t length = 1 << 20;
  int32_t expected = 77, *values = calloc(length, sizeof *values);
  values[765432] = expected;
  DLTensor x = upload(i32, 1, &length, values, length * sizeof *values);
  DLTensor y = upload(i32, 0, NULL, NULL, sizeof expected);
  free(values);
  opk_argument in = {OPK_TENSOR, {&x}};
  opk_call call = makeCall(function, &in, 1, &y);
  EXPECT(opk_launch(function, &call) == OPK_OK);
  EXPECT(holds(y.data, &expected, sizeof expected));
}

static void takeBranch(const opk_module *module, char high, int32_t expected) {
  const opk_function *function = find(module, "extreme");
  int32_t values[] = {5, -7, 9};
  int64_t length = 3;
  DLTensor flag = upload(i1, 0, NULL, &high, 1);
  DLTensor x = upload(i32, 1, &length, values, sizeof values);
  DLTensor y = upload(i32, 0, NULL, NULL, sizeof expected);
  opk_argument in[] = {{OPK_TENSOR, {&flag}}, {OPK_TENSOR, {&x}}};
  opk_call call = makeCall(function, in, 2, &y);
  EXPECT(opk_launch(function, &call) == OPK_OK);
  EXPECT(holds(y.data, &expected, sizeof expected));
}

static void prepareLoop(const opk_module *module) {
  const opk_function *function = find(module, "double_past");
  int64_t start = 3, limit = 100, expected = 192;
  DLTensor x = upload(i64, 0, NULL, &start, sizeof start);
  DLTensor bound = upload(i64, 0, NULL, &limit, sizeof limit);
  DLTensor y = upload(i64, 0, NULL, NULL, sizeof expected);
  opk_argument in[] = {{OPK_TENSOR, {&x}}, {OPK_TENSOR, {&bound}}};
  opk_call call = makeCall(function, in, 2, &y);
  opk_prepared *prepared = NULL;
  EXPECT(opk_prepare(function, &call, &prepared) == OPK_OK);
  EXPECT(opk_launch_prepared(prepared, NULL) == OPK_OK);
  EXPECT(holds(y.data, &expected, sizeof expected));
  EXPECT(readError(module, &call, NULL) == OPK_OK);
  opk_prepared_free(prepared);

  call.max_turns = 2;
  EXPECT(opk_launch(function, &call) == OPK_OK);
  EXPECT(readError(module, &call, NULL) == OPK_DATA_ERROR);
}

// The build defines CLIENT, so that one test can hold two builds of this file.
void CLIENT(const char *path) {
  opk_load_options options = {sizeof options, testDriver()};
  opk_module *module = NULL;
  EXPECT(opk_abi_version() >= 1);
  EXPECT(opk_module_load_memory("text", 4, &options, &module) ==
         OPK_INVALID_MODULE);
  EXPECT(opk_module_load_file(path, &options, &module) == OPK_OK);
  if (!module)
    return;
  describe(module);
  scaleInPlace(module);
  divideByZero(module);
  sumView(module);
  useWorkspace(module);
  takeBranch(module, 1, 9);
  takeBranch(module, 0, -7);
  prepareLoop(module);
  opk_module_free(module);
}
