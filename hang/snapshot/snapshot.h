// snapshot.h: all that was seen of a process tree, as plain data. It owns what it points to.
// The observer writes it; the diagnosis reads it and nothing else.
#pragma once

#include "process/descriptors.h"
#include "process/sockets.h"
#include "process/stack.h"

typedef enum sd_activity {
  SD_RUNNING, // or ready to run
  SD_BLOCKED,
  SD_SPINNING, // in a loop that changes no register and no memory
  SD_STOPPED,
  SD_TRACED,
  SD_IN_DRIVER, // uninterruptible sleep
  SD_HIDDEN,    // we may not see what it waits for
  SD_FROZEN,    // with its cgroup
} sd_activity;

typedef enum sd_wait_kind {
  SD_WAIT_UNKNOWN, // a system call that we do not model
  SD_WAIT_SLEEP,
  SD_WAIT_SIGNAL,
  SD_WAIT_CHILD,
  SD_WAIT_DESCRIPTORS,
  SD_WAIT_FILE_LOCK,
  SD_WAIT_FIFO_OPEN,
  SD_WAIT_IPC_OBJECT, // a System V object or a message queue
  SD_WAIT_MUTEX,
  SD_WAIT_RWLOCK,
  SD_WAIT_STDIO,
  SD_WAIT_RLOCK,
  SD_WAIT_GIL,
  SD_WAIT_JOIN,
  SD_WAIT_CONDITION,
  SD_WAIT_SEMAPHORE,
  SD_WAIT_BARRIER,
  SD_WAIT_OPENMP,
  SD_WAIT_PYTHON_LOCK,
  SD_WAIT_FUTEX,
} sd_wait_kind;

typedef struct sd_awaited {
  int fd;
  bool writes; // else it reads
} sd_awaited;

typedef enum sd_lock_style { SD_LOCK_FLOCK, SD_LOCK_POSIX, SD_LOCK_OFD } sd_lock_style;

typedef struct sd_file_lock {
  sd_lock_style style;
  int fd;
  bool exclusive;
  uint64_t first, last; // bytes
  pid_t taker;          // 0 when the kernel does not say
  bool taker_gone;
} sd_file_lock;

typedef struct sd_wait {
  sd_wait_kind kind;
  bool timed;
  char call[24];
  pid_t target;     // the awaited child, the lock's owner or the joined thread; 0 for any or none
  bool target_gone; // no such thread lives, in the tree or outside it
  pid_t joined;     // the thread that a Python join seems to be for; only ever shown, not relied on
  uint64_t address; // of the futex
  uint64_t memory;  // the shared memory that holds the futex, or 0
  bool on_stack;    // the futex is a local variable of one of its innermost calls
  uint64_t size;    // the bytes that a plain read asks for
  SD_LIST(sd_awaited) fds;
  sd_file_lock lock;
} sd_wait;

typedef enum sd_retry_kind {
  SD_RETRY_UNKNOWN,
  SD_RETRY_LOCK,    // it is refused a file lock
  SD_RETRY_CREATE,  // it cannot create a file, since that exists
  SD_RETRY_PRESENT, // it finds that a file is still there
  SD_RETRY_ABSENT,  // or that it is not there yet
  SD_RETRY_CHILD,   // it asks whether a child has exited
} sd_retry_kind;

// What a thread that polls tried in one lap of its loop.
typedef struct sd_retry {
  sd_retry_kind kind;
  char *path;
  uint64_t object; // of the file
  double file_age_s;
  sd_file_lock lock;
  pid_t child; // 0 for any
} sd_retry;

typedef enum sd_device_role {
  SD_ROLE_NONE,
  SD_ROLE_DRIVER_IDLE, // a thread of CUDA's driver, in its usual wait
  SD_ROLE_CALLBACK,    // such a thread, in a function of the program's
  SD_ROLE_AWAITS_CUDA,
  SD_ROLE_AWAITS_OPENCL,
} sd_device_role;

