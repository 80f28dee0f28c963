// history.h: what a census saw, as plain data. A history owns all that it points to.
#pragma once

#include "leak/resource.h"
#include "process/stack.h"

enum {
  SD_TRIALS_MIN = 20,       // that a run or a process must last to be judged
  SD_LIFE_SAMPLES_MIN = 12, // the series of a process that ends with fewer are not kept
};

typedef SD_LIST(uint32_t) sd_ids;
static inline void sd_ids_free(sd_ids *ids) { free(ids->items); }
#define SD_AUTO_IDS SD_CLEANUP(sd_ids_free) sd_ids

typedef struct sd_sample {
  double seconds;
  uint64_t trials; // ended so far
  bool at_mark;
  const char *phase; // a shared text: the one that the job was in since the sample before; or NULL
} sd_sample;

// "Old" is the part that was already there at the mark before: what outlives a whole trial.
typedef enum sd_measure { SD_BYTES, SD_OLD_BYTES, SD_ITEMS, SD_OLD_ITEMS, SD_MEASURES } sd_measure;
typedef struct sd_amount {
  int64_t of[SD_MEASURES];
} sd_amount;

typedef struct sd_change {
  size_t sample;
  sd_amount amount; // from this sample until the next change
} sd_change;

// What one process holds of one resource that one stack acquired. It starts at zero.
typedef struct sd_series {
  sd_resource resource;
  const char *type; // a static or shared text: "sockets", "zombies"; or NULL
  uint32_t stack;   // its id; 0 if there is none
  uint32_t via;     // for an orphan, the stack that started its ancestor; or 0
  pid_t actor;      // the last process to acquire one, if that is not the holder; or 0
  char *example;    // a path or a command, or NULL
  bool is_channel;  // descriptors such as connect a process to its own workers
  SD_LIST(sd_change) changes;
  sd_ids points_to; // the stacks of what its blocks refer to, or its files lie in
} sd_series;

// Samples must come in order. An amount that has not changed takes no room.
void sd_series_record(sd_series *series, size_t sample, sd_amount amount);
sd_amount sd_series_latest(const sd_series *series);
// Adds to `points_to`, unless the stack is there, is 0 or is its own.
void sd_series_link(sd_series *series, uint32_t stack);

// How much more there can be of something.
typedef struct sd_limit {
  const char *name; // a static or shared text; NULL if there is no known limit
  double room;
} sd_limit;

// One program in one process: exec starts another.
typedef struct sd_lifetime {
  pid_t pid, parent;
  char name[64]; // the kernel's
  char *title;   // "python3 tune.py"; NULL if it was too short-lived to be asked
  // Equal for workers that stand in for one another, or 0. The words themselves may be secret.
  uint32_t command_hash;
  size_t first_sample, last_sample;
  bool runs_python;
  bool hides_objects; // its Python keeps them where only resident memory shows them
  char *unseen;       // what the shim could not count here and why, or NULL
  sd_limit fd_limit, address_limit, device_limit;
  SD_LIST(sd_series *) series;
} sd_lifetime;
// Appends a series that has no changes yet.
sd_series *sd_lifetime_add_series(sd_lifetime *lifetime, sd_resource resource, uint32_t stack);
// Frees the series that have not changed after this sample.
void sd_lifetime_drop_settled(sd_lifetime *lifetime, size_t sample);
static inline const char *sd_lifetime_title(const sd_lifetime *lifetime) {
  return lifetime->title ? lifetime->title : lifetime->name;
}
static inline bool sd_lifetimes_are_alike(const sd_lifetime *a, const sd_lifetime *b) {
  return a != b && a->parent == b->parent && a->command_hash && a->command_hash == b->command_hash;
}

// Looking up names is slow, so a stack has frames only once sd_history_name_stack gave it some.
typedef struct sd_history_stack {
  uint32_t id;
  sd_ids calls;  // numbers that are equal for the same call, innermost first
  sd_ids frames; // positions in the history's `frames`
} sd_history_stack;

typedef struct sd_history {
  SD_LIST(sd_sample) samples;
  uint64_t trials; // in all
  bool by_marks;
  // The first stands for the whole tree, and holds what outlives processes, such as files.
  SD_LIST(sd_lifetime *) lifetimes;
  sd_series totals[SD_RESOURCES];
  sd_limit memory_limit, task_limit, file_limit, disk_limit;
  SD_LIST(sd_history_stack) stacks; // in order of their ids
  sd_stack frames;                  // each once
  json_t *frame_index, *texts;      // serve as hash tables
} sd_history;

// Appends a lifetime that begins with the latest sample.
sd_lifetime *sd_history_add_lifetime(sd_history *history, pid_t pid, const char *name);
// The history's one copy of this text, made valid UTF-8. NULL for NULL.
const char *sd_history_share_text(sd_history *history, const char *text);

// `id` must be above those that it has.
sd_history_stack *sd_history_add_stack(sd_history *history, uint32_t id, const uint32_t *calls,
                                       size_t count);
// NULL if there is none.
sd_history_stack *sd_history_find_stack(const sd_history *history, uint32_t id);
void sd_history_name_stack(sd_history *history, sd_history_stack *stack, const sd_stack *names);
// The caller owns the result, which is empty for a stack without names.
sd_stack sd_history_frames(const sd_history *history, uint32_t id);

void sd_history_free(sd_history *history);
#define SD_AUTO_HISTORY SD_CLEANUP(sd_history_free) sd_history
