#include "watch/marks.h"

sd_status sd_compile_mark(const char *text, regex_t *out, sd_error *err) {
  if (regcomp(out, text, REG_EXTENDED | REG_NOSUB) == 0) return SD_OK;
  return sd_fail(err, SD_INVALID, "'%s' is not an extended regular expression", text);
}

uint64_t sd_count_marks(sd_mark_reader *reader, const regex_t *pattern, sd_bytes text) {
  uint64_t marks = 0;
  for (size_t i = 0; i < text.size; i++) {
    char byte = (char)text.data[i];
    if (byte != '\n' && byte != '\r') {
      if (byte && reader->size < sizeof reader->line - 1) reader->line[reader->size++] = byte;
    } else if (reader->size) {
      reader->line[reader->size] = '\0';
      reader->size = 0;
      marks += regexec(pattern, reader->line, 0, NULL, 0) == 0;
    }
  }
  return marks;
}
