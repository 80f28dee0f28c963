#include "runtime/kernel/abi.h"

int __tvm_ffi_main(void *self, const mrt_abi_value *args, int32_t count, mrt_abi_value *result) {
  if (count != 1 || args[0].tag != MRT_ABI_TENSOR) {
    TVMFFIErrorSetRaisedFromCStr("TypeError", "expected one tensor");
    return -1;
  }
  float *values = args[0].tensor->data;
  for (int64_t i = 0; i < args[0].tensor->shape[0]; i++) values[i] = values[i] / 2 + 1;
  return 0;
}
