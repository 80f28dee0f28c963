// internal.h: what the parts of the census share.
#pragma once

#include <limits.h>
// The default hash has unmarked fall-throughs, which clang warns of.
#define HASH_FUNCTION HASH_FNV
#include <uthash.h>

#include "leak/census.h"
#include "leak/history.h"
#include "leak/shim/layout.h"

typedef struct sd_counter_key {
  const char *type;
  uint32_t resource, stack, via, padding;
} sd_counter_key;

// Sums up one series during a sample.
typedef struct sd_counter {
  sd_counter_key key;
  sd_series *series;
  sd_amount amount;
  unsigned rises;      // samples so far at which it had more blocks
  uint64_t last_block; // an example from the latest of them
  UT_hash_handle hh;
} sd_counter;

// Any process of the machine: outsiders are remembered so that they are read only once.
typedef struct sd_member {
  pid_t pid;
  bool member, examined;
  size_t listed_at; // the number of samples when it was last in /proc
  sd_proc_stat stat;
  int slot; // -1 without one
  uint32_t claim;
  sd_lifetime *lifetime; // NULL for an outsider or a zombie
  sd_counter *counters;
  SD_LIST(sd_counter *) site_counters; // those of the shim's tallies, by site; NULL for none
  size_t fd_count;
  uint32_t fds_made;
  uint64_t mapped_at_size; // its virtual size when its maps were last read
  sd_amount mapped;
  bool has_opencl, has_cuda;
  bool is_novel; // no process before it had its parent and command line
  UT_hash_handle hh;
} sd_member;

typedef struct sd_file_census sd_file_census;
typedef struct sd_site_names sd_site_names;

struct sd_census {
  int memory_fd, shim_fd;
  sd_shared *shared; // NULL without the shim
  char *no_shim;     // why, if it was wanted
  const sd_slot *slots[SD_SLOTS];
  bool slots_unread;
  bool accepts_uncounted_cuda;
  sd_strings notes;
  sd_strings environment;
  pid_t root, keeper;
  int64_t start_ns;
  sd_member *processes;
  sd_member tree; // the counters of the first lifetime
  sd_file_census *files;
  SD_LIST(sd_lifetime *) hidden; // of the tree, alive, and not in /proc
  bool proc_hides;               // it is mounted with hidepid
  const char *phase;             // of the next sample
  int probes_left;               // of blocks, in this sample
  sd_history history;
};

// counters.c
// The counter's amount is zero at the start of each sample.
sd_counter *sd_counter_of(sd_member *process, sd_counter_key key);
// Records every counter at the latest sample, adds it to `totals`, and zeroes it.
void sd_counters_commit(sd_member *process, size_t sample, sd_amount totals[SD_RESOURCES]);
// For a resource that is known not to have changed.
void sd_counters_repeat(sd_member *process, sd_resource resource);
void sd_counters_free(sd_member *process);

// members.c: brings `processes` and their lifetimes up to date, for the sample just begun.
void sd_census_find_members(sd_census *census);
sd_member *sd_census_member(const sd_census *census, pid_t pid);
void sd_census_forget_processes(sd_census *census);

// shared.c
// Sets `shared` and `environment`, or else `no_shim`.
sd_status sd_census_share(sd_census *census, sd_error *err);
void sd_census_unshare(sd_census *census);
void sd_census_count_age_in_marks(sd_census *census);
// NULL if it has none. Valid until another process's is asked for.
const sd_slot *sd_census_slot(sd_census *census, const sd_member *process);
// The SD_OWNER_ flags of a process that has a slot.
uint32_t sd_census_flags(const sd_census *census, const sd_member *process);

// gaps.c
extern const char sd_no_room_for_shim[], sd_no_slot_for_shim[];
bool sd_shim_sees_memory(const sd_census *census, const sd_member *process);
// Sets the `unseen` of a living member's lifetime.
void sd_explain_gaps(sd_census *census, sd_member *process);
// Adds what was missed in the tree as a whole.
void sd_report_gaps(const sd_census *census, sd_report *report);

// hidden.c
bool sd_proc_hides_processes(void);
// Gives a lifetime to each process of the tree that /proc does not show.
void sd_census_find_hidden(sd_census *census);

// Each of these adds to the counters of a living member, or of the tree.
void sd_count_tallies(sd_census *census, sd_member *process);
void sd_count_descriptors(sd_census *census, sd_member *process);
void sd_count_from_proc(sd_census *census, sd_member *process);
void sd_count_processes(sd_census *census);
void sd_count_files(sd_census *census);

// processes.c: the stack on which `creator` started `child`, or 0 if it did not.
uint32_t sd_stack_of_child(const sd_census *census, pid_t creator, pid_t child);

// links.c: notes which stacks acquired the blocks, children and descriptors that this block refers
// to.
void sd_probe_block(sd_census *census, const sd_member *process, uint64_t block, sd_series *series);

// files.c
sd_file_census *sd_file_census_new(void);
void sd_file_census_free(sd_file_census *files);
// Call it often enough that the shim's log does not wrap.
void sd_census_read_file_log(sd_census *census);
// Why files were missed, or NULL.
const char *sd_file_census_gap(const sd_file_census *files);

// sites.c
typedef struct sd_stack_source {
  void *context;
  // Numbers that are equal for the same call, innermost first. Borrowed for as long as the source.
  const uint32_t *(*calls)(void *context, uint32_t stack, size_t *count);
  // The caller owns the result.
  sd_stack (*resolve)(void *context, uint32_t stack);
} sd_stack_source;
// SD_RESOURCES if there is no such site.
sd_resource sd_site_resource(const sd_shared *shared, uint32_t site);
// The site itself if it has frames, and else 0.
uint32_t sd_site_stack(const sd_shared *shared, uint32_t site);
sd_stack_source sd_site_names_open(const sd_shared *shared);
void sd_site_names_close(sd_stack_source *source);

// limits.c
void sd_read_process_limits(const sd_census *census, sd_member *process);
void sd_read_machine_limits(sd_history *history);
