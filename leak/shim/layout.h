// layout.h: the memory that the census shares with every process under the shim.
//
// It is one sparse memfd: an sd_shared, then an sd_slot for each process. Nothing in it is guarded
// by a lock, so a process may be killed at any instruction. A process claims a slot by locking one
// byte of the file, and only its mapping keeps that lock: exit, exec and SIGKILL all release it.
// Any process can scribble here, so both sides check every index that they read.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "leak/resource.h"

#define SD_CENSUS_VARIABLE "SHAKEDOWN_CENSUS"
// gcc's ASan refuses to start behind another library, and its quarantine would look like growth.
#define SD_CENSUS_ASAN_OPTIONS                                                                     \
  "verify_asan_link_order=0:quarantine_size_mb=0:thread_local_quarantine_size_kb=0"

enum {
  SD_SHARED_FORMAT = 1,
  SD_SLOTS = 4096,
  SD_STACK_DEPTH = 32,
  SD_SITE_BITS = 19,
  SD_SITES = 1 << SD_SITE_BITS,
  SD_EPOCH_BITS = 12,
  SD_CHUNK_SITES = 128,
  SD_LANES = 9, // lane 0 is for every thread that has none of its own
  SD_RECORD_WORDS = 1 << 24,
  SD_INDEX_SIZE = 1 << 21,
  SD_FDS_HINTED = 1 << 16,
  SD_ORIGINS = 1 << 16,
  SD_FILE_LOG_SIZE = 1 << 14,
  SD_LOGGED_PATH_MAX = 500,
};

// Modules, frames and sites are stored once for the whole tree, and named by their position in
// `records`; 0 is none. A module holds its path; a frame a module and an offset into it; a site a
// resource and then its frames, innermost first. Sites also have a number, which indexes tallies.
// The numbers below SD_RESOURCES stand for that resource without a stack.
typedef struct sd_record {
  uint32_t hash;
  uint32_t size; // in words
  uint32_t site; // its number, or 0 in other records
  uint32_t words[];
} sd_record;

// What one site holds. An epoch lasts from one mark to the next, and what was acquired in the
// epoch `epoch` is young. Sums may wrap: a block freed by another thread is taken off another lane.
typedef struct sd_tally {
  uint64_t old_bytes, young_bytes;
  uint32_t old_count, young_count;
  uint32_t epoch;
  uint64_t last_block; // an example, from which the census learns what points to what
} sd_tally;

typedef struct sd_lane {
  uint8_t touched[SD_SITES / SD_CHUNK_SITES]; // spares the census from reading empty pages
  sd_tally tallies[SD_SITES];
} sd_lane;

// Who last made a descriptor. It holds only while the descriptor still has that inode.
typedef struct sd_fd_hint {
  uint32_t site, inode;
} sd_fd_hint;

typedef struct sd_slot {
  _Alignas(4096) sd_fd_hint fds[SD_FDS_HINTED];
  sd_lane lanes[SD_LANES];
} sd_slot;

enum {
  SD_OWNER_SANITIZED = 1,       // the shim stands aside
  SD_OWNER_OTHER_ALLOCATOR = 2, // heap and mappings are not counted
  SD_OWNER_OVERFLOWED = 4,      // a private table was full
  SD_OWNER_OPENCL_LAYER = 8,    // the OpenCL loader took our layer
};

typedef struct sd_owner {
  _Atomic int32_t pid;
  _Atomic uint32_t flags;
  _Atomic uint32_t claims;     // tells this owner from an earlier one with its pid
  _Atomic uint32_t lanes_used; // a bit for each
  _Atomic uint32_t fds_made;
  _Atomic uint32_t shell_site;   // of its latest system() or popen(), which hide the child's pid
  _Atomic uint64_t device_bytes; // the memory of the OpenCL device of its first buffer
} sd_owner;

// At pid % SD_ORIGINS. It outlives the process, so an orphan can be traced to a living ancestor.
typedef struct sd_origin {
  int32_t pid, creator;
  uint32_t site;
} sd_origin;

typedef struct sd_logged_file {
  _Atomic uint32_t sequence; // its position in the log plus one, once it is complete
  uint32_t site;
  int32_t pid;
  char path[SD_LOGGED_PATH_MAX];
} sd_logged_file;

// A thread that prints a line when a sample is wanted waits until the census has read that line.
typedef struct sd_hold {
  uint64_t pipe_inodes[2]; // of the pipes that the census reads; 0 if it reads none
  _Atomic uint64_t lines;  // calls so far that may have printed one
  _Atomic uint64_t from_line;
  _Atomic int64_t from_ns; // a sample is wanted once either is reached
  _Atomic int64_t held_ns;
  _Atomic uint32_t reading;
  _Atomic uint32_t reads; // a futex
} sd_hold;

typedef struct sd_shared {
  _Alignas(4096) uint32_t format;
  _Atomic uint32_t epoch;  // never 0, which is the epoch of an untouched tally
  uint32_t newborn_epochs; // for how long a new process records only the caller of malloc
  _Alignas(64) sd_hold hold;
  _Alignas(64) _Atomic uint32_t slots_used, sites_used, words_used, files_logged;
  sd_owner owners[SD_SLOTS];
  sd_origin origins[SD_ORIGINS];
  sd_logged_file files[SD_FILE_LOG_SIZE];
  uint32_t site_records[SD_SITES];
  _Atomic uint32_t index[SD_INDEX_SIZE];
  uint32_t records[SD_RECORD_WORDS];
} sd_shared;

static inline int64_t sd_slot_offset(uint32_t slot) {
  return (int64_t)(sizeof(sd_shared) + slot * sizeof(sd_slot));
}

// NULL unless the record lies within the table.
static inline const sd_record *sd_shared_record(const sd_shared *shared, uint32_t position) {
  const uint32_t head = sizeof(sd_record) / sizeof(uint32_t);
  if (position == 0 || position > SD_RECORD_WORDS - head) return 0;
  const sd_record *record = (const sd_record *)&shared->records[position];
  return record->size <= SD_RECORD_WORDS - head - position ? record : 0;
}

// A counted heap block ends with a tag: its site, its epoch, the bytes between the size that was
// asked for and the tag, and a check of its address that tells it from an uncounted block.
enum { SD_TAG_SLACK_BITS = 13, SD_TAG_SLACK_MAX = (1 << SD_TAG_SLACK_BITS) - 1 };
enum { SD_TAG_SLACK_SHIFT = SD_SITE_BITS + SD_EPOCH_BITS };
enum { SD_TAG_CHECK_SHIFT = SD_TAG_SLACK_SHIFT + SD_TAG_SLACK_BITS };

static inline uint64_t sd_tag_check(uint64_t block) {
  return (block * UINT64_C(0x9e3779b97f4a7c15)) >> SD_TAG_CHECK_SHIFT | 1;
}
static inline uint32_t sd_tag_site(uint64_t tag) { return tag & (SD_SITES - 1); }

// glibc keeps a chunk's size, with three flags, in the word before the block. Bit 1 marks a chunk
// that is a mapping of its own, which cannot borrow the first word of the next chunk.
static inline uint64_t sd_chunk_usable(uint64_t size_word) {
  return (size_word & ~UINT64_C(7)) - (size_word & 2 ? 16 : 8);
}
