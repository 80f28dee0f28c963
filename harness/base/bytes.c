#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>

void sd_buffer_free(sd_buffer *buffer) {
  free(buffer->data);
  *buffer = (sd_buffer){0};
}

uint8_t *sd_buffer_reserve(sd_buffer *buffer, size_t size) {
  if (size > SIZE_MAX / 4 - buffer->size) buffer->failed = true;
  if (buffer->failed) return NULL;
  size_t needed = buffer->size + size + 1;
  if (needed > buffer->capacity) {
    size_t capacity = buffer->capacity < 32 ? 64 : 2 * buffer->capacity;
    if (capacity < needed) capacity = needed;
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data) {
      buffer->failed = true;
      return NULL;
    }
    data[buffer->size] = 0;
    buffer->data = data;
    buffer->capacity = capacity;
  }
  return buffer->data + buffer->size;
}

void sd_buffer_commit(sd_buffer *buffer, size_t size) {
  buffer->size += size;
  if (buffer->data) buffer->data[buffer->size] = 0;
}

void sd_buffer_append(sd_buffer *buffer, const void *data, size_t size) {
  uint8_t *room = size ? sd_buffer_reserve(buffer, size) : NULL;
  if (!room) return;
  memcpy(room, data, size);
  sd_buffer_commit(buffer, size);
}

void sd_buffer_printf(sd_buffer *buffer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int size = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  if (size < 0) buffer->failed = true;
  uint8_t *room = size < 0 ? NULL : sd_buffer_reserve(buffer, (size_t)size);
  if (!room) return;
  va_start(arguments, format);
  vsnprintf((char *)room, (size_t)size + 1, format, arguments);
  va_end(arguments);
  sd_buffer_commit(buffer, (size_t)size);
}

void sd_buffer_consume(sd_buffer *buffer, size_t size) {
  if (size > buffer->size) size = buffer->size;
  if (size == 0) return;
  buffer->size -= size;
  memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

void sd_buffer_clear(sd_buffer *buffer) {
  sd_buffer_consume(buffer, buffer->size);
  buffer->failed = false;
}

sd_status sd_buffer_check(const sd_buffer *buffer, sd_error *err) {
  if (!buffer->failed) return SD_OK;
  return sd_fail(err, SD_NO_MEMORY, "out of memory growing a buffer of %zu bytes", buffer->size);
}

uint64_t sd_hash(uint64_t hash, sd_bytes bytes) {
  for (size_t i = 0; i < bytes.size; i++) hash = (hash ^ bytes.data[i]) * UINT64_C(0x100000001b3);
  return hash;
}

uint64_t sd_random_next(uint64_t *state) {
  *state += UINT64_C(0x9e3779b97f4a7c15);
  uint64_t mixed = (*state ^ (*state >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
  mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
  return mixed ^ (mixed >> 31);
}
