// containers.h: blobs, strings and arrays. Constructors give the caller one reference, or NULL when
// memory runs out.
#pragma once

#include "runtime/object/value.h"

// Bytes that do not change once they are shared. A NUL follows the last.
typedef struct mrt_blob {
  mrt_object object;
  size_t size;
  _Alignas(double) char data[];
} mrt_blob;
extern const mrt_type mrt_blob_type;

// A blob that holds text. Test for a string first, since every string is a blob.
typedef mrt_blob mrt_string;
extern const mrt_type mrt_string_type;

// Copies `size` bytes from `data`; with NULL they are zero, for the caller to fill.
mrt_blob *mrt_blob_new(const void *data, size_t size);
mrt_string *mrt_string_new(const char *text, size_t size);

// A growing list of owned values. Change it from one thread at a time, through the calls below.
typedef struct mrt_array {
  mrt_object object;
  mrt_value *items;
  size_t count;
  size_t capacity;
} mrt_array;
extern const mrt_type mrt_array_type;

mrt_array *mrt_array_new(void);

// Both borrow `value` and store a copy (see mrt_value_copy).
SD_MUST_USE sd_status mrt_array_push(mrt_array *array, mrt_value value, sd_error *err);
SD_MUST_USE sd_status mrt_array_set(mrt_array *array, size_t index, mrt_value value, sd_error *err);

// Makes an array of copies of `values`. On success the caller owns one reference in *out.
SD_MUST_USE sd_status mrt_array_from(const mrt_value *values, size_t count, mrt_array **out,
                                     sd_error *err);
