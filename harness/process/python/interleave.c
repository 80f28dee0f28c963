// Joins a thread's Python frames with its native ones.
#include <ctype.h>
#include <sys/stat.h>

#include "base/file.h"
#include "process/stack.h"

enum { SOURCE_SIZE_MAX = 8 << 20 };

// The line at *text without its indentation; *text moves to the next.
static sd_bytes next_line(const char **text) {
  const char *start = *text + strspn(*text, " \t"), *end = start + strcspn(start, "\n");
  *text = *end ? end + 1 : end;
  while (end > start && isspace((unsigned char)end[-1])) end--;
  return (sd_bytes){(const uint8_t *)start, (size_t)(end - start)};
}

static bool starts_with(sd_bytes line, const char *prefix) {
  return line.size >= strlen(prefix) && memcmp(line.data, prefix, strlen(prefix)) == 0;
}

// Equal lines of one function are told apart by how many come before them. 0 without the source.
static uint32_t hash_line(const sd_frame *frame) {
  struct stat file;
  if (frame->line < 1 || !frame->file || stat(frame->file, &file) != 0 || !S_ISREG(file.st_mode))
    return 0;
  SD_AUTO_BUFFER source = {0};
  sd_error err;
  if (sd_read_file(frame->file, SOURCE_SIZE_MAX, &source, &err) != SD_OK) return 0;
  const char *text = sd_buffer_text(&source);
  sd_bytes wanted = {0};
  for (int number = 1; number <= frame->line; number++) {
    if (!*text) return 0;
    wanted = next_line(&text);
  }
  SD_AUTO_FREE char *head = sd_format("async def %s(", frame->function ? frame->function : "");
  uint32_t repeats = 0;
  text = sd_buffer_text(&source);
  for (int number = 1; number < frame->line; number++) {
    sd_bytes line = next_line(&text);
    if (starts_with(line, head) || starts_with(line, head + strlen("async "))) repeats = 0;
    repeats += line.size == wanted.size && memcmp(line.data, wanted.data, line.size) == 0;
  }
  return (uint32_t)sd_hash(SD_HASH_START, wanted) + repeats;
}

static void add_python_frame(sd_stack *stack, const sd_frame *frame) {
  sd_frame copy = *frame;
  if (!copy.line_hash && sd_frame_is_own_code(frame)) copy.line_hash = hash_line(frame);
  sd_stack_add_frame(stack, &copy);
}

static bool is_evaluator(const sd_frame *frame) {
  return frame->function && !frame->inlined &&
         strcmp(frame->function, "_PyEval_EvalFrameDefault") == 0;
}

static bool is_below_all_python(const sd_frame *frame) {
  return frame->function && (strcmp(frame->function, "Py_RunMain") == 0 ||
                             strcmp(frame->function, "start_thread") == 0);
}

sd_stack sd_stack_interleave(const sd_stack *native, const sd_stack *python) {
  sd_stack merged = {.pid = native->pid, .tid = native->tid, .title = sd_copy_text(native->title)};
  size_t placed = 0;
  SD_EACH(frame, &native->frames) {
    // Some may be left at the bottom: when stripped, the evaluator's rarely run part has no name.
    bool takes_all = is_below_all_python(frame), takes_more = takes_all || is_evaluator(frame);
    for (; takes_more && placed < python->frames.count; placed++) {
      add_python_frame(&merged, &python->frames.items[placed]);
      takes_more = takes_all || !python->frames.items[placed].entry;
    }
    if (!placed || sd_frame_is_own_code(frame)) sd_stack_add_frame(&merged, frame);
  }
  // The native stack was cut short.
  for (; placed < python->frames.count; placed++)
    add_python_frame(&merged, &python->frames.items[placed]);
  return merged;
}