// Like launches that were not seen to finish.
typedef struct sd_launch {
  char *name;
  char grid[36], block[36]; // "64x1x1"; empty for a graph
  uint64_t stream;          // 0 for a default one
  int count;
} sd_launch;

typedef struct sd_thread {
  pid_t tid;
  sd_activity activity;
  sd_wait wait;     // while blocked
  sd_retry retry;   // unknown unless asked for
  double still_s;   // since it last ran, or began to spin
  double same_s;    // since it last worked or moved to another wait
  int wakeups;      // looks within same_s by which it had run
  double burning_s; // for how long it has wanted the CPU
  double silent_s;  // since it last wrote anything
  bool yields;      // it was caught in sched_yield
  sd_device_role device_role;
  bool polls_device;                 // it keeps asking whether the device has finished
  double device_s;                   // for how long it has waited for the device
  sd_stack stack;                    // empty unless asked for
  struct sd_thread_sampler *sampler; // the observer's own, which it frees; never saved or judged
} sd_thread;

typedef struct sd_shared_memory {
  uint64_t object;
  bool named;     // so that anyone may open it; or it is a device's
  bool by_handle; // whoever the job gives its id or made-up name can map it later
  bool outside;   // someone who is not in the snapshot maps it
} sd_shared_memory;

// A thread of an ancestor that a fork did not carry over.
typedef struct sd_lost_thread {
  pid_t tid; // 0 if it has since ended there too
  uint64_t routine;
  char *routine_name;
  bool was_woken; // the child has raised its copy of the futex on which that thread sleeps
} sd_lost_thread;

typedef struct sd_hang_process {
  pid_t pid, parent;
  char name[64];
  double age_s;
  double burning_s;    // as a thread's, for all of them together
  bool outside;        // found by following a wait out of the tree
  bool adopted;        // its first parent is gone
  bool forked;         // and has not run exec since
  bool fork_server;    // of Python's multiprocessing: it starts workers, and reports their exits
  bool hidden;         // its descriptors cannot be read
  bool receiving;      // descriptors are on their way to it through a socket
  bool has_timer;      // it catches SIGALRM or has a POSIX timer
  bool doomed;         // an alarm or POSIX timer may end it
  bool kernel_signals; // it uses io_uring, AIO or a device, which can raise its eventfds
  bool uses_cuda;
  bool logs_launches;         // it runs under --cuda
  bool logs_opencl;           // it has our OpenCL layer
  bool awaits_callback;       // it has queued one, which has yet to start
  int unfinished;             // launches, of which `launches` has the first few sorts and the last
  uint64_t caught;            // SD_SIGNAL_BIT of each signal, but for Python's SIGINT
  SD_LIST(sd_thread) threads; // the leader first
  SD_LIST(sd_descriptor) descriptors; // by fd
  SD_LIST(sd_file_lock) locks;
  SD_LIST(sd_shared_memory) memories;
  SD_LIST(sd_lost_thread) lost;
  SD_LIST(sd_launch) launches;
  struct sd_process_sampler *sampler; // as a thread's
} sd_hang_process;

typedef struct sd_held_object {
  uint64_t object;
} sd_held_object;

typedef struct sd_ended {
  pid_t pid; // 0 for a child that came and went between two looks
  pid_t parent;
  char name[64];
  double ago_s;
  bool undated; // it was dead at the first look, so `ago_s` is only the least
  bool status_known;
  int wait_status;
  double lived_s; // it began at most this long before its death was noticed
  bool held_known;
  SD_LIST(sd_held_object) held; // its descriptors' objects and its shared memory, in order
} sd_ended;

typedef struct sd_snapshot {
  pid_t root;
  double watched_s;
  SD_LIST(sd_hang_process) processes; // by pid
  sd_sockets sockets;                 // by inode
  SD_LIST(sd_ended) deaths;           // the latest, oldest first
  sd_strings unseen;                  // what kept us from judging, and how to allow it
  sd_strings notes;                   // what only makes the report poorer
} sd_snapshot;

