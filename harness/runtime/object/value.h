// value.h: what a packed call passes and returns. Arguments are borrowed; a result is owned.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "runtime/object/object.h"

#include <dlpack/dlpack.h>
#include <stdint.h>

typedef enum mrt_kind {
  MRT_NULL,
  MRT_INT,
  MRT_BOOL,
  MRT_FLOAT,
  MRT_HANDLE,
  MRT_DTYPE,
  MRT_DEVICE,
  MRT_TEXT,  // borrowed, so never a result: return an mrt_string
  MRT_BYTES, // borrowed, so never a result: return an mrt_blob
  MRT_OBJECT,
} mrt_kind;

// All zero is null.
typedef struct mrt_value {
  mrt_kind kind;
  union {
    int64_t integer; // MRT_INT, and MRT_BOOL as 0 or 1
    double real;
    void *handle;
    DLDataType dtype;
    DLDevice device;
    const char *text;
    sd_bytes bytes;
    mrt_object *object; // never NULL
  };
} mrt_value;

static inline mrt_value mrt_null_value(void) { return (mrt_value){.kind = MRT_NULL}; }
static inline mrt_value mrt_int_value(int64_t integer) {
  return (mrt_value){.kind = MRT_INT, .integer = integer};
}
static inline mrt_value mrt_bool_value(bool truth) {
  return (mrt_value){.kind = MRT_BOOL, .integer = truth};
}
static inline mrt_value mrt_float_value(double real) {
  return (mrt_value){.kind = MRT_FLOAT, .real = real};
}
static inline mrt_value mrt_text_value(const char *text) {
  return (mrt_value){.kind = MRT_TEXT, .text = text};
}
static inline mrt_value mrt_bytes_value(sd_bytes bytes) {
  return (mrt_value){.kind = MRT_BYTES, .bytes = bytes};
}
// Adds no reference. NULL gives the null value.
static inline mrt_value mrt_object_value(void *object) {
  return (mrt_value){.kind = object ? MRT_OBJECT : MRT_NULL, .object = object};
}

// Returns the value's object if it is a `type`, else NULL. Adds no reference.
void *mrt_value_object(mrt_value value, const mrt_type *type);
#define MRT_VALUE_AS(name, value) ((name *)mrt_value_object(value, &name##_type))

// The text of an MRT_TEXT or of an mrt_string, else NULL. Borrowed from the value.
const char *mrt_value_text(mrt_value value);

// The content of an MRT_BYTES or of an mrt_blob, borrowed from the value. False for anything else.
bool mrt_value_bytes(mrt_value value, sd_bytes *out);

// "int", "float" and so on.
const char *mrt_kind_name(mrt_kind kind);

// The name of the value's kind, or of its object's type: for error messages.
const char *mrt_value_type_name(mrt_value value);

// Makes an owned value from a borrowed one: retains an object, copies text and bytes into one.
SD_MUST_USE sd_status mrt_value_copy(mrt_value value, mrt_value *out, sd_error *err);

// Releases an owned value and leaves null in its place.
void mrt_value_clear(mrt_value *value);

// MRT_AUTO_VALUE mrt_value result = {0}; clears the variable when its scope ends.
#define MRT_AUTO_VALUE SD_CLEANUP(mrt_value_clear)
