// layout.h: the memory that the census shares with every process under the shim.
//
// It is one sparse memfd: an sd_shared, then an sd_slot for each process. Nothing in it is guarded
// by a lock, so a process may be killed at any instruction. A process claims a slot by locking one
// byte of the file, and only its mapping keeps that lock: exit, exec and SIGKILL all release it.
// Any process can scribble here, so both sides check every index that they read.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "leak/resource.h"
#include "process/arch/x86_64/machine.h"

#define SD_CENSUS_VARIABLE "SHAKEDOWN_CENSUS"
// gcc's ASan refuses to start behind another library, and its quarantine would look like growth.
#define SD_CENSUS_ASAN_OPTIONS                                                                     \
  "verify_asan_link_order=0:quarantine_size_mb=0:thread_local_quarantine_size_kb=0"

enum {
  SD_SHARED_FORMAT = 2,
  SD_SLOTS = 4096,
  SD_STACK_DEPTH = 32, // of native calls in a row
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
  SD_COPIES = 1024,
  SD_COPY_WORDS_MAX = SD_RECORD_WORDS / 8, // of all copies together
};

// Stacks are stored once for the whole tree, as records that are named by their position in
// `records`; 0 is none. The words of each kind of record are:
//
//   a text          its bytes, and a NUL
//   a native frame  the text of its module's path, and an offset into the module
//   a Python frame  the texts of its file and its function, and its line
//   callers         a frame, and the callers of that frame: Python's stacks share their outer parts
//   a site          a resource, callers, and then the native frames that lie inside those
//
// Sites also have a number, which indexes tallies. The numbers below SD_RESOURCES stand for that
// resource without a stack.
enum { SD_NATIVE_FRAME_WORDS = 2, SD_PYTHON_FRAME_WORDS = 3, SD_CALLERS_WORDS = 2 };
enum { SD_SITE_RESOURCE, SD_SITE_CALLERS, SD_SITE_FRAMES };
enum { SD_SITE_WORDS_MAX = SD_SITE_FRAMES + 1 + SD_STACK_DEPTH };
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
  _Alignas(SD_PAGE_SIZE) sd_fd_hint fds[SD_FDS_HINTED];
  sd_lane lanes[SD_LANES];
} sd_slot;

enum {
  SD_OWNER_SANITIZED = 1 << 0,
  SD_OWNER_OTHER_ALLOCATOR = 1 << 1, // heap and mappings are not counted
  SD_OWNER_OVERFLOWED = 1 << 2,      // a private table was full
  SD_OWNER_OPENCL_LAYER = 1 << 3,    // the OpenCL loader took our layer
  SD_OWNER_NO_ROOM = 1 << 4,         // under its limit on addresses or data
  SD_OWNER_LOCKS_MEMORY = 1 << 5,
  SD_OWNER_PYTHON_FRAMES = 1 << 6,
  SD_OWNER_PYTHON_OTHER_ALLOCATOR = 1 << 7, // small objects are not counted one by one
  SD_OWNER_PYTHON_DEBUG = 1 << 8,
  SD_OWNER_PYTHON_UNKNOWN = 1 << 9,
  SD_OWNER_PYTHON_FREE_THREADED = 1 << 10,
  SD_OWNER_CUDA = 1 << 16, // the library that --cuda preloads counts through the shim
  // With any of these the shim has stepped aside, and counts nothing.
  SD_OWNER_ASIDE = SD_OWNER_SANITIZED | SD_OWNER_NO_ROOM | SD_OWNER_LOCKS_MEMORY,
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

// The file of a temporary module, which may be gone by the time that its names are wanted.
typedef struct sd_module_copy {
  _Atomic uint32_t path, bytes; // records
} sd_module_copy;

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
  _Alignas(SD_PAGE_SIZE) uint32_t format;
  uint32_t slot_count;                       // fewer than SD_SLOTS under a limit on file size
  _Atomic uint32_t epoch;                    // never 0, which is the epoch of an untouched tally
  char temporary_folder[SD_LOGGED_PATH_MAX]; // with its last slash
  char unknown_entry_points[256];            // of a device's driver, as a text
  uint32_t newborn_epochs; // for how long a new process records only the caller of malloc
  uint32_t import_epochs;  // for how long a Python module's memory is put down to its import
  _Alignas(SD_CACHE_LINE) sd_hold hold;
  _Alignas(SD_CACHE_LINE) _Atomic uint32_t slots_used, sites_used, words_used, files_logged;
  sd_owner owners[SD_SLOTS];
  // A process in which the shim has stepped aside keeps only what is above.
  _Alignas(SD_PAGE_SIZE) sd_origin origins[SD_ORIGINS];
  sd_logged_file files[SD_FILE_LOG_SIZE];
  _Atomic uint32_t copy_words;
  sd_module_copy copies[SD_COPIES];
  uint32_t site_records[SD_SITES];
  _Atomic uint32_t index[SD_INDEX_SIZE];
  uint32_t records[SD_RECORD_WORDS];
} sd_shared;
enum { SD_SHARED_HEAD_SIZE = offsetof(sd_shared, origins) };

static inline int64_t sd_slot_offset(uint32_t slot) {
  return (int64_t)(sizeof(sd_shared) + slot * sizeof(sd_slot));
}

// From here on, new stacks are stored with fewer frames, so that the last room lasts much longer.
enum { SD_SIXTEENTHS_CROWDED = 10 };
static inline uint32_t sd_shared_sixteenths_full(const sd_shared *shared) {
  uint32_t sites = shared->sites_used / (SD_SITES / 16);
  uint32_t words = shared->words_used / (SD_RECORD_WORDS / 16);
  return sites > words ? sites : words;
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
// that is a mapping of its own, whose last word is usable only from glibc 2.43: we never use it.
static inline uint64_t sd_chunk_usable(uint64_t size_word) {
  return (size_word & ~UINT64_C(7)) - (size_word & 2 ? 16 : 8);
}

// A counted small object of Python's lies just after one of these.
typedef struct sd_object_head {
  uint32_t site;
  uint16_t epoch, size;
  uint64_t check; // of the object's address
} sd_object_head;

static inline uint64_t sd_object_check(uint64_t object) {
  return object ^ UINT64_C(0xd1b54a32d192ed03);
}
