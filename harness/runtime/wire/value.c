#include "runtime/wire/value.h"

const char *mrt_dialect_name(mrt_dialect dialect) {
  return dialect == MRT_DIALECT_LEGACY ? "legacy" : "current";
}

sd_status mrt_wire_tensor_size(const mrt_wire_tensor *tensor, mrt_dialect dialect, uint64_t *size,
                               sd_error *err) {
  uint64_t bits = (uint64_t)tensor->dtype.bits * tensor->dtype.lanes;
  // The legacy dialect gives each element whole bytes; the current one packs them.
  if (dialect == MRT_DIALECT_LEGACY) bits = (bits + 7) / 8 * 8;
  for (int i = 0; i < tensor->ndim; i++) {
    if (tensor->shape[i] < 0) return sd_fail(err, SD_INVALID, "a tensor has a negative dimension");
    if (__builtin_mul_overflow(bits, (uint64_t)tensor->shape[i], &bits))
      return sd_fail(err, SD_LIMIT, "a tensor's size is over the limit of 64 bits");
  }
  *size = bits / 8 + (bits % 8 != 0);
  return SD_OK;
}
