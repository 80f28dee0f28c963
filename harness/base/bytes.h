// bytes.h: borrowed byte ranges, and a buffer that grows.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

typedef struct sd_bytes {
  const uint8_t *data;
  size_t size;
} sd_bytes;

static inline sd_bytes sd_bytes_of(const char *text) {
  return (sd_bytes){(const uint8_t *)text, strlen(text)};
}

// Zero is an empty buffer. After a failed allocation `failed` stays set and appends do nothing, so
// a writer checks once, at the end. A NUL always follows the contents.
typedef struct sd_buffer {
  uint8_t *data;
  size_t size;
  size_t capacity;
  bool failed;
} sd_buffer;

void sd_buffer_free(sd_buffer *buffer);
#define SD_AUTO_BUFFER SD_CLEANUP(sd_buffer_free) sd_buffer

// Room for `size` more bytes, or NULL. sd_buffer_commit then adds those that were filled.
uint8_t *sd_buffer_reserve(sd_buffer *buffer, size_t size);
void sd_buffer_commit(sd_buffer *buffer, size_t size);
void sd_buffer_append(sd_buffer *buffer, const void *data, size_t size);
void sd_buffer_printf(sd_buffer *buffer, const char *format, ...) SD_PRINTF(2, 3);
// Drops the first `size` bytes and moves the rest down.
void sd_buffer_consume(sd_buffer *buffer, size_t size);
// Empties it and forgets a failure, but keeps the memory.
void sd_buffer_clear(sd_buffer *buffer);
SD_MUST_USE sd_status sd_buffer_check(const sd_buffer *buffer, sd_error *err);

static inline sd_bytes sd_buffer_bytes(const sd_buffer *buffer) {
  return (sd_bytes){buffer->data, buffer->size};
}
static inline const char *sd_buffer_text(const sd_buffer *buffer) {
  return buffer->data ? (const char *)buffer->data : "";
}

static inline uint32_t sd_load_le32(const void *from) {
  uint32_t value;
  memcpy(&value, from, sizeof value);
  return le32toh(value);
}
static inline uint64_t sd_load_le64(const void *from) {
  uint64_t value;
  memcpy(&value, from, sizeof value);
  return le64toh(value);
}
static inline void sd_store_le32(void *to, uint32_t value) {
  value = htole32(value);
  memcpy(to, &value, sizeof value);
}
static inline void sd_store_le64(void *to, uint64_t value) {
  value = htole64(value);
  memcpy(to, &value, sizeof value);
}

// FNV-1a, continued from `hash`. Stored fingerprints depend on it, so it never changes.
#define SD_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t sd_hash(uint64_t hash, sd_bytes bytes);

// SplitMix64: the next number of the sequence that the first *state seeds.
uint64_t sd_random_next(uint64_t *state);
