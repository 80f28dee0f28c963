// process.h: a running engine or target, with its output and its memory. Use it from one thread.
#pragma once

#include "fuzz/engine/subject.h"
#include "process/job.h"

typedef struct sd_fuzz_process {
  sd_job *job;
  int output_fd;
  sd_buffer output;     // the latest part of it
  size_t unread_offset; // where in `output` the first line not yet handed out starts
  int64_t memory_mb_max;
  sd_deadline next_memory_check;
  bool is_strict;       // over the limit, the first process gets no chance to save its input
  bool was_over_memory; // a process was killed for that
} sd_fuzz_process;

void sd_fuzz_process_free(sd_fuzz_process *process);
#define SD_AUTO_FUZZ_PROCESS SD_CLEANUP(sd_fuzz_process_free) sd_fuzz_process

// Call it once, before any thread starts. The programs that we start then dump no core, have their
// memory at the same addresses each time, and keep their temporary files in our scratch folder.
SD_MUST_USE sd_status sd_fuzz_prepare_processes(sd_error *err);

typedef enum sd_fuzz_purpose {
  SD_PURPOSE_FUZZ,     // fast, and with short stacks
  SD_PURPOSE_FUZZ_AFL, // the same, with the settings that AFL++ insists on
  SD_PURPOSE_COMPARE,  // one input, without looking up names
  SD_PURPOSE_EXPLAIN,  // one input, with names and steps
} sd_fuzz_purpose;

// Appends the variables for a target. The user's sanitizer options hold wherever ours allow.
void sd_fuzz_environment(const sd_conditions *conditions, sd_fuzz_purpose purpose, sd_strings *env);

// Captures standard error, and standard output too if `options` leaves it at SD_FD_INHERIT.
// *out must be zero; free it whatever the status.
SD_MUST_USE sd_status sd_fuzz_process_start(sd_spawn_options options, int64_t memory_mb_max,
                                            sd_fuzz_process *out, sd_error *err);
// Waits for output or the end, up to the deadline and at most a fraction of a second, and kills any
// process that is over the memory limit. False once the program has ended and all output is in.
bool sd_fuzz_process_step(sd_fuzz_process *process, sd_deadline deadline);
// The next whole line, which the caller frees, or NULL.
char *sd_fuzz_process_line(sd_fuzz_process *process);
// Its last lines without terminal colours, for an error message. The caller frees them.
char *sd_fuzz_process_last_words(const sd_fuzz_process *process);

// Runs a helper program to its end. SD_FAILED, with its last words, unless it exits with 0.
SD_MUST_USE sd_status sd_fuzz_run_to_end(sd_spawn_options options, int64_t memory_mb_max,
                                         sd_error *err);
// The same, and appends its standard output, which passes through the file `path`, to `out`.
SD_MUST_USE sd_status sd_fuzz_run_into(sd_spawn_options options, const char *path, size_t size_max,
                                       sd_buffer *out, sd_error *err);
