// Python frames, from py-spy, which reads them without pausing the process.
#include <sys/mman.h>

#include "base/file.h"
#include "base/io.h"
#include "hang/observe/trail.h"

enum { AT_ONCE = 8, DUMP_SIZE_MAX = 16 << 20, PYTHON_FRAMES_MAX = 128 };
static const double PATIENCE_S = 20;

static bool is_evaluator(const sd_frame *frame) {
  return frame->function && strstr(frame->function, "PyEval_Eval");
}

// The native frames up to the interpreter, then Python's, then any extension that called them.
static sd_stack interleave(const sd_stack *native, const sd_stack *python) {
  sd_stack merged = {0};
  bool any_python = false, placed = false;
  SD_EACH(frame, &python->frames) any_python |= frame->python;
  for (size_t i = 0; i <= native->frames.count; i++) {
    const sd_frame *frame = i < native->frames.count ? &native->frames.items[i] : NULL;
    if (any_python && !placed && (!frame || is_evaluator(frame))) {
      SD_EACH(python_frame, &python->frames) {
        if (python_frame->python) sd_stack_add_frame(&merged, python_frame);
      }
      placed = true;
    }
    if (frame && !frame->python && (!placed || sd_frame_is_own_code(frame)))
      sd_stack_add_frame(&merged, frame);
  }
  return merged;
}

static void replace_stack(sd_thread *thread, sd_stack stack) {
  sd_stack_free(&thread->stack);
  thread->stack = stack;
}

void sd_set_native_frames(sd_thread *thread, sd_stack *native) {
  replace_stack(thread, interleave(native, &thread->stack));
  sd_stack_free(native);
}

static void add_thread(sd_process *process, const json_t *dumped) {
  // Before Python 3.11 py-spy knows only the pthread_t, and after a fork the tid may be stale.
  pid_t tid = 0;
  if (!sd_tid_of_pthread(process, (uint64_t)sd_json_integer(dumped, "thread_id"), &tid))
    tid = (pid_t)sd_json_integer(dumped, "os_thread_id");
  sd_thread *thread = sd_find_thread(process, tid);
  if (!thread || sd_find_frame(thread, true, 1, "*", "*")) return;
  thread->trail->holds_gil = sd_json_flag(dumped, "owns_gil");
  SD_AUTO_STACK python = {0};
  const json_t *frames = json_object_get(dumped, "frames");
  for (size_t i = 0; i < json_array_size(frames) && i < PYTHON_FRAMES_MAX; i++) {
    const json_t *frame = json_array_get(frames, i);
    // Only from Python 3.11 does a name come with its class, and fingerprints must not depend on
    // it.
    const char *name = sd_json_text(frame, "name");
    const char *dot = name ? strrchr(name, '.') : NULL;
    sd_stack_add_frame(&python, &(sd_frame){.function = (char *)(dot ? dot + 1 : name),
                                            .file = (char *)sd_json_text(frame, "filename"),
                                            .line = (int)sd_json_integer(frame, "line"),
                                            .python = true});
  }
  replace_stack(thread, interleave(&thread->stack, &python));
}

typedef struct dump {
  sd_process *process;
  pid_t spy;
  int output, errors;
} dump;

static dump start_dump(const char *py_spy, sd_process *process) {
  dump d = {process, -1, memfd_create("frames", MFD_CLOEXEC), memfd_create("errors", MFD_CLOEXEC)};
  SD_AUTO_FREE char *pid = sd_format("%d", sd_live_tid(process));
  const char *argv[] = {py_spy, "dump", "--json", "--nonblocking", "--pid", pid, NULL};
  sd_spawn_options options = {.argv = argv,
                              .stdin_fd = SD_FD_NULL,
                              .stdout_fd = d.output,
                              .stderr_fd = d.errors,
                              .own_group = true,
                              .die_with_parent = true};
  sd_error err;
  if (sd_spawn(&options, &d.spy, &err) != SD_OK) d.spy = -1;
  return d;
}

static bool read_back(int fd, sd_buffer *out) {
  sd_error err;
  return lseek(fd, 0, SEEK_SET) == 0 &&
         sd_read_all(fd, DUMP_SIZE_MAX, SD_NO_DEADLINE, out, &err) == SD_OK;
}

static void note_failure(sd_observer *observer, const dump *d) {
  SD_AUTO_BUFFER errors = {0};
  read_back(d->errors, &errors);
  const char *reason = errors.size ? sd_buffer_text(&errors) : "it gave no answer";
  sd_add_note(observer,
              "py-spy could not read the Python frames of a process: %.*s\n"
              "  Under Yama it may be refused while we are not: set kernel.yama.ptrace_scope to 0",
              (int)strcspn(reason, "\n"), reason);
}

static void finish_dump(sd_observer *observer, dump *d, sd_deadline deadline) {
  sd_error err;
  int status = 0;
  if (d->spy > 0 && sd_wait_child(d->spy, deadline, &status, &err) == SD_TIMEOUT)
    sd_kill_child(d->spy);
  SD_AUTO_BUFFER output = {0};
  SD_AUTO(json_t) *threads = NULL;
  if (read_back(d->output, &output) &&
      sd_json_parse(sd_buffer_bytes(&output), &threads, &err) == SD_OK) {
    for (size_t i = 0; i < json_array_size(threads); i++)
      add_thread(d->process, json_array_get(threads, i));
  } else if (sd_is_alive(sd_live_tid(d->process))) {
    note_failure(observer, d);
  }
  sd_close(&d->output);
  sd_close(&d->errors);
}

void sd_add_python_frames(sd_observer *observer, const sd_pids *pids) {
  char py_spy[PATH_MAX];
  sd_error err;
  bool installed = sd_find_program("py-spy", py_spy, &err) == SD_OK;
  for (size_t next = 0; next < pids->count;) {
    dump dumps[AT_ONCE];
    size_t count = 0;
    while (next < pids->count && count < AT_ONCE) {
      sd_process *process = sd_find_process(&observer->snapshot, pids->items[next++]);
      if (!process->trail->python) continue;
      if (installed) dumps[count++] = start_dump(py_spy, process);
      else
        sd_add_note(observer, "Python frames are missing, since py-spy is not on PATH\n"
                              "  Install it with: pip install py-spy");
    }
    sd_deadline deadline = sd_deadline_in(PATIENCE_S);
    for (size_t i = 0; i < count; i++) finish_dump(observer, &dumps[i], deadline);
  }
}
