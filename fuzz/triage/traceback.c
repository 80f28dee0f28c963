#include "fuzz/triage/traceback.h"

enum { CAUSE_FRAMES = 2, MESSAGE_BYTES_MAX = 300 };

static const char *after(const char *text, const char *mark) {
  const char *found = text ? strstr(text, mark) : NULL;
  return found ? found + strlen(mark) : NULL;
}

// `  File "PATH", line 12, in NAME`. faulthandler leaves out the second comma.
static void read_frame(char *line, sd_stack *stack) {
  static const char opening[] = "  File \"", middle[] = "\", line ";
  char *file_end = strstr(line, middle);
  if (strncmp(line, opening, strlen(opening)) != 0 || !file_end) return;
  sd_frame frame = {.function = (char *)after(file_end, " in "),
                    .file = line + strlen(opening),
                    .line = (int)strtol(file_end + strlen(middle), NULL, 10),
                    .python = true};
  *file_end = '\0';
  if (frame.function) sd_stack_add_frame(stack, &frame);
}

// From the indented lines that follow the one that `text` is in, in their order.
static sd_stack read_frames(const char *text) {
  sd_stack stack = {0};
  while ((text = after(text, "\n")) && *text == ' ') {
    SD_AUTO_FREE char *line = sd_must(strndup(text, strcspn(text, "\n")));
    read_frame(line, &stack);
  }
  return stack;
}

static char *first_line(const char *text) {
  size_t size = strcspn(text, "\n");
  return sd_must(strndup(text, size < MESSAGE_BYTES_MAX ? size : MESSAGE_BYTES_MAX));
}

// Messages quote the input, so only `name` and the place identify the cause.
static sd_finding *python_finding(const char *name, const char *verb, const sd_stack *frames) {
  SD_AUTO_STACK stack = sd_stack_interleave(&(sd_stack){0}, frames);
  sd_finding *finding = sd_finding_new("crash", SD_LEVEL_ERROR, SD_PROVEN);
  sd_fingerprint_add(finding, name);
  sd_fingerprint_add_stack(finding, &stack, CAUSE_FRAMES);
  if (stack.frames.count) sd_finding_add_stack(finding, &stack, "it failed here");
  SD_AUTO_FREE char *place = sd_frame_describe(sd_stack_own_frame(&stack));
  finding->summary = sd_format("%s %s in %s.", name, verb, place);
  return finding;
}

// The message is printed before the traceback and again after it, and may quote other tracebacks.
static const char *own_traceback(const char *report) {
  static const char mark[] = "Traceback (most recent call last):";
  size_t count = 0;
  for (const char *next = report; (next = after(next, mark));) count++;
  for (size_t i = 0; i <= count / 2; i++) report = after(report, mark);
  return report;
}

sd_finding *sd_finding_from_exception(const char *output) {
  const char *report = after(output, "=== Uncaught Python exception: ===\n");
  if (!report) return NULL;
  SD_AUTO_STACK outermost_first = read_frames(own_traceback(report));
  SD_AUTO_STACK frames = {0};
  for (size_t i = outermost_first.frames.count; i-- > 0;)
    sd_stack_add_frame(&frames, &outermost_first.frames.items[i]);
  SD_AUTO_FREE char *message = first_line(report);
  SD_AUTO_FREE char *type = sd_must(strndup(message, strcspn(message, ":")));
  sd_finding *finding = python_finding(type, "was raised and not caught", &frames);
  sd_strings_add(&finding->seen, "%s", message);
  finding->advice = sd_copy_text("If this is how a bad input is meant to be refused, catch the "
                                 "exception in the fuzz target.");
  return finding;
}

sd_finding *sd_finding_from_fatal_error(const char *output) {
  const char *report = after(output, "Fatal Python error: ");
  if (!report) return NULL;
  SD_AUTO_STACK frames = read_frames(after(report, "Current thread "));
  SD_AUTO_FREE char *name = first_line(report);
  sd_finding *finding = python_finding(name, "ended the interpreter", &frames);
  sd_strings_add(&finding->seen, "Fatal Python error: %s", name);
  finding->advice = sd_copy_text("The fault is in native code. Build the extension with "
                                 "-g -fsanitize=address to get its stack.");
  return finding;
}
