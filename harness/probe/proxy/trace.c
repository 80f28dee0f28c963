#include "probe/proxy/trace.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"

enum { LINE_BYTES_MAX = 1024 };

sd_status sd_trace_open(const char *path, sd_trace *out, sd_error *err) {
  *out = (sd_trace){fopen(path, "we"), path};
  if (!out->file) {
    sd_error_set_errno(err, "cannot record to %s", path);
    return err->status = SD_INVALID;
  }
  fprintf(out->file, SD_TRACE_HEADING "%d\n", SD_TRACE_FORMAT);
  return SD_OK;
}

static void switch_to(sd_trace *trace, uint64_t connection) {
  if (trace->connection != connection) fprintf(trace->file, "@ %" PRIu64 "\n", connection);
  trace->connection = connection;
}

void sd_trace_comment(sd_trace *trace, uint64_t connection, const char *format, ...) {
  if (!trace->file) return;
  va_list arguments;
  va_start(arguments, format);
  SD_AUTO_FREE char *text = sd_vformat(format, arguments);
  va_end(arguments);
  SD_AUTO_BUFFER line = {0};
  sd_append_printable(&line, sd_bytes_of(text), false);
  switch_to(trace, connection);
  fprintf(trace->file, "# %s\n", sd_buffer_text(&line));
}

void sd_piece_describe(const sd_piece *piece, sd_side from, sd_buffer *out) {
  if (!piece->is_packet || piece->request.number == 0) {
    sd_buffer_printf(out, "%s from the %s", piece->kind,
                     from == SD_CLIENT ? "client" : "other side");
    return;
  }
  if (from == SD_SERVER) sd_buffer_printf(out, "%s for ", piece->kind);
  sd_buffer_printf(out, "packet %" PRIu64 ", ", piece->request.number);
  sd_request_describe(&piece->request, out);
}

static void write_hex(FILE *file, sd_side from, sd_bytes bytes) {
  static const char digits[] = "0123456789abcdef";
  char line[2 * LINE_BYTES_MAX];
  for (size_t done = 0; done < bytes.size;) {
    size_t used = 0;
    for (; done < bytes.size && used < sizeof line; done++) {
      line[used++] = digits[bytes.data[done] >> 4];
      line[used++] = digits[bytes.data[done] & 15];
    }
    fprintf(file, "%c> %.*s\n", from == SD_CLIENT ? 'C' : 'S', (int)used, line);
  }
}

void sd_trace_piece(sd_trace *trace, uint64_t connection, sd_side from, const sd_piece *piece) {
  if (!trace->file) return;
  if (piece->identifies) {
    SD_AUTO_BUFFER text = {0};
    sd_piece_describe(piece, from, &text);
    // A tracker's message is a length and JSON, which reads well as it is.
    if (!piece->is_packet && piece->bytes.size > 4 && piece->bytes.data[4] == '[')
      sd_buffer_printf(&text, ": %.*s", (int)piece->bytes.size - 4, piece->bytes.data + 4);
    sd_trace_comment(trace, connection, "%s", sd_buffer_text(&text));
  }
  switch_to(trace, connection);
  write_hex(trace->file, from, piece->bytes);
}

void sd_trace_flush(sd_trace *trace) {
  if (trace->file) fflush(trace->file);
}

sd_status sd_trace_close(sd_trace *trace, sd_error *err) {
  if (!trace->file) return SD_OK;
  bool failed = ferror(trace->file);
  if (fclose(SD_MOVE(trace->file)) == 0 && !failed) return SD_OK;
  return sd_fail(err, SD_SYSTEM, "the trace %s is incomplete: a write failed\n  Is the disk full?",
                 trace->path);
}
