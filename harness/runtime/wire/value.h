// value.h: the values that RPC packets carry, the same for both dialects. Handles are the peer's
// numbers, and strings and bytes are borrowed and have no terminator.
#pragma once

#include <dlpack/dlpack.h>

#include "base/bytes.h"

typedef enum mrt_dialect {
  MRT_DIALECT_CURRENT, // TVM 0.21 and later
  MRT_DIALECT_LEGACY,  // TVM 0.8 to 0.20
} mrt_dialect;

enum { MRT_WIRE_DIMENSIONS_MAX = 16, MRT_WIRE_VALUES_MAX = 256 };

typedef struct mrt_wire_tensor {
  uint64_t data;
  DLDevice device;
  DLDataType dtype;
  int ndim;
  uint64_t byte_offset;
  int64_t shape[MRT_WIRE_DIMENSIONS_MAX];
} mrt_wire_tensor;

typedef enum mrt_wire_kind {
  MRT_WIRE_NULL,
  MRT_WIRE_INT,
  MRT_WIRE_BOOL,
  MRT_WIRE_FLOAT,
  MRT_WIRE_HANDLE,
  MRT_WIRE_DTYPE,
  MRT_WIRE_DEVICE,
  MRT_WIRE_TENSOR,
  MRT_WIRE_STRING,
  MRT_WIRE_BYTES,
  MRT_WIRE_MODULE,
  MRT_WIRE_FUNCTION,
  MRT_WIRE_OBJECT,
} mrt_wire_kind;

typedef struct mrt_wire_value {
  mrt_wire_kind kind;
  // The tag that it came with if that is not its kind's usual one, as for boxed bytes; else 0.
  int32_t alias;
  union {
    int64_t integer; // also a bool
    double real;
    uint64_t handle; // also a module, function or object
    DLDataType dtype;
    DLDevice device;
    sd_bytes bytes; // also a string
    mrt_wire_tensor tensor;
  };
} mrt_wire_value;

// Initialisers, for arrays of arguments.
#define MRT_WIRE_INT_OF(value)                                                                     \
  { MRT_WIRE_INT, .integer = (value) }
#define MRT_WIRE_HANDLE_OF(value)                                                                  \
  { MRT_WIRE_HANDLE, .handle = (value) }
#define MRT_WIRE_DEVICE_OF(value)                                                                  \
  { MRT_WIRE_DEVICE, .device = (value) }
#define MRT_WIRE_STRING_OF(text)                                                                   \
  { MRT_WIRE_STRING, .bytes = sd_bytes_of(text) }

// "current" or "legacy".
const char *mrt_dialect_name(mrt_dialect dialect);

// The bytes that a dense tensor takes. Refuses a negative dimension and an overflow.
SD_MUST_USE sd_status mrt_wire_tensor_size(const mrt_wire_tensor *tensor, mrt_dialect dialect,
                                           uint64_t *size, sd_error *err);
