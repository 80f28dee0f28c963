#include "leak/memcheck/sanitizer.h"

#include <ctype.h>
#include <limits.h>

#include "leak/memcheck/diagnostic.h"
#include "leak/memcheck/sanitizer_frame.h"

enum { LINE_MAX_BYTES = 8192, FRAMES_MAX = 64, STACKS_MAX = 6, FACTS_MAX = 6, STRAY_LINES_MAX = 8 };

struct sd_sanitizer_reader {
  sd_report *report;
  size_t reports;
  char line[LINE_MAX_BYTES];
  size_t line_size;
  pid_t leak_pid; // of the LeakSanitizer report being read, or 0
  bool leaks_are_direct;
  bool in_diagnostic, in_stack;
  int stray_lines; // since the last line that belonged to the diagnostic
  char *caption;   // the last line that was not a frame
  sd_diagnostic diagnostic;
};

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static pid_t read_pid(const char *digits) {
  long pid = strtol(digits, NULL, 10);
  return pid > 0 && pid <= INT_MAX ? (pid_t)pid : 0;
}

static void end_diagnostic(sd_sanitizer_reader *reader) {
  if (reader->in_diagnostic) {
    sd_diagnostic_report(&reader->diagnostic, reader->report);
    reader->reports++;
  }
  sd_diagnostic_free(&reader->diagnostic);
  free(SD_MOVE(reader->caption));
  reader->in_diagnostic = reader->in_stack = false;
  reader->stray_lines = 0;
}

static void begin_diagnostic(sd_sanitizer_reader *reader, sd_diagnostic_class class, pid_t pid,
                             const char *headline) {
  end_diagnostic(reader);
  reader->in_diagnostic = true;
  reader->diagnostic.class = class;
  reader->diagnostic.pid = pid;
  const char *registers = strstr(headline, " at pc 0x");
  if (!registers) registers = strstr(headline, " (pc 0x");
  int size = (int)(registers ? (size_t)(registers - headline) : strlen(headline));
  sd_strings_add(&reader->diagnostic.facts, "%.*s", size, headline);
}

static sd_diagnostic_class classify(const char *headline) {
  static const struct {
    const char *words;
    sd_diagnostic_class class;
  } rows[] = {{"heap-use-after-free", SD_DIAGNOSTIC_USE_AFTER_FREE},
              {"double-free", SD_DIAGNOSTIC_DOUBLE_FREE},
              {"attempting free", SD_DIAGNOSTIC_BAD_FREE},
              {"-mismatch", SD_DIAGNOSTIC_BAD_FREE},
              {"use-of-uninitialized-value", SD_DIAGNOSTIC_UNINITIALISED},
              {"data race", SD_DIAGNOSTIC_RACE},
              {"lock-order-inversion", SD_DIAGNOSTIC_LOCK_ORDER},
              {"libFuzzer: timeout", SD_DIAGNOSTIC_TIMEOUT},
              {"libFuzzer: ", SD_DIAGNOSTIC_CRASH},
              {"on unknown address", SD_DIAGNOSTIC_CRASH},
              {": stack-overflow", SD_DIAGNOSTIC_CRASH},
              {"allocation size", SD_DIAGNOSTIC_CRASH},
              {"out of memory", SD_DIAGNOSTIC_CRASH},
              {"ThreadSanitizer: ", SD_DIAGNOSTIC_THREAD_MISUSE}};
  for (size_t i = 0; i < SD_COUNT(rows); i++)
    if (strstr(headline, rows[i].words)) return rows[i].class;
  return SD_DIAGNOSTIC_BAD_ACCESS;
}

// "==12==ERROR: AddressSanitizer: ...", perhaps after what the program had left on that line.
static const char *find_headline(const char *line, pid_t *pid) {
  static const char *const openings[] = {
      "ERROR: AddressSanitizer",    "ERROR: HWAddressSanitizer",
      "ERROR: LeakSanitizer",       "ERROR: MemorySanitizer",
      "ERROR: ThreadSanitizer",     "ERROR: UndefinedBehaviorSanitizer",
      "WARNING: ThreadSanitizer: ", "WARNING: MemorySanitizer: ",
      "ERROR: libFuzzer: "};
  if (!strstr(line, "Sanitizer") && !strstr(line, "libFuzzer")) return NULL;
  for (size_t i = 0; i < SD_COUNT(openings); i++) {
    const char *found = strstr(line, openings[i]);
    if (!found) continue;
    const char *stated = strstr(found, "(pid=");
    *pid = stated ? read_pid(stated + strlen("(pid=")) : 0;
    for (const char *at = line; !*pid && at + 2 < found; at++)
      if (at[0] == '=' && at[1] == '=' && isdigit((unsigned char)at[2])) *pid = read_pid(at + 2);
    return strchr(found, ' ') + 1;
  }
  return NULL;
}

