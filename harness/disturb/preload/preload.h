// preload.h: what the parts of the preloaded library share.
//
// It lives in other people's programs, in signal handlers and after vfork. It never allocates,
// takes no lock, keeps no descriptor, and leaves errno alone unless it fails a call on purpose.
#pragma once

#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "disturb/layout.h"
#include "process/arch/x86_64/disturb.h"

#define EXPORT __attribute__((visibility("default")))
#define BIT(action) (1U << (action))

#pragma GCC visibility push(hidden)

// attach.c

// The definition that ours hides. They are looked up at start-up, since dlsym is not safe later.
typedef struct hidden_symbol {
  const char *name;
  void *address;
} hidden_symbol;
void *look_up(hidden_symbol *symbol);
#define NEXT(function)                                                                             \
  ({                                                                                               \
    static hidden_symbol symbol __attribute__((section("hidden_symbols"), used)) = {#function};    \
    (__typeof__(&function))(symbol.address ? symbol.address : look_up(&symbol));                   \
  })

// The kernel zeroes this in a forked child.
typedef struct process_state {
  pid_t pid;
  uint32_t number; // in shared->processes
  uint32_t steps;  // a bit for each that names this process
  _Atomic uint32_t calls_recorded;
} process_state;

enum { LOCKS_TRACKED = 8, SITE_COUNTERS = 512 };

typedef struct own_thread {
  pid_t pid;   // of the process that the rest is for
  bool inside; // the library, so that a signal handler's calls pass straight through
  bool may_be_vfork_child;
  sd_shared_thread *slot;
  uintptr_t first_frame;
  uint32_t children, lock_count;
  const void *locks[LOCKS_TRACKED], *last_released;
  uint16_t visits[SITE_COUNTERS];
} own_thread;

extern sd_disturb_memory *shared; // NULL outside a disturbed job
extern process_state *process;
extern __thread own_thread thread __attribute__((tls_model("initial-exec")));
extern const char *library_path;
extern char memory_setting[]; // "SHAKEDOWN_DISTURB=..."

// Whether this thread's calls may be disturbed now.
bool is_active(void);
// 0 if it is not of the job.
uint32_t find_process(pid_t pid);
// Gives a child of this process its place in the tree, unless it has one.
void adopt(pid_t child);
int64_t now_ns(void);

// python.c

void python_attach(void);
bool is_interpreter(uintptr_t address);
// Mixes the innermost `depth` frames into *hash, copies them to `out` unless that is NULL, and
// returns how many there were.
uint32_t python_frames(uint32_t depth, uint64_t *hash, sd_shared_frame *out);
// Whether the interpreter itself is starting, ending, or reading a module.
bool python_is_housekeeping(void);
// Whether `threading` is taking a lock of its own making: to start a thread, or to sleep on.
bool python_lock_is_internal(void);
// Before Python starts a thread. From 3.13 its locks make no call, so they need a hook to be turns.
void python_hook_locks(void);
// Lets other Python threads run, if this one has the GIL. Pass the result to python_take_gil.
void *python_drop_gil(void);
void python_take_gil(void *state);

// stacks.c: a hash of the calling stack that is the same in every run. With `out`, also its frames.
uint64_t hash_stack(const char *call, sd_shared_step *out);

// points.c

typedef struct call {
  const char *name;
  int error;          // with which it can fail in life, or 0
  const char *object; // "a pipe", or NULL
  bool blocks;        // so that a signal can interrupt it
  bool never_restarts;
  unsigned possible; // actions beyond those that the fields above imply
  size_t size;
  sd_step_action action;
  sd_shared_step *step;
  pid_t pid; // of the process that chose the action
} call;

bool is_recording(void);
// Whether begin_call could do anything. It is cheap, and describing a call may not be.
bool is_wanted(const char *name);
// Records the call, chooses its action, and carries out one that comes before it. False, with errno
// set, if the call is to fail.
bool begin_call(call *it);
// Says that the call's action is under way. It must come before anything that the job can notice,
// which may get this process killed.
void note_step(const call *it, size_t moved);
// Does not return if the action is a kill or a freeze.
void strike(const call *it);
void end_call(call *it);

// Runs `expression` as a point, or yields `failure`. The rest are fields of `call`.
#define AT_POINT(expression, failure, ...)                                                         \
  ({                                                                                               \
    call it = {__VA_ARGS__, .action = SD_NO_ACTION};                                               \
    __typeof__(expression) outcome =                                                               \
        !is_wanted(it.name) || begin_call(&it) ? (expression) : (failure);                         \
    end_call(&it);                                                                                 \
    outcome;                                                                                       \
  })

// descriptors.c

typedef enum channel_kind { OTHER_CHANNEL, OWN_FILE, OWN_PIPE, OWN_UNIX, OWN_TCP } channel_kind;
typedef struct channel {
  channel_kind kind;
  uint64_t inode;
} channel;
// A socket is the job's own if it is a stream whose other end is in the job too.
channel examine_descriptor(int fd);
bool is_blocking(int fd);
void reset_connection(int fd);
extern bool uses_edge_triggers;

static inline void set_add(sd_shared_set set, uint64_t item) {
  set[item % SD_DISTURB_SET_BITS / 64] |= UINT64_C(1) << item % 64;
}
static inline bool set_has(sd_shared_set set, uint64_t item) {
  return set[item % SD_DISTURB_SET_BITS / 64] >> item % 64 & 1;
}

// schedule.c

typedef enum turn_kind {
  TURN_WOKEN,    // it may have been asleep, and keeps the priority that it had
  TURN_RELEASED, // it has let go of a lock, or has woken or made another thread
  TURN_ORDINARY, // about to take, wait or send
  TURN_SUSPECT,  // about to take a lock while it holds another, or that it has just let go of
  TURN_REVERSED, // about to take two locks in the order opposite to one that was seen
} turn_kind;

static inline bool is_scheduled(void) { return shared && shared->schedule.on; }
// NULL if there are too many threads.
sd_shared_thread *new_thread_slot(uint64_t name, pid_t tid);
void free_thread_slot(sd_shared_thread *slot);
// `object` is the lock or the like; NULL stands for all of the kernel's, as pipes and signals.
void take_turn_at(turn_kind kind, const void *object, uintptr_t address, bool may_drop_gil);
#define CALLER ((uintptr_t)__builtin_return_address(0))
#define TAKE_TURN(kind) (is_scheduled() ? take_turn_at(kind, NULL, CALLER, false) : (void)0)
// Runs `expression` between two turns.
#define IN_TURN(before, object, expression, after)                                                 \
  ({                                                                                               \
    if (is_scheduled()) take_turn_at(before, object, CALLER, false);                               \
    __auto_type in_turn = (expression);                                                            \
    if (is_scheduled()) take_turn_at(after, NULL, ~CALLER, false);                                 \
    in_turn;                                                                                       \
  })
#define WAITS(expression) IN_TURN(TURN_ORDINARY, NULL, expression, TURN_WOKEN)
#define WAKES(expression) IN_TURN(TURN_ORDINARY, NULL, expression, TURN_RELEASED)

#pragma GCC visibility pop
