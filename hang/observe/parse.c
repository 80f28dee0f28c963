#include "hang/observe/parse.h"

#include <ctype.h>

enum { LINE_MAX_BYTES = 512, WORDS_MAX = 12 };

// Reads a number and steps over the one character that ends it.
static bool take_number(const char **text, int base, uint64_t *out) {
  char *end = NULL;
  *out = strtoull(*text, &end, base);
  if (end == *text) return false;
  *text = *end ? end + 1 : end;
  return true;
}

bool sd_parse_call(const char *text, sd_call *out) {
  *out = (sd_call){.running = strncmp(text, "running", 7) == 0};
  if (out->running) return true;
  uint64_t number = 0;
  if (!take_number(&text, 10, &number)) return false;
  out->number = (long)number;
  for (size_t i = 0; out->number >= 0 && i < SD_COUNT(out->args); i++)
    if (!take_number(&text, 16, &out->args[i])) return false;
  return take_number(&text, 16, &out->sp) && take_number(&text, 16, &out->pc);
}

bool sd_parse_run_counts(const char *text, sd_run_counts *out) {
  return take_number(&text, 10, &out->run_ns) && take_number(&text, 10, &out->queued_ns) &&
         take_number(&text, 10, &out->slices);
}

static const char *after_line(const char *text) {
  const char *end = strchrnul(text, '\n');
  return *end ? end + 1 : end;
}

const char *sd_parse_field(const char *text, const char *key) {
  size_t size = strlen(key);
  for (; *text; text = after_line(text))
    if (strncmp(text, key, size) == 0) return text + size;
  return NULL;
}

uint64_t sd_parse_number(const char *text, const char *key, int base) {
  const char *field = sd_parse_field(text, key);
  return field ? strtoull(field, NULL, base) : 0;
}

uint64_t sd_file_object(uint64_t major, uint64_t minor, uint64_t inode) {
  uint64_t parts[] = {major, minor, inode};
  return sd_hash(SD_HASH_START, (sd_bytes){(const uint8_t *)parts, sizeof parts}) | UINT64_C(1)
                                                                                        << 63;
}

static bool take_line(const char **text, char line[LINE_MAX_BYTES]) {
  size_t size = strcspn(*text, "\n");
  if (!**text) return false;
  if (size >= LINE_MAX_BYTES) size = LINE_MAX_BYTES - 1;
  memcpy(line, *text, size);
  line[size] = '\0';
  *text = after_line(*text);
  return true;
}

static bool parse_mapping_line(const char *at, sd_mapping *out) {
  uint64_t major = 0, minor = 0;
  if (!take_number(&at, 16, &out->start) || !take_number(&at, 16, &out->end) ||
      out->end < out->start || strnlen(at, 5) < 5)
    return false;
  out->writable = at[1] == 'w';
  out->executable = at[2] == 'x';
  out->shared = at[3] == 's';
  at += 5;
  if (!take_number(&at, 16, &out->offset) || !take_number(&at, 16, &major) ||
      !take_number(&at, 16, &minor) || !take_number(&at, 10, &out->inode))
    return false;
  // The first System V segment has inode 0.
  out->object = out->inode || out->shared ? sd_file_object(major, minor, out->inode) : 0;
  at += strspn(at, " ");
  const char *mark = strstr(at, " (deleted)");
  out->deleted = mark;
  size_t size = mark ? (size_t)(mark - at) : strlen(at);
  if (size >= sizeof out->path) size = sizeof out->path - 1;
  memcpy(out->path, at, size);
  out->path[size] = '\0';
  return true;
}

bool sd_parse_mapping(const char **text, sd_mapping *out) {
  for (char line[LINE_MAX_BYTES]; take_line(text, line);)
    if (parse_mapping_line(line, out)) return true;
  return false;
}

// The words of the next line that starts with `key` and has at least `wanted` of them.
static bool take_words(const char **text, const char *key, size_t wanted, char line[LINE_MAX_BYTES],
                       const char *words[WORDS_MAX]) {
  while (take_line(text, line)) {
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
  char line[LINE_MAX_BYTES];
  const char *words[WORDS_MAX];
  if (!take_words(text, "tfd:", 4, line, words)) return false;
  *out = (sd_epoll_member){(int)strtol(words[1], NULL, 10), (uint32_t)strtoul(words[3], NULL, 16)};
  return true;
}

// lock: 1: FLOCK ADVISORY WRITE 359 00:13:11691 0 EOF
bool sd_parse_held_lock(const char **text, sd_file_lock *out) {
  char line[LINE_MAX_BYTES];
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

bool sd_parse_timer_armed(const char *text) {
  const char *left = sd_parse_field(text, "it_value:");
  // A periodic timer shows no time left between its expiry and the next read.
  const char *period = sd_parse_field(text, "it_interval:");
  return !left || strncmp(left, " (0, 0)", 7) != 0 ||
         (period && strncmp(period, " (0, 0)", 7) != 0);
}
