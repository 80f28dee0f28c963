#include "runtime/object/value.h"

#include "runtime/object/containers.h"

#include <string.h>

void *mrt_value_object(mrt_value value, const mrt_type *type) {
  return value.kind == MRT_OBJECT ? mrt_cast(value.object, type) : NULL;
}

const char *mrt_value_text(mrt_value value) {
  if (value.kind == MRT_TEXT) return value.text;
  const mrt_string *string = MRT_VALUE_AS(mrt_string, value);
  return string ? string->data : NULL;
}

bool mrt_value_bytes(mrt_value value, sd_bytes *out) {
  const mrt_blob *blob = MRT_VALUE_AS(mrt_blob, value);
  if (blob) *out = (sd_bytes){(const uint8_t *)blob->data, blob->size};
  if (value.kind == MRT_BYTES) *out = value.bytes;
  return blob || value.kind == MRT_BYTES;
}

const char *mrt_kind_name(mrt_kind kind) {
  static const char *const names[] = {
      [MRT_NULL] = "null",     [MRT_INT] = "int",       [MRT_BOOL] = "bool",
      [MRT_FLOAT] = "float",   [MRT_HANDLE] = "handle", [MRT_DTYPE] = "dtype",
      [MRT_DEVICE] = "device", [MRT_TEXT] = "text",     [MRT_BYTES] = "bytes",
      [MRT_OBJECT] = "object"};
  return names[kind];
}

const char *mrt_value_type_name(mrt_value value) {
  return value.kind == MRT_OBJECT ? value.object->type->name : mrt_kind_name(value.kind);
}

sd_status mrt_value_copy(mrt_value value, mrt_value *out, sd_error *err) {
  if (value.kind != MRT_TEXT && value.kind != MRT_BYTES) {
    if (value.kind == MRT_OBJECT) mrt_retain(value.object);
    *out = value;
    return SD_OK;
  }
  mrt_blob *copy = value.kind == MRT_TEXT ? mrt_string_new(value.text, strlen(value.text))
                                          : mrt_blob_new(value.bytes.data, value.bytes.size);
  *out = mrt_object_value(copy);
  return copy ? SD_OK : sd_fail(err, SD_NO_MEMORY, "out of memory copying a value");
}

void mrt_value_clear(mrt_value *value) {
  mrt_value old = *value;
  *value = mrt_null_value();
  if (old.kind == MRT_OBJECT) mrt_release(old.object);
}
