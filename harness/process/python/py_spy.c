// Python frames from py-spy, which knows older interpreters than we do.
#include "base/spawn.h"
#include "process/python/threads.h"

enum { DUMP_SIZE_MAX = 16 << 20 };

static sd_py_thread thread_from_json(const json_t *json) {
  sd_py_thread thread = {.pthread = (uint64_t)sd_json_integer(json, "thread_id"),
                         .tid = (pid_t)sd_json_integer(json, "os_thread_id"),
                         .holds_gil = sd_json_flag(json, "owns_gil")};
  const json_t *frames = json_object_get(json, "frames");
  for (size_t i = 0; i < json_array_size(frames) && i < SD_PY_FRAMES_MAX; i++) {
    const json_t *frame = json_array_get(frames, i);
    // From Python 3.11 it gives a name with its class, and fingerprints must not depend on that.
    const char *name = sd_json_text(frame, "name");
    const char *dot = name ? strrchr(name, '.') : NULL;
    sd_stack_add_frame(&thread.stack, &(sd_frame){.function = (char *)(dot ? dot + 1 : name),
                                                  .file = (char *)sd_json_text(frame, "filename"),
                                                  .line = (int)sd_json_integer(frame, "line"),
                                                  .python = true});
  }
  return thread;
}

bool sd_py_ask_py_spy(pid_t tid, sd_deadline deadline, sd_py_threads *out) {
  SD_AUTO_FREE char *pid = sd_format("%d", tid);
  const char *argv[] = {"py-spy", "dump", "--json", "--nonblocking", "--pid", pid, NULL};
  sd_spawn_options options = {.argv = argv,
                              .stdin_fd = SD_FD_NULL,
                              .stderr_fd = SD_FD_NULL,
                              .own_group = true,
                              .die_with_parent = true};
  sd_error err;
  int status = 0;
  SD_AUTO_BUFFER text = {0};
  SD_AUTO(json_t) *threads = NULL;
  if (sd_run(&options, deadline, DUMP_SIZE_MAX, &text, &status, &err) != SD_OK ||
      sd_json_parse(sd_buffer_bytes(&text), &threads, &err) != SD_OK)
    return false;
  for (size_t i = 0; i < json_array_size(threads); i++)
    *SD_PUSH(out) = thread_from_json(json_array_get(threads, i));
  return true;
}
