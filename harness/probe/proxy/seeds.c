#include "probe/proxy/seeds.h"

#include <ctype.h>

#include "probe/proxy/rpc_follower.h"
#include "probe/proxy/trace.h"
#include "probe/proxy/tracker_follower.h"

enum { RUN_HEAD_SIZE = 3, RUN_SIZE_MAX = UINT16_MAX, CONNECTIONS_MAX = 100000 };

static sd_bytes take(sd_bytes *rest, size_t size) {
  sd_bytes taken = {rest->data, size < rest->size ? size : rest->size};
  if (taken.size) *rest = (sd_bytes){rest->data + taken.size, rest->size - taken.size};
  return taken;
}

bool sd_conversation_next(sd_bytes *conversation, sd_run_of_bytes *out) {
  sd_bytes head = take(conversation, RUN_HEAD_SIZE);
  if (head.size < RUN_HEAD_SIZE) return false;
  out->from = head.data[0] & 1 ? SD_SERVER : SD_CLIENT;
  out->bytes = take(conversation, head.data[1] | (size_t)head.data[2] << 8);
  return true;
}

void sd_seeds_free(sd_seeds *seeds) {
  SD_EACH(seed, seeds) sd_buffer_free(seed);
  free(seeds->items);
  *seeds = (sd_seeds){0};
}

static bool take_prefix(sd_bytes *line, const char *prefix) {
  size_t size = strlen(prefix);
  if (line->size < size || memcmp(line->data, prefix, size) != 0) return false;
  take(line, size);
  return true;
}

// 0 for anything but a number from 1 to CONNECTIONS_MAX.
static size_t number_of(sd_bytes digits) {
  size_t number = 0;
  for (size_t i = 0; i < digits.size; i++) {
    number = 10 * number + digits.data[i] - '0';
    if (!isdigit(digits.data[i]) || number > CONNECTIONS_MAX) return 0;
  }
  return number;
}

static int digit_value(uint8_t digit) {
  return isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10;
}

static sd_status append_runs(sd_buffer *conversation, sd_side from, sd_bytes hex, sd_error *err) {
  for (size_t i = 0; i < hex.size; i++)
    if (!isxdigit(hex.data[i]) || hex.size % 2)
      return sd_fail(err, SD_INVALID, "the bytes are not pairs of hexadecimal digits");
  for (sd_bytes run; (run = take(&hex, 2 * RUN_SIZE_MAX)).size > 0;) {
    uint8_t head[RUN_HEAD_SIZE] = {(uint8_t)from, (uint8_t)(run.size / 2),
                                   (uint8_t)(run.size / 2 >> 8)};
    sd_buffer_append(conversation, head, sizeof head);
    for (size_t i = 0; i < run.size; i += 2) {
      uint8_t byte = (uint8_t)(digit_value(run.data[i]) << 4 | digit_value(run.data[i + 1]));
      sd_buffer_append(conversation, &byte, 1);
    }
  }
  return sd_buffer_check(conversation, err);
}

static sd_status read_line(sd_bytes line, size_t first, size_t *connection, sd_seeds *out,
                           sd_error *err) {
  sd_bytes format = line;
  if (take_prefix(&format, SD_TRACE_HEADING) && number_of(format) != SD_TRACE_FORMAT)
    return sd_fail(err, SD_INVALID, "the trace is of a newer format\n  Upgrade shakedown");
  if (line.size == 0 || *line.data == '#') return SD_OK;
  if (take_prefix(&line, "@ ")) {
    *connection = number_of(line);
    return *connection
               ? SD_OK
               : sd_fail(err, SD_INVALID, "a connection is a number from 1 to %d", CONNECTIONS_MAX);
  }
  sd_side from = *line.data == 'S' ? SD_SERVER : SD_CLIENT;
  if (!take_prefix(&line, from == SD_SERVER ? "S> " : "C> "))
    return sd_fail(err, SD_INVALID,
                   "this is not a line of a trace\n  Make one with `shakedown proxy --record`");
  while (out->count < first + *connection) SD_PUSH(out);
  return append_runs(&out->items[first + *connection - 1], from, line, err);
}

sd_status sd_trace_conversations(sd_bytes trace, sd_seeds *out, sd_error *err) {
  size_t first = out->count, connection = 1;
  for (size_t number = 1; trace.size > 0; number++) {
    const uint8_t *end = memchr(trace.data, '\n', trace.size);
    sd_bytes line = take(&trace, end ? (size_t)(end - trace.data) : trace.size);
    take(&trace, 1);
    if (read_line(line, first, &connection, out, err) != SD_OK)
      return sd_wrap(err, "line %zu", number);
  }
  return SD_OK;
}

static bool keep_address(void *context, const char *key, sd_address *address) { return false; }

static void add_messages(sd_bytes stream, sd_side from, size_t size_max, sd_seeds *out) {
  SD_CLEANUP(sd_rpc_follower_free) sd_rpc_follower rpc = {0};
  SD_CLEANUP(sd_tracker_follower_free) sd_tracker_follower tracker = {keep_address};
  bool is_tracker = stream.size >= 4 && sd_load_le32(stream.data) == MRT_TRACKER_MAGIC;
  for (sd_piece piece = {1}; stream.size > 0 && piece.consumed > 0; take(&stream, piece.consumed)) {
    if (is_tracker) sd_tracker_follower_feed(&tracker, from, stream, &piece);
    else sd_rpc_follower_feed(&rpc, from, stream, 0, &piece);
    if (piece.identifies && piece.size == piece.consumed && piece.size <= size_max)
      sd_buffer_append(SD_PUSH(out), stream.data, piece.consumed);
  }
}

void sd_conversation_messages(sd_bytes conversation, size_t size_max, sd_seeds *out) {
  sd_buffer streams[2] = {0};
  for (sd_run_of_bytes run; sd_conversation_next(&conversation, &run);)
    sd_buffer_append(&streams[run.from], run.bytes.data, run.bytes.size);
  for (sd_side from = 0; from < SD_SIDE_COUNT; from++) {
    add_messages(sd_buffer_bytes(&streams[from]), from, size_max, out);
    sd_buffer_free(&streams[from]);
  }
}
