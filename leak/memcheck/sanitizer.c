#include "leak/memcheck/sanitizer.h"

#include <ctype.h>
#include <limits.h>

#include "leak/memcheck/fault.h"
#include "leak/memcheck/sanitizer_frame.h"

enum { LINE_MAX_BYTES = 8192, FRAMES_MAX = 64, STACKS_MAX = 6, FACTS_MAX = 6, STRAY_LINES_MAX = 8 };

struct sd_sanitizer_reader {
  sd_report *report;
  size_t reports;
  char line[LINE_MAX_BYTES];
  size_t line_size;
  pid_t leak_pid; // of the LeakSanitizer report being read, or 0
  bool leaks_are_direct;
  bool in_fault, in_stack;
  int stray_lines; // since the last line that belonged to the fault
  char *caption;   // the last line that was not a frame
  sd_fault fault;
};

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static pid_t read_pid(const char *digits) {
  long pid = strtol(digits, NULL, 10);
  return pid > 0 && pid <= INT_MAX ? (pid_t)pid : 0;
}

static void end_fault(sd_sanitizer_reader *reader) {
  if (reader->in_fault) {
    sd_fault_report(&reader->fault, reader->report);
    reader->reports++;
  }
  sd_fault_free(&reader->fault);
  free(SD_MOVE(reader->caption));
  reader->in_fault = reader->in_stack = false;
  reader->stray_lines = 0;
}

static void begin_fault(sd_sanitizer_reader *reader, sd_fault_class class, pid_t pid,
                        const char *headline) {
  end_fault(reader);
  reader->in_fault = true;
  reader->fault.class = class;
  reader->fault.pid = pid;
  const char *registers = strstr(headline, " at pc 0x");
  if (!registers) registers = strstr(headline, " (pc 0x");
  int size = (int)(registers ? (size_t)(registers - headline) : strlen(headline));
  sd_strings_add(&reader->fault.facts, "%.*s", size, headline);
}

static sd_fault_class classify(const char *headline) {
  static const struct {
    const char *words;
    sd_fault_class class;
  } rows[] = {{"heap-use-after-free", SD_FAULT_USE_AFTER_FREE},
              {"double-free", SD_FAULT_DOUBLE_FREE},
              {"attempting free", SD_FAULT_BAD_FREE},
              {"-mismatch", SD_FAULT_BAD_FREE},
              {"use-of-uninitialized-value", SD_FAULT_UNINITIALISED},
              {"data race", SD_FAULT_RACE},
              {"lock-order-inversion", SD_FAULT_LOCK_ORDER},
              {"libFuzzer: timeout", SD_FAULT_TIMEOUT},
              {"libFuzzer: ", SD_FAULT_CRASH},
              {"on unknown address", SD_FAULT_CRASH},
              {": stack-overflow", SD_FAULT_CRASH},
              {"allocation size", SD_FAULT_CRASH},
              {"out of memory", SD_FAULT_CRASH},
              {"failed to ", SD_FAULT_CRASH},
              {"ThreadSanitizer: ", SD_FAULT_THREAD_MISUSE}};
  for (size_t i = 0; i < SD_COUNT(rows); i++)
    if (strstr(headline, rows[i].words)) return rows[i].class;
  return SD_FAULT_BAD_ACCESS;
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
    end_fault(reader);
    return true;
  }
  begin_fault(reader, SD_FAULT_LOST, reader->leak_pid, line);
  const char *blocks = strstr(line, " in ");
  reader->fault.lost_bytes = strtoll(strstr(line, " of ") + strlen(" of "), NULL, 10);
  reader->fault.lost_blocks = blocks ? strtoll(blocks + strlen(" in "), NULL, 10) : 0;
  return true;
}

// "file.c:66:15: runtime error: ...". Unless asked for a stack, UBSan gives only that place.
static bool read_undefined(sd_sanitizer_reader *reader, char *line) {
  char *words = strstr(line, ": runtime error: ");
  if (!words) return false;
  *words = '\0';
  sd_frame frame = {.line = sd_sanitizer_cut_line(line), .file = line};
  if (!frame.line && !strstr(line, "+0x") && strcmp(line, "<unknown>") != 0) return true;
  begin_fault(reader, SD_FAULT_UNDEFINED, 0, words + 2);
  sd_stack_add_frame(sd_fault_add_stack(&reader->fault, NULL), &frame);
  return true;
}

static bool read_opening(sd_sanitizer_reader *reader, char *line) {
  pid_t pid = 0;
  const char *headline = find_headline(line, &pid);
  if (!headline) return read_leak(reader, line) || read_undefined(reader, line);
  if (strstr(headline, "detected memory leaks")) {
    end_fault(reader);
    reader->leak_pid = pid;
    reader->leaks_are_direct = false;
  } else {
    begin_fault(reader, classify(headline), pid, headline);
  }
  return true;
}

static void read_frame(sd_sanitizer_reader *reader, const sd_frame *frame, unsigned long number) {
  sd_fault *fault = &reader->fault;
  if (number == 0) {
    bool only_a_place = fault->class == SD_FAULT_UNDEFINED && fault->stacks.count == 1;
    if (only_a_place && !reader->in_stack)
      sd_stack_free(&fault->stacks.items[--fault->stacks.count]);
    reader->in_stack = fault->stacks.count < STACKS_MAX;
    if (reader->in_stack) sd_fault_add_stack(fault, reader->caption);
  }
  if (!reader->in_stack) return;
  sd_stack *stack = &fault->stacks.items[fault->stacks.count - 1];
  if (stack->frames.count < FRAMES_MAX) sd_stack_add_frame(stack, frame);
  reader->stray_lines = 0;
}

static void read_remark(sd_sanitizer_reader *reader, const char *line) {
  static const char *const facts[] = {" of size ", " is located ", "The signal is caused",
                                      "Hint: address", "Cycle in lock order"};
  if (starts_with(line, "SUMMARY: ") || ++reader->stray_lines > STRAY_LINES_MAX) {
    end_fault(reader);
    return;
  }
  int size = (int)strlen(line);
  sd_set_text(&reader->caption, "%.*s", size - (line[size - 1] == ':'), line);
  for (size_t i = 0; i < SD_COUNT(facts) && reader->fault.facts.count < FACTS_MAX; i++) {
    if (!strstr(line, facts[i])) continue;
    sd_strings_add(&reader->fault.facts, "%s", reader->caption);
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
  if (!*line || read_opening(reader, line) || !reader->in_fault) return;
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
  end_fault(reader);
  size_t reports = reader->reports;
  free(reader);
  return reports;
}

size_t sd_sanitizer_read(sd_bytes text, sd_report *report) {
  sd_sanitizer_reader *reader = sd_sanitizer_reader_new(report);
  sd_sanitizer_reader_feed(reader, text);
  return sd_sanitizer_reader_finish(reader);
}
