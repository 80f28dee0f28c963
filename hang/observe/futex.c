// Which primitive a futex belongs to, and who owns it. The memory around the futex gives a first
// answer at no cost; the frames above the call confirm it before any job is ended.
#include <fnmatch.h>
#include <linux/futex.h>
#include <pthread.h>

#include "base/file.h"
#include "hang/observe/sampler.h"

enum {
  TID_MAX = 1 << 22,
  MUTEX_KIND_BITS = 0x3f3,
  MUTEX_ROBUST = 0x10,
  MUTEX_INHERITS_PRIORITY = 0x20,
  NEAR_STACK_BYTES = 4096,
  STACK_WORDS = 192, // searched for a lock's address, from the stack pointer up
};

typedef struct futex_call {
  sd_hang_process *process;
  sd_wait *wait;
  pid_t tid;
  uint64_t address, sp;
  uint32_t value;
  int command;
  sd_thread_sampler *sampler;
} futex_call;

static bool set_owner(const futex_call *f, sd_wait_kind kind, pid_t owner) {
  f->wait->kind = kind;
  if (f->process->sampler->foreign_ids) return true;
  f->wait->target = owner > 0 ? owner : 0;
  f->wait->target_gone = owner <= 0 || (!sd_find_thread(f->process, owner) && !sd_is_alive(owner));
  return true;
}

static bool is_held_mutex(const struct __pthread_mutex_s *mutex) {
  if (mutex->__kind & ~MUTEX_KIND_BITS || mutex->__owner <= 0 || mutex->__owner > TID_MAX)
    return false;
  if (mutex->__kind & (MUTEX_ROBUST | MUTEX_INHERITS_PRIORITY))
    return (mutex->__lock & FUTEX_TID_MASK) == mutex->__owner;
  return mutex->__lock == 2 && mutex->__nusers >= 1;
}

static bool try_mutex(const futex_call *f) {
  struct __pthread_mutex_s mutex;
  if (f->command != FUTEX_LOCK_PI && f->value != 2 && !(f->value & FUTEX_WAITERS)) return false;
  return sd_peek(f->tid, f->address, &mutex, sizeof mutex) && is_held_mutex(&mutex) &&
         set_owner(f, SD_WAIT_MUTEX, mutex.__owner);
}

static bool try_stdio(const futex_call *f) {
  struct {
    int32_t lock, depth;
    uint64_t owner;
  } stream;
  pid_t owner = 0;
  return f->command == FUTEX_WAIT && f->value == 2 &&
         sd_peek(f->tid, f->address, &stream, sizeof stream) && stream.lock == 2 &&
         stream.depth >= 0 && sd_tid_of_pthread(f->process, stream.owner, &owner) &&
         set_owner(f, SD_WAIT_STDIO, owner);
}

// The kernel clears a word in a thread's descriptor when it exits, and a joiner waits for that. The
// word is the thread's id, or from glibc 2.43 a small number that says whether it can be joined.
static bool try_join(const futex_call *f, bool shared) {
  enum { JOIN_STATE_MAX = 3 };
  if (!shared || !f->value || f->value > TID_MAX) return false;
  pid_t joined = f->value > JOIN_STATE_MAX ? (pid_t)f->value
                                           : sd_tid_of_descriptor_around(f->process, f->address);
  return joined && sd_find_thread(f->process, joined) && set_owner(f, SD_WAIT_JOIN, joined);
}

static bool try_rwlock(const futex_call *f) {
  struct __pthread_rwlock_arch_t lock;
  // Its two futexes lie 8 and 12 bytes in.
  if (f->command != FUTEX_WAIT_BITSET || (f->value != 2 && f->value != 3) ||
      !sd_peek(f->tid, (f->address & ~UINT64_C(7)) - 8, &lock, sizeof lock))
    return false;
  if (!lock.__readers || lock.__pad3 || lock.__pad4 || lock.__cur_writer < 0 ||
      lock.__cur_writer > TID_MAX || lock.__flags > 2)
    return false;
  f->wait->kind = SD_WAIT_RWLOCK;
  return !lock.__cur_writer || set_owner(f, SD_WAIT_RWLOCK, lock.__cur_writer);
}

static size_t read_stack_top(const futex_call *f, uint64_t words[STACK_WORDS]) {
  size_t count = STACK_WORDS;
  while (count && !sd_peek(f->tid, f->sp, words, count * sizeof *words)) count /= 2;
  return count;
}

static bool is_python_type(const futex_call *f, uint64_t type, const char *wanted) {
  uint64_t name_address = 0;
  char name[16];
  // The name follows the object's header and a size. A free-threaded build has the longer header.
  for (size_t header = 2 * sizeof type; header <= 4 * sizeof type; header *= 2)
    if (sd_peek(f->tid, type + header + sizeof type, &name_address, sizeof name_address) &&
        sd_peek(f->tid, name_address, name, sizeof name) && strncmp(name, wanted, sizeof name) == 0)
      return true;
  return false;
}

