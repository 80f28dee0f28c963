#include "runtime/wire/handshake.h"

#include <math.h>
#include <stdio.h>

#include "runtime/wire/cursor.h"

sd_status mrt_greeting_decode(sd_bytes in, mrt_greeting *out, sd_error *err) {
  *out = (mrt_greeting){.size = 4};
  if (in.size < out->size) return SD_NEED_MORE;
  out->status = sd_load_le32(in.data);
  if (out->status == MRT_RPC_KEY_IN_USE || out->status == MRT_RPC_KEY_MISMATCH) return SD_OK;
  if (out->status != MRT_RPC_MAGIC)
    return sd_fail(err, SD_PROTOCOL, "the peer does not speak TVM's RPC: it began with 0x%08x",
                   out->status);
  out->size = 8;
  if (in.size < out->size) return SD_NEED_MORE;
  uint32_t key_size = sd_load_le32(in.data + 4);
  if (key_size > MRT_GREETING_KEY_MAX)
    return sd_fail(err, SD_LIMIT, "a key of %u bytes is over the limit of %d", key_size,
                   MRT_GREETING_KEY_MAX);
  out->size += key_size;
  if (in.size < out->size) return SD_NEED_MORE;
  out->key = (sd_bytes){in.data + 8, key_size};
  return SD_OK;
}

void mrt_greeting_encode(sd_buffer *out, const char *role, const char *key, double timeout_s) {
  char option[40] = "";
  // Whole seconds have no fraction, which TVM's C++ server would refuse.
  if (timeout_s > 0 && isfinite(timeout_s))
    snprintf(option, sizeof option, " -timeout=%.10g", timeout_s);
  wire_put32(out, MRT_RPC_MAGIC);
  wire_put32(out, (uint32_t)(strlen(role) + 1 + strlen(key) + strlen(option)));
  sd_buffer_printf(out, "%s:%s%s", role, key, option);
}

void mrt_refusal_encode(sd_buffer *out, uint32_t status) { wire_put32(out, status); }

static bool is_space(uint8_t byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

static sd_bytes next_word(sd_bytes *rest) {
  while (rest->size > 0 && is_space(*rest->data))
    *rest = (sd_bytes){rest->data + 1, rest->size - 1};
  sd_bytes word = {rest->data, 0};
  while (word.size < rest->size && !is_space(word.data[word.size])) word.size++;
  if (word.size > 0) *rest = (sd_bytes){rest->data + word.size, rest->size - word.size};
  return word;
}

static bool take_prefix(sd_bytes *word, const char *prefix) {
  size_t size = strlen(prefix);
  if (size == 0) return true;
  if (word->size < size || memcmp(word->data, prefix, size) != 0) return false;
  *word = (sd_bytes){word->data + size, word->size - size};
  return true;
}

bool mrt_greeting_names(const mrt_greeting *greeting, const char *role, const char *key) {
  sd_bytes rest = greeting->key;
  sd_bytes word = next_word(&rest);
  return take_prefix(&word, role) && take_prefix(&word, ":") && take_prefix(&word, key) &&
         word.size == 0;
}

double mrt_greeting_timeout(const mrt_greeting *greeting) {
  double seconds = INFINITY;
  sd_bytes rest = greeting->key;
  next_word(&rest);
  for (sd_bytes word; (word = next_word(&rest)).size > 0;) {
    char number[40] = "", *end = NULL;
    if (!take_prefix(&word, "-timeout=") || word.size >= sizeof number) continue;
    memcpy(number, word.data, word.size);
    double given = strtod(number, &end);
    if (end == number + word.size && given > 0) seconds = given;
  }
  return seconds;
}
