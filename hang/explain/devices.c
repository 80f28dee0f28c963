// What to say of a wait for a device, and of the work that the device has not finished.
#include <fnmatch.h>
#include <inttypes.h>

#include "hang/explain/explain.h"
#include "hang/explain/words.h"

enum { NAMED_IN_CAUSE = 3 };

// The outermost function of the interface, as the driver or our wrapper names it; or NULL.
static const char *interface_call(const sd_stack *stack) {
  const char *call = NULL;
  SD_EACH(frame, &stack->frames) {
    if (frame->python || sd_frame_is_users(frame)) break;
    const char *name = frame->function ? frame->function : "";
    if (fnmatch("linked_cu*", name, 0) == 0 || fnmatch("found_cu*", name, 0) == 0)
      name = strchr(name, '_') + 1;
    if (fnmatch("POcl*", name, 0) == 0) name += strlen("PO");
    if (fnmatch("c[ul][A-Z]*", name, 0) == 0) call = name;
  }
  return call;
}

void sd_say_device_wait(sd_buffer *out, const sd_thread *thread) {
  const char *call = interface_call(&thread->stack);
  if (thread->polls_device) sd_buffer_printf(out, "keeps asking whether the device has finished");
  else if (call) sd_buffer_printf(out, "waits for the device in %s", call);
  else
    sd_buffer_printf(out, "waits for the device in %s's driver",
                     thread->device_role == SD_ROLE_AWAITS_OPENCL ? "OpenCL" : "CUDA");
}

static void say_launch(sd_buffer *out, const sd_launch *launch) {
  sd_buffer_printf(out, "%s", launch->name ? launch->name : "a kernel");
  if (*launch->block) sd_buffer_printf(out, " (grid %s, block %s)", launch->grid, launch->block);
  else if (*launch->grid) sd_buffer_printf(out, " (grid %s)", launch->grid);
}

static void list_launches(const sd_hang_process *process, sd_finding *finding) {
  json_t *list = sd_must(json_array());
  SD_EACH(launch, &process->launches) {
    SD_AUTO_BUFFER text = {0};
    say_launch(&text, launch);
    if (launch->stream) sd_buffer_printf(&text, " on stream 0x%" PRIx64, launch->stream);
    if (launch->count > 1) sd_buffer_printf(&text, ", launched %d times", launch->count);
    sd_strings_add(&finding->seen, "not seen to finish: %s", sd_buffer_text(&text));
    json_t *json = sd_must(json_object());
    sd_json_set(json, "name", sd_json_string(launch->name ? launch->name : ""));
    sd_json_set(json, "grid", sd_json_string(launch->grid));
    sd_json_set(json, "block", sd_json_string(launch->block));
    sd_json_set_integer(json, "count", launch->count);
    sd_json_append(list, json);
  }
  sd_json_set(finding->details, "kernels", list);
}

static void blame_launches(const sd_hang_process *process, sd_finding *finding) {
  SD_AUTO_BUFFER names = {0};
  size_t count = process->launches.count;
  for (size_t i = 0; i < count && i < NAMED_IN_CAUSE; i++) {
    sd_buffer_printf(&names, "%s", i ? ", " : "");
    say_launch(&names, &process->launches.items[i]);
  }
  if (count > NAMED_IN_CAUSE)
    sd_buffer_printf(&names, " and others, %d launches in all", process->unfinished);
  sd_set_text(&finding->cause.summary, "%s is endless or very slow: %s",
              count == 1 ? "This kernel" : "One of these kernels", sd_buffer_text(&names));
}

// Says whether there is one.
static bool list_callbacks(const sd_graph *graph, const sd_hang_node *home, sd_finding *finding) {
  bool any = false;
  SD_EACH_THREAD(node, home) {
    if (node->thread->device_role != SD_ROLE_CALLBACK) continue;
    SD_AUTO_BUFFER text = {0};
    sd_say_link(&text, graph->snapshot, (sd_hang_link){node});
    sd_strings_add(&finding->seen, "a host callback has not returned: %s", sd_buffer_text(&text));
    any = true;
  }
  return any;
}

void sd_tell_launches(const sd_cause *cause, sd_finding *finding) {
  const sd_hang_node *home = cause->key.node->home;
  bool awaits_opencl = false;
  SD_EACH_THREAD(node, home) awaits_opencl |= node->thread->device_role == SD_ROLE_AWAITS_OPENCL;
  if (awaits_opencl ? home->process->logs_opencl
                    : home->process->logs_launches && cause->kind == SD_DEVICE_WAIT)
    list_launches(home->process, finding);
  else if (awaits_opencl)
    sd_strings_add(&finding->inferred, "A thread waits in OpenCL. `shakedown run` names the "
                                       "kernels that have not finished");
}

void sd_tell_device_wait(const sd_graph *graph, const sd_cause *cause, sd_finding *finding) {
  const sd_hang_process *process = cause->key.node->process;
  if (list_callbacks(graph, cause->key.node->home, finding))
    sd_set_text(&finding->cause.summary,
                "A host callback that does not return holds up its stream");
  else if (process->launches.count) blame_launches(process, finding);
  sd_strings_add(&finding->inferred, "From the host, a slow kernel cannot be told from an endless "
                                     "one: it may only need a longer --timeout");
  if (process->uses_cuda && !process->logs_launches)
    sd_strings_add(&finding->inferred, "With --cuda the unfinished kernels are named, and many "
                                       "short waits on one line are told from a long one");
}

void sd_tell_callback_ring(const sd_cause *cause, sd_finding *finding) {
  bool wants_gil = false;
  SD_EACH(link, &cause->chain) wants_gil |= link->node->thread->wait.kind == SD_WAIT_GIL;
  sd_set_text(&finding->cause.summary,
              "It holds %s while it waits in the driver. The host callback on the other thread "
              "needs that lock, and "
              "the driver waits for the callback to return",
              wants_gil ? "Python's global lock (the GIL)" : "a lock");
  finding->advice = sd_copy_text(
      wants_gil ? "Release the GIL around every call of the driver that can wait, those that free "
                  "memory or unload code included; or use a callback that runs no Python"
                : "Release the lock before calling the driver, or take no lock in the callback");
}
