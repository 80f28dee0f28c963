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
  }
}

void sd_add_python_frames(sd_observer *observer, const sd_pids *pids) {
  static const double PY_SPY_PATIENCE_S = 10;
  sd_deadline deadline = sd_deadline_in(PY_SPY_PATIENCE_S);
  SD_EACH(pid, pids) add_frames(observer, sd_find_process(&observer->snapshot, *pid), deadline);
}
