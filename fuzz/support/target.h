// target.h: all that a fuzz target needs: describing itself, reading its input, telling its steps
// and failing an oracle. fuzz/targets/README.md shows it in use.
#pragma once

#include "base/sequence.h"

// The part of the input not yet read. Past its end every read gives zero, so any input is valid.
typedef sd_choices sd_fuzz_input;

typedef struct sd_fuzz_target {
  const char *summary; // one line
  // The input is a program of operations. Such a target gets more of a campaign's time, and after
  // each input no more runtime objects, descriptors, threads or children may be live than before.
  bool is_sequence;
  bool uses_device;       // runs on sd_fuzz_device()
  size_t input_bytes_max; // what engines generate; 0 means 256 for a sequence and 4096 otherwise
  // Runs once in each process, before its first input and after any fork server. May be NULL.
  void (*set_up)(void);
  // Must be repeatable, and leave nothing that changes the next run.
  void (*run)(sd_fuzz_input *input);
} sd_fuzz_target;

extern const sd_fuzz_target sd_fuzz_this_target;
#define SD_FUZZ_TARGET(...) const sd_fuzz_target sd_fuzz_this_target = {__VA_ARGS__}

// What the engines call.
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Up to `size` bytes, borrowed from the input.
static inline sd_bytes sd_fuzz_take(sd_fuzz_input *input, size_t size) {
  sd_bytes taken = {input->data, size < input->size ? size : input->size};
  if (taken.size) *input = (sd_fuzz_input){input->data + taken.size, input->size - taken.size};
  return taken;
}
static inline sd_bytes sd_fuzz_rest(sd_fuzz_input *input) { return sd_fuzz_take(input, SIZE_MAX); }
static inline uint8_t sd_fuzz_byte(sd_fuzz_input *input) {
  return input->size ? *sd_fuzz_take(input, 1).data : 0;
}
static inline bool sd_fuzz_flag(sd_fuzz_input *input) { return sd_fuzz_byte(input) & 1; }
// Little-endian, of up to 8 bytes.
static inline uint64_t sd_fuzz_integer(sd_fuzz_input *input, size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size; i++) value |= (uint64_t)sd_fuzz_byte(input) << (8 * i);
  return value;
}
static inline size_t sd_fuzz_below(sd_fuzz_input *input, size_t count) {
  return sd_choose(input, count);
}
// A length of at most `size_max`, then that many bytes.
static inline sd_bytes sd_fuzz_bytes(sd_fuzz_input *input, size_t size_max) {
  return sd_fuzz_take(input, sd_fuzz_below(input, size_max + 1));
}

// Reads its own operands, acts on the target's state in `world`, and tells what it did.
typedef void (*sd_fuzz_operation)(void *world, sd_fuzz_input *input);

typedef struct sd_fuzz_program {
  const sd_fuzz_operation *operations; // a byte picks one; list one twice to favour it
  size_t operation_count;
  size_t steps_max;           // 0 means 64
  void (*check)(void *world); // the oracles that hold between operations, or NULL
} sd_fuzz_program;

// Runs operations until the input or the steps run out.
void sd_fuzz_run_program(const sd_fuzz_program *program, void *world, sd_fuzz_input *input);

// Tells a step, in words, for the report of a find. Tell it before taking it, since it may crash.
// While fuzzing, the arguments are not evaluated. Any thread may call.
#define SD_FUZZ_STEP(...) (sd_fuzz_tracing ? sd_fuzz_print_step(__VA_ARGS__) : (void)0)
extern bool sd_fuzz_tracing;
void sd_fuzz_print_step(const char *format, ...) SD_PRINTF(1, 2);

// Ends the process with a finding of `kind`, such as "wrong-result". The format identifies the
// cause, so give each oracle its own; its result is the finding's summary. Any thread may call.
__attribute__((noreturn)) void sd_fuzz_fail(const char *kind, const char *format, ...)
    SD_PRINTF(2, 3);
#define SD_FUZZ_REQUIRE(condition, kind, ...)                                                      \
  ((condition) ? (void)0 : sd_fuzz_fail(kind, __VA_ARGS__))
// For a call that any correct runtime completes. `err` is the sd_error that it fills in. The text
// of the call identifies the cause.
#define SD_FUZZ_REQUIRE_OK(call, err) ((call) == SD_OK ? (void)0 : sd_fuzz_fail_call(#call, err))
__attribute__((noreturn)) void sd_fuzz_fail_call(const char *call, const sd_error *err);

// The device that the campaign asked for: "cpu" unless it was given --device.
const char *sd_fuzz_device(void);
// For set_up: this machine lacks something. The campaign is then inconclusive, not a find.
__attribute__((noreturn)) void sd_fuzz_cannot_run(const char *format, ...) SD_PRINTF(1, 2);
