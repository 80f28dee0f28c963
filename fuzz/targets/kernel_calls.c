// Links: mrt
// Sources: fuzz/targets/common/*.c
// What a CPU kernel can ask of the runtime. The library's one kernel jumps to the code that its
// first argument points to, so the kernels here are this file's functions.
#include <stdatomic.h>

#include "fuzz/targets/common/files.h"
#include "fuzz/targets/common/values.h"
#include "runtime/kernel/abi.h"
#include "runtime/kernel/builtins.h"
#include "runtime/object/containers.h"
#include "runtime/object/registry.h"
#include "runtime/object/tensor.h"
#include "runtime/threads/pool.h"

enum { WORKSPACES_MAX = 20, TASKS_MAX = 3 };

static sd_buffer library;

typedef struct world {
  mrt_module *module;
  mrt_function *jump;
} world;

static mrt_value address_of(void *pointer) { return (mrt_value){MRT_HANDLE, .handle = pointer}; }

// The kernel's `self` is its module.
static sd_status launch(const world *w, mrt_abi_kernel *kernel, mrt_value first, mrt_value second,
                        mrt_value *result, sd_error *err) {
  const mrt_value args[] = {address_of((void *)kernel), first, second};
  return mrt_call(w->jump, args, SD_COUNT(args), SD_NO_DEADLINE, result, err);
}

static int return_argument(void *self, const mrt_abi_value *args, int32_t count,
                           mrt_abi_value *result) {
  *result = args[0];
  return 0;
}

static void pass_value(void *state, sd_fuzz_input *input) {
  mrt_value sent = pick_value(input);
  SD_FUZZ_STEP("have a kernel return the %s that it is given", mrt_value_type_name(sent));
  MRT_AUTO_VALUE mrt_value got = {0};
  sd_error err;
  SD_FUZZ_REQUIRE_OK(launch(state, return_argument, sent, sent, &got, &err), &err);
  require_same_value(sent, got);
}

static int call_by_name(void *self, const mrt_abi_value *args, int32_t count,
                        mrt_abi_value *result) {
  void *function = NULL;
  mrt_abi_value passed = args[1];
  return TVMBackendGetFuncFromEnv(self, args[0].text, &function) ||
         TVMFFIFunctionCall(function, &passed, 1, result);
}

static void call_back(void *state, sd_fuzz_input *input) {
  mrt_value sent = pick_value(input);
  bool exists = sd_fuzz_below(input, 4) < 3;
  SD_FUZZ_STEP("have a kernel pass a %s to %s", mrt_value_type_name(sent),
               exists ? "a registered function" : "a function that is not there");
  bool is_scalar = sent.kind != MRT_TEXT && sent.kind != MRT_BYTES;
  sd_status expected = !exists ? SD_NOT_FOUND : is_scalar ? SD_OK : SD_INVALID;
  MRT_AUTO_VALUE mrt_value got = {0};
  sd_error err;
  mrt_value name = mrt_text_value(exists ? "echo" : "absent");
  REQUIRE_STATUS(launch(state, call_by_name, name, sent, &got, &err), expected, &err);
  if (expected == SD_OK) require_same_value(sent, got);
}

static int fill_tensor(void *self, const mrt_abi_value *args, int32_t count,
                       mrt_abi_value *result) {
  const mrt_abi_value named[] = {{MRT_ABI_TEXT, .text = "tvm.contrib.random.random_fill"},
                                 {MRT_ABI_TENSOR, .tensor = args[0].handle}};
  return call_by_name(self, named, 2, result);
}

static void lend_tensor(void *state, sd_fuzz_input *input) {
  int64_t shape[] = {2, 3}, strides[][2] = {{3, 1}, {1, 2}};
  size_t choice = sd_fuzz_below(input, 3);
  bool is_dense = choice != 1;
  SD_FUZZ_STEP("have a kernel lend a %s tensor", is_dense ? "dense" : "transposed");
  float elements[6] = {0};
  DLTensor lent = {elements, MRT_CPU, 2, MRT_FLOAT32, shape, choice < 2 ? strides[choice] : NULL};
  sd_error err;
  REQUIRE_STATUS(launch(state, fill_tensor, address_of(&lent), mrt_null_value(), NULL, &err),
                 is_dense ? SD_OK : SD_INVALID, &err);
  SD_FUZZ_REQUIRE((elements[5] > 0) == is_dense, "wrong-result", "a lent tensor was not filled");
}

static int raise_error(void *self, const mrt_abi_value *args, int32_t count,
                       mrt_abi_value *result) {
  if (args[0].integer)
    TVMFFIErrorSetRaisedFromCStrParts("ValueError", (const char *[]){"bad", NULL, " shape"}, 3);
  return 7;
}

static void fail(void *state, sd_fuzz_input *input) {
  bool raises = sd_fuzz_flag(input);
  SD_FUZZ_STEP("have a kernel fail, %s an error", raises ? "with" : "without");
  sd_error err;
  REQUIRE_STATUS(launch(state, raise_error, mrt_bool_value(raises), mrt_null_value(), NULL, &err),
                 SD_FAILED, &err);
  SD_FUZZ_REQUIRE(strstr(err.message, raises ? "ValueError: bad shape" : "returned 7"),
                  "wrong-result", "a kernel's failure reads \"%s\"", err.message);
}

