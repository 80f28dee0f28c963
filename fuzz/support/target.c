#include "fuzz/support/target.h"

#include <stdarg.h>
#include <stdio.h>

#include "fuzz/support/heap.h"
#include "fuzz/support/live.h"
#include "fuzz/support/protocol.h"

enum { STEPS_MAX = 64, SEQUENCE_BYTES_MAX = 256, FORMAT_BYTES_MAX = 4096, EXIT_UNABLE = 3 };

bool sd_fuzz_tracing;

// One write and no stdio lock, so that it is safe in any thread and in a forked child.
static SD_PRINTF(2, 0) void vprint_line(const char *mark, const char *format, va_list arguments) {
  char line[1536];
  size_t start = (size_t)snprintf(line, sizeof line, "%s", mark);
  vsnprintf(line + start, sizeof line - start, format, arguments);
  size_t size = strlen(line);
  for (char *next = line; (next = strchr(next, '\n'));) *next = ' ';
  line[size] = '\n';
  if (write(STDERR_FILENO, line, size + 1) < 0) sd_fuzz_tracing = false;
}

static SD_PRINTF(2, 3) void print_line(const char *mark, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprint_line(mark, format, arguments);
  va_end(arguments);
}

void sd_fuzz_print_step(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprint_line(SD_FUZZ_STEP_MARK, format, arguments);
  va_end(arguments);
}

void sd_fuzz_fail(const char *kind, const char *format, ...) {
  print_line(SD_FUZZ_KIND_MARK, "%s", kind);
  print_line(SD_FUZZ_RULE_MARK, "%s", format);
  va_list arguments;
  va_start(arguments, format);
  vprint_line(SD_FUZZ_SEEN_MARK, format, arguments);
  va_end(arguments);
  abort();
}

void sd_fuzz_fail_call(const char *call, const sd_error *err) {
  print_line(SD_FUZZ_KIND_MARK, "wrong-result");
  print_line(SD_FUZZ_RULE_MARK, "%s", call);
  print_line(SD_FUZZ_SEEN_MARK, "%s failed: %s", call, err->message);
  abort();
}

void sd_fuzz_cannot_run(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprint_line(SD_FUZZ_UNABLE_MARK, format, arguments);
  va_end(arguments);
  _exit(EXIT_UNABLE);
}

const char *sd_fuzz_device(void) {
  const char *device = getenv(SD_FUZZ_DEVICE_VARIABLE);
  return device && *device ? device : "cpu";
}

void sd_fuzz_run_program(const sd_fuzz_program *program, void *world, sd_fuzz_input *input) {
  sd_generator generator = {program->operation_count,
                            .steps_left = program->steps_max ? program->steps_max : STEPS_MAX};
  for (size_t operation; sd_generate(&generator, input, &operation);) {
    program->operations[operation](world, input);
    if (program->check) program->check(world);
  }
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  const sd_fuzz_target *target = &sd_fuzz_this_target;
  sd_fuzz_tracing = getenv(SD_FUZZ_TRACE_VARIABLE) != NULL;
  if (!getenv(SD_FUZZ_DESCRIBE_VARIABLE)) return 0;
  size_t usual_max = target->is_sequence ? SEQUENCE_BYTES_MAX : FORMAT_BYTES_MAX;
  print_line(SD_FUZZ_ABOUT_MARK, "%d %d %zu %s", target->is_sequence, target->uses_device,
             target->input_bytes_max ? target->input_bytes_max : usual_max, target->summary);
  _exit(0);
}

typedef struct leftovers {
  bool heap, live;
} leftovers;

// With `strict`, what is left live fails the run.
static leftovers run_once(sd_fuzz_input input, bool strict) {
  const sd_fuzz_target *target = &sd_fuzz_this_target;
  sd_fuzz_live before = target->is_sequence ? sd_fuzz_count_live() : (sd_fuzz_live){0};
  long blocks = sd_fuzz_heap_blocks();
  target->run(&input);
  leftovers left = {.heap = sd_fuzz_heap_blocks() > blocks};
  if (!target->is_sequence) return left;
  if (strict) sd_fuzz_require_no_more_live(&before);
  else left.live = sd_fuzz_more_is_live(&before);
  return left;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static bool is_set_up;
  if (!is_set_up) {
    is_set_up = true;
    sd_fuzz_heap_start();
    sd_fuzz_live_start();
    if (sd_fuzz_this_target.set_up) sd_fuzz_this_target.set_up();
  }
  sd_fuzz_input input = {data, size};
  leftovers left = run_once(input, false);
  if (!left.heap && !left.live) return 0;
  // What is made on first use stays once; a leak stays every time.
  bool was_tracing = sd_fuzz_tracing;
  sd_fuzz_tracing = false;
  if (run_once(input, true).heap) sd_fuzz_heap_check();
  sd_fuzz_tracing = was_tracing;
  return 0;
}
