#include "runtime/rpc/tests/transcript.h"

#include <ctype.h>

#include "base/file.h"
#include "runtime/wire/handshake.h"
#include "testing/test.h"

static void append_hex(sd_buffer *out, const char *hex) {
  for (; isxdigit(hex[0]) && isxdigit(hex[1]); hex += 2) {
    uint8_t byte = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    sd_buffer_append(out, &byte, 1);
  }
}

bool transcript_read(const char *root, mrt_dialect dialect, const char *name, transcript *out) {
  char path[PATH_MAX];
  SD_AUTO_BUFFER text = {0};
  sd_error err;
  if (!sd_expect_ok(
          sd_path(path, &err, "%s/corpora/rpc/%s/%s.txt", root, mrt_dialect_name(dialect), name),
          &err) ||
      !sd_expect_ok(sd_read_file(path, 1 << 20, &text, &err), &err))
    return false;
  for (const char *line = sd_buffer_text(&text); (line = strchr(line, '\n'));) {
    line++;
    if (strncmp(line, "C> ", 3) == 0) append_hex(&out->requests, line + 3);
    if (strncmp(line, "S> ", 3) == 0) append_hex(&out->replies, line + 3);
  }
  return true;
}

void transcript_free(transcript *recorded) {
  sd_buffer_free(&recorded->requests);
  sd_buffer_free(&recorded->replies);
}

static sd_bytes take_bytes(sd_bytes *stream, size_t size) {
  sd_bytes taken = {stream->data, size};
  *stream = (sd_bytes){stream->data + size, stream->size - size};
  return taken;
}

bool take_greeting(sd_bytes *stream, sd_bytes *out) {
  mrt_greeting greeting;
  sd_error err;
  if (mrt_greeting_decode(*stream, &greeting, &err) != SD_OK) return false;
  *out = take_bytes(stream, greeting.size);
  return true;
}

bool take_packet(sd_bytes *stream, mrt_dialect dialect, held_packet *out) {
  mrt_decoding how = {dialect, 1 << 20, out->values, SD_COUNT(out->values)};
  size_t consumed = 0;
  sd_error err;
  if (mrt_packet_decode(*stream, &how, &out->packet, &consumed, &err) != SD_OK ||
      mrt_packet_payload_size(&out->packet) > stream->size - consumed)
    return false;
  out->head = take_bytes(stream, consumed);
  out->payload = take_bytes(stream, mrt_packet_payload_size(&out->packet));
  return true;
}

bool same_bytes(sd_bytes a, sd_bytes b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}
