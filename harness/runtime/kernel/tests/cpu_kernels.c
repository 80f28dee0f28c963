// Kernels for the tests, which reach the host both through slots and as undefined symbols.
#include "runtime/kernel/abi.h"

#include <stddef.h>

#ifndef VERSION
#define VERSION 1
#endif

#define KERNEL(name)                                                                               \
  mrt_abi_kernel __tvm_ffi_##name;                                                                 \
  int __tvm_ffi_##name(void *self, const mrt_abi_value *args, int32_t count, mrt_abi_value *result)

__typeof__(TVMBackendParallelLaunch) *__TVMBackendParallelLaunch;
__typeof__(TVMBackendAllocWorkspace) *__TVMBackendAllocWorkspace;
void *__tvm_ffi__library_ctx;

KERNEL(main) {
  *result = (mrt_abi_value){MRT_ABI_INT, .integer = VERSION};
  return 0;
}

// values = values * factor + offset
KERNEL(scale) {
  if (count != 3 || args[0].tag != MRT_ABI_TENSOR) {
    TVMFFIErrorSetRaisedFromCStrParts("TypeError", (const char *[]){"expected ", "a tensor"}, 2);
    return -1;
  }
  float *values = args[0].tensor->data;
  for (int64_t i = 0; i < args[0].tensor->shape[0]; i++)
    values[i] = values[i] * (float)args[1].real + (float)args[2].integer;
  return 0;
}

// Takes a time in proportion to its second argument.
KERNEL(churn) {
  volatile float *values = args[0].tensor->data;
  for (int64_t round = 0; round < args[1].integer; round++) values[0] = values[0] * 0.5F + 1;
  return 0;
}

KERNEL(echo) {
  *result = args[0];
  return 0;
}

KERNEL(raise) {
  if (count == 1) TVMFFIErrorSetRaisedFromCStr(args[0].text, "as asked");
  return 7;
}

typedef struct reversal {
  float *values, *scratch;
  int64_t length;
} reversal;

static int reverse_share(int index, mrt_abi_team *team, void *closure) {
  const reversal *job = closure;
  if (job->length < team->tasks && index == team->tasks - 1) {
    TVMFFIErrorSetRaisedFromCStr("ValueError", "too short to share");
    return -1;
  }
  for (int64_t i = index; i < job->length; i += team->tasks) job->scratch[i] = job->values[i];
  if (TVMBackendParallelBarrier(index, team) != 0) return -1;
  for (int64_t i = index; i < job->length; i += team->tasks)
    job->values[i] = job->scratch[job->length - 1 - i];
  return 0;
}

KERNEL(reverse) {
  reversal job = {.values = args[0].tensor->data, .length = args[0].tensor->shape[0]};
  job.scratch = __TVMBackendAllocWorkspace(kDLCPU, 0, (uint64_t)job.length * 4, kDLFloat, 32);
  if (!job.scratch || (uintptr_t)job.scratch % 64 != 0) return -1;
  int status = __TVMBackendParallelLaunch(reverse_share, &job, 3);
  return TVMBackendFreeWorkspace(kDLCPU, 0, job.scratch) | status;
}

static int find_helper(void **out) {
  return TVMFFIEnvModLookupFromImports(__tvm_ffi__library_ctx, "test.helper", out);
}

// Hands its arguments to a registered function, as TVM's code for a packed call does.
KERNEL(delegate) {
  static void *helper;
  if (TVMFFIHandleInitOnce(&helper, find_helper) != 0) return -1;
  return TVMFFIFunctionCall(helper, (mrt_abi_value *)args, count, result);
}