void sd_retry_clear(sd_retry *retry);
void sd_thread_free(sd_thread *thread);
void sd_descriptors_clear(sd_hang_process *process);
void sd_lost_threads_clear(sd_hang_process *process);
void sd_launches_clear(sd_hang_process *process);
void sd_hang_process_free(sd_hang_process *process);
void sd_snapshot_free(sd_snapshot *snapshot);
#define SD_AUTO_SNAPSHOT SD_CLEANUP(sd_snapshot_free) sd_snapshot

// Puts processes, descriptors and sockets in the order that the look-ups need.
void sd_snapshot_sort(sd_snapshot *snapshot);

// NULL when there is none.
sd_hang_process *sd_find_process(const sd_snapshot *snapshot, pid_t pid);
sd_thread *sd_find_thread(const sd_hang_process *process, pid_t tid);
sd_descriptor *sd_find_descriptor(const sd_hang_process *process, int fd);
const sd_socket *sd_find_socket(const sd_snapshot *snapshot, uint64_t inode);
// The socket behind a descriptor, which may be NULL or of another kind.
const sd_socket *sd_socket_of(const sd_snapshot *snapshot, const sd_descriptor *descriptor);
// The object whose holders can end a wait on this descriptor, or 0.
uint64_t sd_other_end(const sd_snapshot *snapshot, const sd_descriptor *descriptor);
bool sd_is_ancestor(const sd_snapshot *snapshot, const sd_hang_process *ancestor,
                    const sd_hang_process *process);
// The first frame whose function and file match these shell patterns, among the innermost `depth`
// of its language.
const sd_frame *sd_find_frame(const sd_thread *thread, bool python, size_t depth,
                              const char *function, const char *file);

bool sd_is_futex_wait(sd_wait_kind kind);
// A futex that records no owner, so that any thread which maps it may end the wait.
bool sd_is_ownerless(sd_wait_kind kind);
// A lock or a join, which someone in particular must release.
bool sd_is_lock_wait(sd_wait_kind kind);
// The kernel refused it a priority-inheriting mutex, and which one is not known.
static inline bool sd_is_parked(const sd_wait *wait) {
  return wait->kind == SD_WAIT_MUTEX && !wait->target && wait->target_gone;
}
static inline bool sd_waits_for(const sd_thread *thread, sd_wait_kind kind) {
  return thread->activity == SD_BLOCKED && thread->wait.kind == kind;
}
// It comes back to the same sleep again and again.
static inline bool sd_sleeps_in_loop(const sd_thread *thread) {
  return sd_waits_for(thread, SD_WAIT_SLEEP) && thread->wakeups >= 2;
}
static inline bool sd_awaits_device(const sd_thread *thread) {
  return thread->polls_device || thread->device_role == SD_ROLE_AWAITS_CUDA ||
         thread->device_role == SD_ROLE_AWAITS_OPENCL;
}
// By a signal, a debugger or a frozen cgroup.
static inline bool sd_is_stopped(const sd_thread *thread) {
  return thread->activity == SD_STOPPED || thread->activity == SD_TRACED ||
         thread->activity == SD_FROZEN;
}
// The file lock that it waits or polls for, or NULL.
static inline const sd_file_lock *sd_wanted_file_lock(const sd_thread *thread) {
  if (thread->retry.kind == SD_RETRY_LOCK) return &thread->retry.lock;
  return sd_waits_for(thread, SD_WAIT_FILE_LOCK) ? &thread->wait.lock : NULL;
}
static inline bool sd_is_older(double age_s, const sd_hang_process *process) {
  const double clock_tick_s = 0.02; // start times are no finer
  return age_s > process->age_s + clock_tick_s;
}
// It was killed, or exited with an error. Accepts NULL.
static inline bool sd_died_badly(const sd_ended *death) { return death && death->wait_status; }
