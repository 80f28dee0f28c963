#include "hang/observe/parse.h"

#include <ctype.h>

enum { WORDS_MAX = 12 };

bool sd_parse_call(const char *text, sd_call *out) {
  *out = (sd_call){.running = strncmp(text, "running", 7) == 0};
  if (out->running) return true;
  uint64_t number = 0;
  if (!sd_take_number(&text, 10, &number)) return false;
  out->number = (long)number;
  for (size_t i = 0; out->number >= 0 && i < SD_COUNT(out->args); i++)
    if (!sd_take_number(&text, 16, &out->args[i])) return false;
  return sd_take_number(&text, 16, &out->sp) && sd_take_number(&text, 16, &out->pc);
}

bool sd_parse_run_counts(const char *text, sd_run_counts *out) {
  return sd_take_number(&text, 10, &out->run_ns) && sd_take_number(&text, 10, &out->queued_ns) &&
         sd_take_number(&text, 10, &out->slices);
}

// The words of the next line that starts with `key` and has at least `wanted` of them.
static bool take_words(const char **text, const char *key, size_t wanted, char line[SD_LINE_SIZE],
                       const char *words[WORDS_MAX]) {
  while (sd_take_line(text, line)) {
    size_t count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(line, " \t", &rest); word && count < WORDS_MAX;
         word = strtok_r(NULL, " \t", &rest))
      words[count++] = word;
    if (count > 0 && count >= wanted && strcmp(words[0], key) == 0) return true;
  }
  return false;
}

// tfd: 5 events: 19 data: 5 pos:0 ino:61af sdev:7
bool sd_parse_epoll_member(const char **text, sd_epoll_member *out) {
  char line[SD_LINE_SIZE];
  const char *words[WORDS_MAX];
  if (!take_words(text, "tfd:", 4, line, words)) return false;
  *out = (sd_epoll_member){(int)strtol(words[1], NULL, 10), (uint32_t)strtoul(words[3], NULL, 16)};
  return true;
}

// lock: 1: FLOCK ADVISORY WRITE 359 00:13:11691 0 EOF
bool sd_parse_held_lock(const char **text, sd_file_lock *out) {
  char line[SD_LINE_SIZE];
  const char *words[WORDS_MAX];
  while (take_words(text, "lock:", 9, line, words)) {
    *out = (sd_file_lock){.exclusive = strcmp(words[4], "WRITE") == 0,
                          .first = strtoull(words[7], NULL, 10),
                          .last = isdigit((unsigned char)words[8][0]) ? strtoull(words[8], NULL, 10)
                                                                      : UINT64_MAX};
    if (strcmp(words[2], "POSIX") == 0) out->style = SD_LOCK_POSIX;
    else if (strcmp(words[2], "OFDLCK") == 0) out->style = SD_LOCK_OFD;
    else if (strcmp(words[2], "FLOCK") != 0) continue;
    pid_t taker = (pid_t)strtol(words[5], NULL, 10);
    out->taker = taker > 0 ? taker : 0;
    return true;
  }
  return false;
}