static void use_workspaces(void *state, sd_fuzz_input *input) {
  size_t count = 1 + sd_fuzz_below(input, WORKSPACES_MAX), size = sd_fuzz_byte(input);
  SD_FUZZ_STEP("take %zu workspaces of %zu bytes", count, size);
  void *blocks[WORKSPACES_MAX];
  for (size_t i = 0; i < count; i++) {
    blocks[i] = TVMBackendAllocWorkspace(kDLCPU, 0, size, 0, 0);
    SD_FUZZ_REQUIRE(blocks[i] && (uintptr_t)blocks[i] % MRT_ALIGNMENT == 0, "wrong-result",
                    "a workspace is missing or not aligned");
    memset(blocks[i], 1, size);
  }
  for (size_t i = 0; i < count; i++) TVMBackendFreeWorkspace(kDLCPU, 0, blocks[i]);
}

static int meet(int index, mrt_abi_team *team, void *arrived) {
  ++*(atomic_int *)arrived;
  return TVMBackendParallelBarrier(index, team) || *(atomic_int *)arrived != team->tasks;
}

static int make_once(void **out) {
  static int made;
  *out = &made;
  return 0;
}

static void loop_in_parallel(void *state, sd_fuzz_input *input) {
  int tasks = (int)sd_fuzz_below(input, TASKS_MAX + 1);
  SD_FUZZ_STEP("launch %d tasks (0: the default) that meet at a barrier", tasks);
  atomic_int arrived = 0;
  SD_FUZZ_REQUIRE(TVMBackendParallelLaunch(meet, &arrived, tasks) == 0 &&
                      arrived == (tasks ? tasks : TASKS_MAX),
                  "wrong-result", "the tasks of a parallel loop did not meet");
  mrt_pool_reset(mrt_pool_shared(), 0);
  void *slot = NULL;
  SD_FUZZ_REQUIRE(TVMFFIHandleInitOnce(&slot, make_once) == 0 && slot, "wrong-result",
                  "a handle was not initialised");
}

static int count_call(void *self, const mrt_abi_value *args, int32_t count, mrt_abi_value *result) {
  ++*(int64_t *)args[0].handle;
  return 0;
}

static sd_status count_preparation(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  ((int64_t *)call->args[1].handle)[1]++;
  return SD_OK;
}

// Each release of TVM sends its own number of the settings.
static void time_kernel(void *state, sd_fuzz_input *input) {
  static const size_t sent_from[] = {0, 0, 0, 0, 0, 0, 0, 11, 10, 10, 12, 0};
  size_t release = 7 + sd_fuzz_below(input, 6);
  int64_t number = (int64_t)sd_fuzz_below(input, 4), repeat = (int64_t)sd_fuzz_below(input, 4);
  bool prepares = sd_fuzz_flag(input);
  SD_FUZZ_STEP("time %jd x %jd calls, with %zu settings", (intmax_t)repeat, (intmax_t)number,
               release);
  const int64_t numbers[] = {0, 0, kDLCPU, 0, number, repeat, 0, 1, 0, 1, 64, 0};
  mrt_value args[SD_COUNT(numbers)];
  size_t count = 0;
  for (size_t i = 0; i < SD_COUNT(numbers); i++)
    if (release >= sent_from[i]) args[count++] = mrt_int_value(numbers[i]);
  args[0] = mrt_object_value(((world *)state)->module);
  args[1] = mrt_text_value("main");
  args[count - 1] = mrt_text_value(prepares ? "prepare" : "");
  if (release == 9) args[count++] = mrt_int_value(0);
  bool is_valid = release != 7 && release != 9 && number && repeat;
  MRT_AUTO_VALUE mrt_value evaluator = {0};
  MRT_AUTO_VALUE mrt_value times = {0};
  sd_error err;
  REQUIRE_STATUS(mrt_registry_call("runtime.RPCTimeEvaluator", args, release, SD_NO_DEADLINE,
                                   &evaluator, &err),
                 is_valid ? SD_OK : SD_INVALID, &err);
  if (!is_valid) return;
  int64_t calls[2] = {0};
  const world timed = {.jump = MRT_VALUE_AS(mrt_function, evaluator)};
  SD_FUZZ_REQUIRE_OK(launch(&timed, count_call, address_of(calls), mrt_null_value(), &times, &err),
                     &err);
  SD_FUZZ_REQUIRE(calls[0] == 1 + number * repeat && calls[1] == prepares * repeat &&
                      MRT_VALUE_AS(mrt_blob, times)->size == (size_t)repeat * sizeof(double),
                  "wrong-result", "a timing made %jd calls and %jd preparations",
                  (intmax_t)calls[0], (intmax_t)calls[1]);
}

static void set_up(void) {
  compile_kernel("void *__tvm_ffi__library_ctx;\n"
                 "int __tvm_ffi_main(void *self, void **args, int count, void *result) {\n"
                 "  int (*code)(void *, void *, int, void *) = args[1];\n"
                 "  return code(__tvm_ffi__library_ctx, args + 2, count - 1, result);\n"
                 "}\n",
                 COMPILE_LIBRARY, &library);
  setenv("MRT_NUM_THREADS", (char[]){'0' + TASKS_MAX, 0}, 1);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_register_builtins(&err), &err);
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {
      pass_value, call_back, lend_tensor, fail, use_workspaces, loop_in_parallel, time_kernel};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 8};
  // New for each input, so that a reference too many to the old ones shows.
  register_code("echo", echo);
  register_code("prepare", count_preparation);
  world w = {0};
  sd_error err;
  SD_FUZZ_REQUIRE_OK(load_content(0, sd_buffer_bytes(&library), MRT_CPU, &w.module, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_module_function(w.module, "main", SD_NO_DEADLINE, &w.jump, &err), &err);
  sd_fuzz_run_program(&program, &w, input);
  mrt_release(w.module);
  mrt_release(w.jump);
}

SD_FUZZ_TARGET(.summary = "a kernel's arguments, errors, workspaces, tasks, imports and timing",
               .is_sequence = true, .input_bytes_max = 24, .set_up = set_up, .run = run);