// "Direct leak of 120 byte(s) in 5 object(s) allocated from:". Indirect leaks hang from the direct
// ones, which come first; they are the cause only when there is none, as in a cycle.
static bool read_leak(sd_sanitizer_reader *reader, const char *line) {
  bool direct = starts_with(line, "Direct leak of ");
  if (!direct && !starts_with(line, "Indirect leak of ")) return false;
  reader->leaks_are_direct |= direct;
  if (!direct && reader->leaks_are_direct) {
    end_diagnostic(reader);
    return true;
  }
  begin_diagnostic(reader, SD_DIAGNOSTIC_LOST, reader->leak_pid, line);
  const char *blocks = strstr(line, " in ");
  reader->diagnostic.lost_bytes = strtoll(strstr(line, " of ") + strlen(" of "), NULL, 10);
  reader->diagnostic.lost_blocks = blocks ? strtoll(blocks + strlen(" in "), NULL, 10) : 0;
  return true;
}

// "file.c:66:15: runtime error: ...". Unless asked for a stack, UBSan gives only that place.
static bool read_undefined(sd_sanitizer_reader *reader, char *line) {
  char *words = strstr(line, ": runtime error: ");
  if (!words) return false;
  *words = '\0';
  sd_frame frame = {.line = sd_sanitizer_cut_line(line), .file = line};
  if (!frame.line && !strstr(line, "+0x") && strcmp(line, "<unknown>") != 0) return true;
  begin_diagnostic(reader, SD_DIAGNOSTIC_UNDEFINED, 0, words + 2);
  sd_stack_add_frame(sd_diagnostic_add_stack(&reader->diagnostic, NULL), &frame);
  return true;
}

// A sanitizer that cannot go on says so in words of its own, mostly without "ERROR:".
static bool read_own_failure(sd_sanitizer_reader *reader, const char *line) {
  static const char randomisation[] = "Run it under setarch -R, or lower vm.mmap_rnd_bits to 28";
  static const struct {
    const char *words, *remedy;
  } rows[] = {
      {"LeakSanitizer has encountered a fatal error",
       "It cannot work under strace or a debugger; ASAN_OPTIONS=detect_leaks=0 leaves it out"},
      {"Sanitizer failed to ",
       "Lift any limit on address space (ulimit -v), or give it more memory"},
      {"ASan runtime does not come first", "Put the sanitizer's library first in LD_PRELOAD"},
      {"Sanitizer: ERROR: Flag parsing failed", "Check ASAN_OPTIONS and the like"},
      {"Sanitizer: failed to ", "Check ASAN_OPTIONS and the like"},
      {"Shadow memory range interleaves", randomisation},
      {"Sanitizer: unexpected memory mapping", randomisation},
      {"Sanitizer can not mmap the shadow", randomisation},
      {"Sanitizer: CHECK failed"},
      {"Sanitizer CHECK failed"},
      {"Sanitizer: nested bug"},
      {"FATAL: ThreadSanitizer"},
      {"FATAL: MemorySanitizer"}};
  if (!strstr(line, "San") && !strstr(line, "Shadow")) return false;
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    if (!strstr(line, rows[i].words)) continue;
    // Without the pid, the same message from many workers is given once.
    const char *message = starts_with(line, "==") ? line + strspn(line, "=0123456789") : line;
    sd_say_once(&reader->report->unseen, "a sanitizer stopped: %.300s\n  %s", message,
                rows[i].remedy ? rows[i].remedy : "Try a newer compiler, or a build without it");
    return true;
  }
  return false;
}