// Either its semaphore's address or a PyMutex comes after the header, and then its owner.
typedef struct python_rlock {
  uint64_t type, lock, owner, depth;
} python_rlock;

static bool try_rlock_object(const futex_call *f, const python_rlock *object) {
  pid_t owner = 0;
  return is_python_type(f, object->type, "_thread.RLock") &&
         sd_tid_of_pthread(f->process, object->owner, &owner) && set_owner(f, SD_WAIT_RLOCK, owner);
}

// The caller's frame points to the RLock.
static bool try_python_rlock(const futex_call *f) {
  uint64_t words[STACK_WORDS];
  size_t count = read_stack_top(f, words);
  for (size_t i = 0; i < count; i++) {
    python_rlock object;
    if (words[i] % 8 == 0 && words[i] > UINT16_MAX &&
        sd_peek(f->tid, words[i] + sizeof words[i], &object, sizeof object) &&
        object.lock == f->address && object.depth && try_rlock_object(f, &object))
      return true;
  }
  return false;
}

// From Python 3.13 a thread waits on a semaphore of its own, which follows the lock's address.
static bool try_parking_lot(const futex_call *f) {
  const uint8_t locked = 1, has_parked = 2;
  uint64_t mutex = 0;
  python_rlock object;
  if (!f->wait->on_stack || !sd_peek(f->tid, f->address - sizeof mutex, &mutex, sizeof mutex) ||
      !sd_peek(f->tid, mutex - sizeof object.type, &object, sizeof object) ||
      !(object.lock & (locked | has_parked)))
    return false;
  f->sampler->python_mutex = mutex;
  if (is_python_type(f, object.type, "_thread.lock")) f->wait->kind = SD_WAIT_PYTHON_LOCK;
  else try_rlock_object(f, &object);
  return true;
}

static bool try_semaphore(const futex_call *f, bool settled) {
  struct {
    uint32_t value, waiters, sharing;
  } semaphore;
  if (f->command != FUTEX_WAIT_BITSET || f->value || f->address % 8 ||
      !sd_peek(f->tid, f->address, &semaphore, sizeof semaphore) || !semaphore.waiters ||
      semaphore.waiters > UINT16_MAX || (semaphore.sharing & ~(uint32_t)FUTEX_PRIVATE_FLAG))
    return false;
  f->wait->kind = SD_WAIT_SEMAPHORE;
  if (settled && f->process->sampler->python && !try_parking_lot(f)) try_python_rlock(f);
  return true;
}

// When the kernel says that a priority-inheriting mutex would deadlock or has a dead owner, glibc
// parks the thread for ever on a zero in its own frame, and keeps no trace of the mutex.
static bool try_parked(const futex_call *f, bool shared) {
  enum { PARKING_DISTANCE = 128 };
  bool waits = f->command == FUTEX_WAIT_BITSET || f->command == FUTEX_WAIT; // 2.31 uses the second
  if (shared || f->wait->timed || !waits || f->value || f->address - f->sp > PARKING_DISTANCE)
    return false;
  f->wait->kind = SD_WAIT_MUTEX;
  return f->wait->target_gone = true;
}

void sd_decode_futex(sd_hang_process *process, sd_thread *thread) {
  sd_thread_sampler *sampler = thread->sampler;
  const uint64_t *args = sampler->call.args;
  sd_wait *wait = &thread->wait;
  futex_call f = {process,
                  wait,
                  thread->tid,
                  args[0],
                  sampler->call.sp,
                  (uint32_t)args[2],
                  (int)args[1] & FUTEX_CMD_MASK,
                  sampler};
  sampler->python_mutex = 0;
  if (f.command == FUTEX_LOCK_PI2) f.command = FUTEX_LOCK_PI;
  sampler->shared_futex = !(args[1] & FUTEX_PRIVATE_FLAG);
  wait->kind = SD_WAIT_FUTEX;
  wait->timed = args[3];
  wait->address = f.address;
  wait->on_stack = f.address - f.sp < NEAR_STACK_BYTES;
  wait->target = 0;
  wait->target_gone = false;
  // The locks of a thread that has just run do not matter yet.
  if (sampler->settled || wait->timed || process->has_timer)
    (void)(try_mutex(&f) || try_stdio(&f) || try_join(&f, sampler->shared_futex) ||
           try_rwlock(&f) || try_semaphore(&f, sampler->settled) ||
           try_parked(&f, sampler->shared_futex));
  sd_refine_futex(process, thread);
}

static bool is_in_libc(const sd_frame *frame) {
  const char *name = frame->module ? sd_base_name(frame->module) : "";
  return fnmatch("libc[.-]*", name, 0) == 0 || fnmatch("libpthread[.-]*", name, 0) == 0;
}

