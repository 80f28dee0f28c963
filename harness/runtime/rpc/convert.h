// convert.h: between the runtime's values and the codec's, for the kinds that need no handle.
#pragma once

#include "runtime/object/tensor.h"
#include "runtime/wire/value.h"

// `out` borrows from `value`. False for an object that is neither a string nor a blob.
bool mrt_plain_to_wire(mrt_value value, mrt_dialect dialect, mrt_wire_value *out);
// The caller owns *out, except that bytes stay borrowed. A handle becomes an opaque pointer.
SD_MUST_USE sd_status mrt_plain_from_wire(const mrt_wire_value *value, mrt_value *out,
                                          sd_error *err);

// A dense tensor of `layout` at the start of the memory that `data` names.
SD_MUST_USE sd_status mrt_describe_tensor(uint64_t data, DLDevice device, mrt_layout layout,
                                          mrt_wire_tensor *out, sd_error *err);
// Borrows the shape.
static inline mrt_layout mrt_wire_layout(const mrt_wire_tensor *tensor) {
  return (mrt_layout){tensor->dtype, tensor->ndim, tensor->shape};
}