static bool read_opening(sd_sanitizer_reader *reader, char *line) {
  if (read_own_failure(reader, line)) return true;
  pid_t pid = 0;
  const char *headline = find_headline(line, &pid);
  if (!headline) return read_leak(reader, line) || read_undefined(reader, line);
  if (strstr(headline, "detected memory leaks")) {
    end_diagnostic(reader);
    reader->leak_pid = pid;
    reader->leaks_are_direct = false;
  } else {
    begin_diagnostic(reader, classify(headline), pid, headline);
  }
  return true;
}

static void read_frame(sd_sanitizer_reader *reader, const sd_frame *frame, unsigned long number) {
  sd_diagnostic *diagnostic = &reader->diagnostic;
  if (number == 0) {
    bool only_a_place =
        diagnostic->class == SD_DIAGNOSTIC_UNDEFINED && diagnostic->stacks.count == 1;
    if (only_a_place && !reader->in_stack)
      sd_stack_free(&diagnostic->stacks.items[--diagnostic->stacks.count]);
    reader->in_stack = diagnostic->stacks.count < STACKS_MAX;
    if (reader->in_stack) sd_diagnostic_add_stack(diagnostic, reader->caption);
  }
  if (!reader->in_stack) return;
  sd_stack *stack = &diagnostic->stacks.items[diagnostic->stacks.count - 1];
  if (stack->frames.count < FRAMES_MAX) sd_stack_add_frame(stack, frame);
  reader->stray_lines = 0;
}

static void read_remark(sd_sanitizer_reader *reader, const char *line) {
  static const char *const facts[] = {" of size ", " is located ", "The signal is caused",
                                      "Hint: address", "Cycle in lock order"};
  if (starts_with(line, "SUMMARY: ") || ++reader->stray_lines > STRAY_LINES_MAX) {
    end_diagnostic(reader);
    return;
  }
  int size = (int)strlen(line);
  sd_set_text(&reader->caption, "%.*s", size - (line[size - 1] == ':'), line);
  for (size_t i = 0; i < SD_COUNT(facts) && reader->diagnostic.facts.count < FACTS_MAX; i++) {
    if (!strstr(line, facts[i])) continue;
    sd_strings_add(&reader->diagnostic.facts, "%s", reader->caption);
    break;
  }
}

// Drops colour sequences, and white space at both ends.
static char *plain_line(char *line, size_t size) {
  size_t kept = 0;
  for (size_t i = 0; i < size; i++) {
    if (line[i] == '\033' && i + 1 < size && line[i + 1] == '[')
      while (i < size && line[i] != 'm') i++;
    else if (line[i]) line[kept++] = line[i];
  }
  while (kept && isspace((unsigned char)line[kept - 1])) kept--;
  line[kept] = '\0';
  return line + strspn(line, " \t");
}

static void read_line(sd_sanitizer_reader *reader) {
  char *line = plain_line(reader->line, reader->line_size);
  reader->line_size = 0;
  if (!*line || read_opening(reader, line) || !reader->in_diagnostic) return;
  sd_frame frame;
  unsigned long number;
  if (sd_sanitizer_parse_frame(line, &frame, &number)) read_frame(reader, &frame, number);
  else read_remark(reader, line);
}

sd_sanitizer_reader *sd_sanitizer_reader_new(sd_report *report) {
  sd_sanitizer_reader *reader = sd_alloc(1, sizeof *reader);
  reader->report = report;
  return reader;
}

void sd_sanitizer_reader_feed(sd_sanitizer_reader *reader, sd_bytes text) {
  for (size_t i = 0; i < text.size; i++) {
    if (text.data[i] == '\n') read_line(reader);
    else if (reader->line_size < LINE_MAX_BYTES - 1)
      reader->line[reader->line_size++] = (char)text.data[i];
  }
}

size_t sd_sanitizer_reader_finish(sd_sanitizer_reader *reader) {
  read_line(reader);
  end_diagnostic(reader);
  size_t reports = reader->reports;
  free(reader);
  return reports;
}

size_t sd_sanitizer_read(sd_bytes text, sd_report *report) {
  sd_sanitizer_reader *reader = sd_sanitizer_reader_new(report);
  sd_sanitizer_reader_feed(reader, text);
  return sd_sanitizer_reader_finish(reader);
}