// How many frames to search for a caller that is `beyond` frames above the C library. How deep its
// own go depends on its version, and a static one cannot be told from the program.
static size_t depth_of_caller(const sd_thread *thread, size_t beyond) {
  enum { USUAL_LIBC_DEPTH = 3 };
  size_t depth = 0;
  while (depth < thread->stack.frames.count && is_in_libc(&thread->stack.frames.items[depth]))
    depth++;
  return (depth > USUAL_LIBC_DEPTH ? depth : USUAL_LIBC_DEPTH) + beyond;
}

static bool called_from(const sd_thread *thread, const char *function) {
  return sd_find_frame(thread, false, depth_of_caller(thread, 1), function, "*");
}

// Another lock may happen to look like one of glibc's. Code with no names gets the benefit of the
// doubt, since a program's own locks go through syscall(), which always has one.
static bool frames_contradict(const sd_thread *thread) {
  bool named = thread->stack.frames.items[0].function;
  if (sd_find_frame(thread, false, 1, "*", "*/lib*omp*")) return true;
  if (sd_is_parked(&thread->wait))
    return named ? !called_from(thread, "*pthread_mutex_*")
                 : !is_in_libc(&thread->stack.frames.items[0]);
  if (thread->wait.kind == SD_WAIT_RWLOCK)
    return named && !called_from(thread, "*pthread_rwlock_*");
  if (thread->wait.kind == SD_WAIT_MUTEX && named)
    return !called_from(thread, "*pthread_mutex_*") && !called_from(thread, "*pthread_cond_*");
  return sd_find_frame(thread, false, 1, "syscall", "*") || called_from(thread, "*barrier_wait*");
}

static pid_t holder_of_gil(const sd_hang_process *process, const sd_thread *waiter) {
  SD_EACH(thread, &process->threads) {
    if (thread != waiter && thread->sampler->holds_gil) return thread->tid;
  }
  return 0;
}

bool sd_is_in_python_join(const sd_thread *thread) {
  static const char *const joins[] = {"_wait_for_tstate_lock", "join", "_shutdown"};
  for (size_t i = 0; i < SD_COUNT(joins); i++)
    if (sd_find_frame(thread, true, 1, joins[i], "*/threading.py")) return true;
  return false;
}

static sd_wait_kind ownerless_kind(const sd_hang_process *process, const sd_thread *thread) {
  if (sd_is_in_python_join(thread)) return SD_WAIT_JOIN;
  if (sd_find_frame(thread, false, 2, "*", "*/lib*omp*")) return SD_WAIT_OPENMP;
  if (called_from(thread, "*pthread_cond_*")) return SD_WAIT_CONDITION;
  if (called_from(thread, "*barrier_wait*")) return SD_WAIT_BARRIER;
  if (sd_find_frame(thread, true, 1, "wait", "*/threading.py")) return SD_WAIT_CONDITION;
  if (process->sampler->python && !thread->sampler->shared_futex &&
      called_from(thread, "PyThread_acquire_lock*"))
    return SD_WAIT_PYTHON_LOCK;
  if (thread->wait.kind == SD_WAIT_PYTHON_LOCK) return SD_WAIT_PYTHON_LOCK;
  return called_from(thread, "*sem_*wait*") ? SD_WAIT_SEMAPHORE : thread->wait.kind;
}

void sd_refine_futex(const sd_hang_process *process, sd_thread *thread) {
  sd_wait *wait = &thread->wait;
  // glibc 2.28 parks a thread, as in try_parked, by calling pause.
  if (wait->kind == SD_WAIT_SIGNAL && called_from(thread, "*pthread_mutex_*") &&
      sd_find_frame(thread, false, 1, "*pause_nocancel*", "*")) {
    wait->kind = SD_WAIT_MUTEX;
    wait->target_gone = true;
  }
  if (!sd_is_futex_wait(wait->kind) || thread->stack.frames.count == 0) return;
  if (!sd_is_ownerless(wait->kind) && frames_contradict(thread)) {
    wait->kind = SD_WAIT_FUTEX;
    wait->target = 0;
    wait->target_gone = false;
  }
  if (!sd_is_ownerless(wait->kind)) return;
  wait->kind = ownerless_kind(process, thread);
  wait->joined = wait->kind == SD_WAIT_JOIN ? thread->sampler->joined : 0;
  size_t gil_depth = depth_of_caller(thread, 3);
  bool wants_gil = sd_find_frame(thread, false, gil_depth, "take_gil*", "*") ||
                   sd_find_frame(thread, false, gil_depth, "PyEval_[RA]*Thread", "*");
  if (wants_gil && holder_of_gil(process, thread)) {
    wait->kind = SD_WAIT_GIL;
    wait->target = holder_of_gil(process, thread);
  }
}
