// engine.h: libFuzzer and AFL++ behind one table. A turn is one run of one engine on one target.
// It takes its inputs from the target's corpus and leaves what it grows there, which is how the
// engines exchange them.
#pragma once

#include "fuzz/engine/process.h"

// Strings and pointers are borrowed.
typedef struct sd_turn {
  const sd_subject *subject;
  const sd_conditions *conditions;
  const char *corpus;
  const char *folder; // the turn's own; it starts with an empty subfolder "failing"
  double seconds;
  uint32_t seed;
  bool is_first; // of this engine on this target

  // What the engine has said so far.
  int64_t runs, edges;
  size_t failures;          // inputs that it has saved as failing
  bool met_hang;            // one of them ran out of time
  sd_buffer failing_input;  // as it printed it, which is all there is when the disk is full
  sd_buffer starting_input; // the one that it is trying, before it starts to fuzz
  int status_fd;            // -1, or a socket that the engine reports to
} sd_turn;

typedef struct sd_engine {
  const char *name;  // in options, folders and reports
  const char *title; // in sentences
  const char *mark;  // text that is in every program built for it
  // SD_ABSENT if this machine lacks a part of it.
  sd_status (*check)(sd_error *err);
  sd_status (*start)(sd_turn *turn, sd_fuzz_process *out, sd_error *err);
  void (*read_line)(sd_turn *turn, pid_t pid, const char *line);
  // Reads what the engine tells other than in its output. Never blocks.
  void (*read_status)(sd_turn *turn);
  // Ends it once the input at hand is done, or is 0 if it keeps time itself.
  int finish_signal;
  // It talks to the target's process for every input, which is far faster on one core.
  bool wants_one_core;
  // It takes a target that exits for one that passes.
  bool overlooks_exits;
  // Moves what it grew into the corpus, and lists its failing inputs. It needs only the folder, so
  // it also serves for a turn that was killed.
  sd_status (*collect)(const char *folder, const char *corpus, sd_strings *failing, sd_error *err);
  // Whether a failing input's name says that it ran out of time.
  bool (*is_hang)(const char *path);
  // The options between the program and a file for it to run once, with no timer of its own.
  void (*add_rerun_options)(const sd_conditions *conditions, sd_strings *argv);
  // Fills the empty folder `to` with inputs of `from` that together reach the same code.
  sd_status (*prune)(const sd_subject *subject, const sd_conditions *conditions, const char *from,
                     const char *to, bool by_edges_alone, sd_error *err);
} sd_engine;

extern const sd_engine sd_libfuzzer, sd_afl;
static const sd_engine *const sd_engines[SD_ENGINE_COUNT] = {&sd_libfuzzer, &sd_afl};

// SD_ENGINE_COUNT for any other name, and for NULL.
static inline sd_engine_id sd_engine_named(const char *name) {
  sd_engine_id id = 0;
  while (id < SD_ENGINE_COUNT && (!name || strcmp(name, sd_engines[id]->name) != 0)) id++;
  return id;
}
