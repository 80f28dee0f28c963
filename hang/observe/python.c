// Gives each thread its Python frames, read without pausing the process.
#include "hang/observe/sampler.h"
#include "process/python/threads.h"

static void replace_stack(sd_thread *thread, sd_stack stack) {
  sd_stack_free(&thread->stack);
  thread->stack = stack;
}

void sd_set_native_frames(sd_thread *thread, sd_stack *native) {
  SD_AUTO_STACK python = {0};
  SD_EACH(frame, &thread->stack.frames) {
    if (frame->python) sd_stack_add_frame(&python, frame);
  }
  replace_stack(thread, sd_stack_interleave(native, &python));
  sd_stack_free(native);
}

static sd_thread *find_thread(sd_hang_process *process, const sd_py_threads *all,
                              const sd_py_thread *python) {
  // This needs no ids, which an unfamiliar libc hides and a pid namespace changes.
  if (process->threads.count == 1 && all->count == 1) return process->threads.items;
  pid_t tid = 0;
  return sd_find_thread(process,
                        sd_tid_of_pthread(process, python->pthread, &tid) ? tid : python->tid);
}

// Until 3.12 a thread's state has a weak reference to the lock that is released when it ends.
static bool releases_at_end(pid_t reader, uint64_t state, uint64_t semaphore) {
  enum { STATE_WORDS = 40, AFTER_HEADER = 16 };
  uint64_t words[STATE_WORDS], lock = 0, its_semaphore = 0;
  if (!sd_peek(reader, state, words, sizeof words)) return false;
  for (size_t i = 0; i < STATE_WORDS; i++)
    if (words[i] > UINT16_MAX && sd_peek(reader, words[i] + AFTER_HEADER, &lock, sizeof lock) &&
        sd_peek(reader, lock + AFTER_HEADER, &its_semaphore, sizeof its_semaphore) &&
        its_semaphore == semaphore)
      return true;
  return false;
}

// Later a joiner waits for a flag in the thread's handle, a little after its pthread_t.
static bool precedes(pid_t reader, uint64_t pthread, uint64_t flag) {
  uint64_t words[6];
  if (!sd_peek(reader, (flag & ~UINT64_C(7)) - sizeof words, words, sizeof words)) return false;
  for (size_t i = 0; i < SD_COUNT(words); i++)
    if (words[i] == pthread) return true;
  return false;
}

static void find_joined(sd_hang_process *process, const sd_py_threads *all, sd_thread *joiner) {
  enum { EXAMINED_MAX = 256 };
  if (!sd_is_futex_wait(joiner->wait.kind) || !sd_is_in_python_join(joiner)) return;
  uint64_t flag = joiner->sampler->python_mutex;
  for (size_t i = 0; i < all->count && i < EXAMINED_MAX; i++) {
    const sd_py_thread *python = &all->items[i];
    const sd_thread *thread = find_thread(process, all, python);
    if (thread && thread != joiner &&
        (flag ? precedes(joiner->tid, python->pthread, flag)
              : releases_at_end(joiner->tid, python->state, joiner->wait.address)))
      joiner->sampler->joined = thread->tid;
  }
}

static void add_frames(sd_observer *observer, sd_hang_process *process, sd_deadline deadline) {
  SD_AUTO_PY_THREADS threads = {0};
  pid_t reader = sd_live_tid(process);
  const char *why = sd_py_why_unreadable(
      sd_py_read_process(reader, sd_buffer_text(&process->sampler->maps), &threads));
  if (why && !sd_py_ask_py_spy(reader, deadline, &threads) && sd_is_alive(reader))
    sd_add_note(observer,
                "Python frames are missing, since %s\n"
                "  py-spy may read them, if it is on PATH: pip install py-spy",
                why);
  SD_EACH(thread, &process->threads) thread->sampler->holds_gil = false;
  SD_EACH(python, &threads) {
    sd_thread *thread = find_thread(process, &threads, python);
    if (!thread) continue;
    thread->sampler->holds_gil |= python->holds_gil;
    if (!sd_find_frame(thread, true, 1, "*", "*"))
      replace_stack(thread, sd_stack_interleave(&thread->stack, &python->stack));
    if (!thread->sampler->joined) find_joined(process, &threads, thread);
  }
}

void sd_add_python_frames(sd_observer *observer, const sd_pids *pids) {
  static const double PY_SPY_PATIENCE_S = 10;
  sd_deadline deadline = sd_deadline_in(PY_SPY_PATIENCE_S);
  SD_EACH(pid, pids) add_frames(observer, sd_find_process(&observer->snapshot, *pid), deadline);
}
