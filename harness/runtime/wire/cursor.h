// cursor.h: reading and writing little-endian fields.
#pragma once

#include "base/bytes.h"

// Reading past the end gives zeros and sets `overrun`, so a decoder checks once, afterwards.
typedef struct wire_cursor {
  sd_bytes rest;
  bool overrun;
} wire_cursor;

static inline sd_bytes wire_take(wire_cursor *cursor, uint64_t size) {
  sd_bytes rest = cursor->rest;
  if (size > rest.size) {
    cursor->overrun = true;
    cursor->rest.size = 0;
    return (sd_bytes){rest.data, 0};
  }
  cursor->rest = (sd_bytes){rest.data + size, rest.size - size};
  return (sd_bytes){rest.data, size};
}

static inline uint32_t wire_take32(wire_cursor *cursor) {
  sd_bytes field = wire_take(cursor, 4);
  return field.size ? sd_load_le32(field.data) : 0;
}

static inline uint64_t wire_take64(wire_cursor *cursor) {
  sd_bytes field = wire_take(cursor, 8);
  return field.size ? sd_load_le64(field.data) : 0;
}

static inline sd_bytes wire_take_blob(wire_cursor *cursor) {
  return wire_take(cursor, wire_take64(cursor));
}

static inline void wire_put32(sd_buffer *out, uint32_t value) {
  value = htole32(value);
  sd_buffer_append(out, &value, sizeof value);
}

static inline void wire_put64(sd_buffer *out, uint64_t value) {
  value = htole64(value);
  sd_buffer_append(out, &value, sizeof value);
}

static inline void wire_put_blob(sd_buffer *out, sd_bytes bytes) {
  wire_put64(out, bytes.size);
  sd_buffer_append(out, bytes.data, bytes.size);
}
