#include "probe/client/pattern.h"

#include "base/memory.h"

enum { SAMPLE_SIZE = 8, TEXT_SIZE_MIN = 16, TEXT_SIZE_MAX = 120 };

sd_buffer sd_pattern(uint64_t seed, size_t size) {
  sd_buffer pattern = {0};
  uint8_t *data = sd_must(sd_buffer_reserve(&pattern, size + sizeof(uint64_t)));
  for (size_t at = 0; at < size; at += sizeof(uint64_t))
    sd_store_le64(data + at, sd_random_next(&seed));
  sd_buffer_commit(&pattern, size);
  return pattern;
}

void sd_pattern_add_one(sd_buffer *pattern) {
  for (size_t at = 0; at + sizeof(uint32_t) <= pattern->size; at += sizeof(uint32_t))
    sd_store_le32(pattern->data + at, sd_load_le32(pattern->data + at) + 1);
}

static sd_bytes slice(sd_bytes bytes, size_t from, size_t size_max) {
  return (sd_bytes){bytes.data + from, bytes.size - from < size_max ? bytes.size - from : size_max};
}

static void append_hex(sd_buffer *out, const char *label, sd_bytes bytes) {
  sd_buffer_printf(out, "%s", label);
  for (size_t i = 0; i < bytes.size; i++) sd_buffer_printf(out, "%02x", bytes.data[i]);
}

// A pattern holds no words, so words in it are another packet's.
static void append_stray_text(sd_buffer *out, sd_bytes bytes) {
  for (size_t start = 0, end = 0; start < bytes.size; start = ++end) {
    while (end < bytes.size && bytes.data[end] >= ' ' && bytes.data[end] <= '~') end++;
    if (end - start < TEXT_SIZE_MIN) continue;
    sd_buffer_printf(out, "; the text \"%.*s\" follows", (int)(end - start), bytes.data + start);
    return;
  }
}

// Bytes that were sent twice may come with their packet's header before them.
static void append_origin(sd_buffer *out, sd_bytes got, sd_bytes expected, size_t first) {
  enum { HEADER_SIZE_MAX = 128 };
  for (size_t at = first; at <= first + HEADER_SIZE_MAX && at + SAMPLE_SIZE <= got.size; at++) {
    const uint8_t *origin = memmem(expected.data, expected.size, got.data + at, SAMPLE_SIZE);
    if (origin == expected.data + at) break;
    if (!origin) continue;
    sd_buffer_printf(out, "; those at %zu belong at offset %zu", at,
                     (size_t)(origin - expected.data));
    return;
  }
  append_stray_text(out, slice(got, first, TEXT_SIZE_MAX));
}

char *sd_describe_difference(sd_bytes got, sd_bytes expected) {
  if (got.size != expected.size)
    return sd_format("%zu bytes came back in place of %zu", got.size, expected.size);
  if (got.size == 0 || memcmp(got.data, expected.data, got.size) == 0) return NULL;
  size_t first = 0, count = 0;
  for (size_t i = 0; i < got.size; i++)
    if (got.data[i] != expected.data[i] && count++ == 0) first = i;
  SD_AUTO_BUFFER text = {0};
  sd_buffer_printf(&text, "%zu of %zu bytes differ, from offset %zu", count, got.size, first);
  append_hex(&text, ": expected ", slice(expected, first, SAMPLE_SIZE));
  append_hex(&text, ", got ", slice(got, first, SAMPLE_SIZE));
  append_origin(&text, got, expected, first);
  return sd_copy_text(sd_buffer_text(&text));
}
