// history.h: what a census saw, as plain data. A history owns all that it points to.
#pragma once

#include "leak/resource.h"
#include "process/stack.h"

typedef struct sd_sample {
  double seconds;
  uint64_t trials; // ended so far
  bool at_mark;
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
  const char *type; // static: "sockets", "zombies"; or NULL
  uint32_t stack;   // for the sd_stack_source; 0 if there is none
  uint32_t via;     // for an orphan, the stack that started its ancestor; or 0
  pid_t actor;      // the last process to acquire one, if that is not the holder; or 0
  char *example;    // a path or a command, or NULL
  bool is_channel;  // descriptors such as connect a process to its own workers
  SD_LIST(sd_change) changes;
  SD_LIST(uint32_t) points_to; // the stacks of what its blocks refer to, or its files lie in
} sd_series;

// Samples must come in order. An amount that has not changed takes no room.
void sd_series_record(sd_series *series, size_t sample, sd_amount amount);
sd_amount sd_series_latest(const sd_series *series);
// Adds to `points_to`, unless the stack is there, is 0 or is its own.
void sd_series_link(sd_series *series, uint32_t stack);

// How much more there can be of something. `name` is static, and NULL if there is no known limit.
typedef struct sd_limit {
  const char *name;
  double room;
} sd_limit;

// One program in one process: exec starts another.
typedef struct sd_lifetime {
  pid_t pid;
  char name[64];
  size_t first_sample, last_sample;
  bool runs_python;
  char *unseen; // what the shim could not count here and why, or NULL
  sd_limit fd_limit, address_limit, device_limit;
  SD_LIST(sd_series *) series;
} sd_lifetime;
// Appends a series that has no changes yet.
sd_series *sd_lifetime_add_series(sd_lifetime *lifetime, sd_resource resource, uint32_t stack);
void sd_lifetime_drop_series(sd_lifetime *lifetime);

// Stacks are many and names are dear, so the judge asks for those that it needs.
typedef struct sd_stack_source {
  void *context;
  // Numbers that are equal for the same call, innermost first. Borrowed for as long as the source.
  const uint32_t *(*calls)(void *context, uint32_t stack, size_t *count);
  // The caller owns the result.
  sd_stack (*resolve)(void *context, uint32_t stack);
} sd_stack_source;

typedef struct sd_history {
  SD_LIST(sd_sample) samples;
  uint64_t trials; // in all
  bool by_marks;
  // The first stands for the whole tree, and holds what outlives processes, such as files.
  SD_LIST(sd_lifetime *) lifetimes;
  sd_series totals[SD_RESOURCES];
  sd_limit memory_limit, task_limit, file_limit, disk_limit;
} sd_history;

// Appends a lifetime that begins with the latest sample.
sd_lifetime *sd_history_add_lifetime(sd_history *history, pid_t pid, const char *name);
void sd_history_free(sd_history *history);
