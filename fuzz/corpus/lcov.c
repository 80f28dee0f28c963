#include "fuzz/corpus/lcov.h"

void sd_line_counts_free(sd_line_counts *counts) {
  SD_EACH(file, counts) free(file->path);
  free(counts->items);
  *counts = (sd_line_counts){0};
}

// "SF:path" starts a file, and "DA:line,count" is one of its lines.
void sd_lcov_read(const char *text, sd_line_counts *out) {
  sd_file_lines *file = NULL;
  for (size_t size; *text; text += size + (text[size] == '\n')) {
    size = strcspn(text, "\n");
    const char *comma = memchr(text, ',', size);
    if (strncmp(text, "SF:", 3) == 0) {
      file = SD_PUSH(out);
      file->path = sd_must(strndup(text + 3, size - 3));
    } else if (file && comma && strncmp(text, "DA:", 3) == 0) {
      file->lines++;
      file->reached += comma[1] >= '1' && comma[1] <= '9';
    }
  }
}
