#include "runtime/object/containers.h"

#include <stdlib.h>
#include <string.h>

const mrt_type mrt_blob_type = {.name = "blob"};
const mrt_type mrt_string_type = {.name = "string", .parent = &mrt_blob_type};

static mrt_blob *blob_of_type(const mrt_type *type, const void *data, size_t size) {
  if (size >= PTRDIFF_MAX - sizeof(mrt_blob)) return NULL;
  mrt_blob *blob = mrt_object_new(type, sizeof *blob + size + 1);
  if (!blob) return NULL;
  blob->size = size;
  if (data) memcpy(blob->data, data, size);
  return blob;
}

mrt_blob *mrt_blob_new(const void *data, size_t size) {
  return blob_of_type(&mrt_blob_type, data, size);
}

mrt_string *mrt_string_new(const char *text, size_t size) {
  return blob_of_type(&mrt_string_type, text, size);
}

static void array_destroy(mrt_object *object) {
  mrt_array *array = (mrt_array *)object;
  for (size_t i = 0; i < array->count; i++) mrt_value_clear(&array->items[i]);
  free(array->items);
}

const mrt_type mrt_array_type = {.name = "array", .destroy = array_destroy};

mrt_array *mrt_array_new(void) { return mrt_object_new(&mrt_array_type, sizeof(mrt_array)); }

sd_status mrt_array_push(mrt_array *array, mrt_value value, sd_error *err) {
  if (array->count == array->capacity) {
    size_t capacity = array->capacity ? 2 * array->capacity : 4;
    mrt_value *items = reallocarray(array->items, capacity, sizeof *items);
    if (!items) return sd_fail(err, SD_NO_MEMORY, "out of memory growing an array");
    array->items = items;
    array->capacity = capacity;
  }
  SD_TRY(mrt_value_copy(value, &array->items[array->count], err));
  array->count++;
  return SD_OK;
}

sd_status mrt_array_set(mrt_array *array, size_t index, mrt_value value, sd_error *err) {
  if (index >= array->count)
    return sd_fail(err, SD_INVALID, "index %zu is outside an array of %zu", index, array->count);
  mrt_value copy; // first, since `value` may be borrowed from the item that it replaces
  SD_TRY(mrt_value_copy(value, &copy, err));
  mrt_value_clear(&array->items[index]);
  array->items[index] = copy;
  return SD_OK;
}

sd_status mrt_array_from(const mrt_value *values, size_t count, mrt_array **out, sd_error *err) {
  *out = NULL;
  MRT_AUTO mrt_array *array = mrt_array_new();
  if (!array) return sd_fail(err, SD_NO_MEMORY, "out of memory making an array");
  for (size_t i = 0; i < count; i++) SD_TRY(mrt_array_push(array, values[i], err));
  *out = SD_MOVE(array);
  return SD_OK;
}
