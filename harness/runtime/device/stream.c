#include "runtime/device/stream.h"

#include "runtime/defect.h"
#include "runtime/device/backend.h"
#include "runtime/object/fork_lock.h"

#include <utlist.h>

// One thread's current stream on one device. No entry means the default.
typedef struct selection {
  const bool *thread; // that thread's `has_selected`
  DLDevice device;
  mrt_stream *stream; // not owned
  struct selection *prev, *next;
} selection;

static selection *selections;
static mrt_stream *streams; // not owned

// Until it is set, a thread finds its current stream without taking the lock.
static _Thread_local bool has_selected;
static pthread_key_t thread_exit_key;

// Drops the selections that match each of the arguments that is not NULL.
static void deselect(const bool *thread, const DLDevice *device, const mrt_stream *stream) {
  for (selection *entry = selections, *next = NULL; entry; entry = next) {
    next = entry->next;
    if (thread && entry->thread != thread) continue;
    if (device && !mrt_same_device(entry->device, *device)) continue;
    if (stream && entry->stream != stream) continue;
    DL_DELETE(selections, entry);
    free(entry);
  }
}

static void leave_streams_with_parent(void) {
  deselect(NULL, NULL, NULL);
  for (mrt_stream *stream = streams; stream; stream = stream->next) stream->inherited = true;
}

MRT_FORK_LOCK(streams_lock, leave_streams_with_parent)

static void forget_thread(void *thread) {
  MRT_HOLD(&streams_lock);
  deselect(thread, NULL, NULL);
}

__attribute__((constructor)) static void watch_thread_exits(void) {
  pthread_key_create(&thread_exit_key, forget_thread);
}

static void stream_destroy(mrt_object *object) {
  mrt_stream *stream = (mrt_stream *)object;
  MRT_HOLD(&streams_lock);
  if (stream->prev) DL_DELETE(streams, stream);
  if (MRT_DEFECT(STALE_STREAM)) return;
  deselect(NULL, NULL, stream);
}

const mrt_type mrt_stream_type = {.name = "stream", .destroy = stream_destroy};

sd_status mrt_stream_new(DLDevice device, mrt_stream **out, sd_error *err) {
  *out = NULL;
  SD_TRY(mrt_device_check(device, err));
  mrt_stream *stream = NULL;
  SD_TRY(mrt_backend_of(device.device_type)->stream_new(device.device_id, &stream, err));
  stream->device = device;
  MRT_HOLD(&streams_lock);
  DL_APPEND(streams, stream);
  *out = stream;
  return SD_OK;
}

sd_status mrt_stream_check(DLDevice device, const mrt_stream *stream, sd_error *err) {
  SD_TRY(mrt_device_check(device, err));
  if (!stream) return SD_OK;
  if (!mrt_same_device(stream->device, device))
    return sd_fail(err, SD_INVALID, "the stream belongs to %s:%d, not to %s:%d",
                   mrt_device_type_name(stream->device.device_type), stream->device.device_id,
                   mrt_device_type_name(device.device_type), device.device_id);
  if (stream->inherited)
    return sd_fail(err, SD_DENIED, "the stream was made before a fork\n  Make one in this process");
  return SD_OK;
}

sd_status mrt_stream_set(DLDevice device, mrt_stream *stream, sd_error *err) {
  SD_TRY(mrt_stream_check(device, stream, err));
  selection *entry = NULL;
  if (stream) {
    if (pthread_setspecific(thread_exit_key, &has_selected) == 0) entry = malloc(sizeof *entry);
    if (!entry) return sd_fail(err, SD_NO_MEMORY, "out of memory selecting a stream");
    *entry = (selection){.thread = &has_selected, .device = device, .stream = stream};
    has_selected = true;
  }
  MRT_HOLD(&streams_lock);
  deselect(&has_selected, &device, NULL);
  if (entry) DL_APPEND(selections, entry);
  return SD_OK;
}

sd_status mrt_stream_current(DLDevice device, mrt_stream **out, sd_error *err) {
  *out = NULL;
  SD_TRY(mrt_device_check(device, err));
  if (!has_selected) return SD_OK;
  MRT_HOLD(&streams_lock);
  for (const selection *entry = selections; entry; entry = entry->next)
    if (entry->thread == &has_selected && mrt_same_device(entry->device, device))
      *out = mrt_retain_if_alive(entry->stream);
  return SD_OK;
}

static sd_status sync_checked(DLDevice device, mrt_stream *stream, sd_deadline deadline,
                              uint64_t *worked_ns, sd_error *err) {
  const mrt_backend *backend = mrt_backend_of(device.device_type);
  SD_TRY(backend->sync(device.device_id, stream, deadline, worked_ns, err));
  return mrt_device_check(device, err); // it may have faulted while we waited
}

sd_status mrt_stream_sync(DLDevice device, mrt_stream *stream, sd_deadline deadline,
                          sd_error *err) {
  SD_TRY(mrt_stream_check(device, stream, err));
  return sync_checked(device, stream, deadline, NULL, err);
}

static sd_status sync_current(DLDevice device, sd_deadline deadline, uint64_t *worked_ns,
                              sd_error *err) {
  MRT_AUTO mrt_stream *stream = NULL;
  SD_TRY(mrt_stream_current(device, &stream, err));
  return sync_checked(device, stream, deadline, worked_ns, err);
}

sd_status mrt_device_sync(DLDevice device, sd_deadline deadline, sd_error *err) {
  return sync_current(device, deadline, NULL, err);
}

sd_status mrt_timer_start(mrt_timer *timer, DLDevice device, sd_deadline deadline, sd_error *err) {
  *timer = (mrt_timer){.device = device};
  return sync_current(device, deadline, &timer->start_ns, err);
}

sd_status mrt_timer_stop(const mrt_timer *timer, sd_deadline deadline, double *seconds,
                         sd_error *err) {
  uint64_t stop_ns = 0;
  SD_TRY(sync_current(timer->device, deadline, &stop_ns, err));
  if (stop_ns < timer->start_ns)
    return sd_fail(err, SD_INVALID, "the current stream changed while a timer ran");
  *seconds = (double)(stop_ns - timer->start_ns) / 1e9;
  return SD_OK;
}

// Retains the device's next stream after `previous`, which stays listed while the caller holds it.
static mrt_stream *next_stream(DLDevice device, const mrt_stream *previous) {
  MRT_HOLD(&streams_lock);
  for (mrt_stream *stream = previous ? previous->next : streams; stream; stream = stream->next)
    if (!stream->inherited && mrt_same_device(stream->device, device) &&
        mrt_retain_if_alive(stream))
      return stream;
  return NULL;
}

// Waits for a stream. The failures of its work are what a reset forgets.
static sd_status drain(DLDevice device, mrt_stream *stream, sd_deadline deadline, sd_error *err) {
  sd_status status = sync_checked(device, stream, deadline, NULL, err);
  return status == SD_TIMEOUT || status == SD_DEVICE ? status : SD_OK;
}

static void select_default_everywhere(DLDevice device) {
  MRT_HOLD(&streams_lock);
  deselect(NULL, &device, NULL);
}

sd_status mrt_device_reset(DLDevice device, sd_deadline deadline, sd_error *err) {
  if (!MRT_DEFECT(STALE_STREAM)) select_default_everywhere(device);
  SD_TRY(mrt_device_check(device, err));
  MRT_AUTO mrt_stream *stream = NULL;
  do {
    SD_TRY(drain(device, stream, deadline, err));
    mrt_stream *next = next_stream(device, stream);
    mrt_release(stream);
    stream = next;
  } while (stream);
  return SD_OK;
}
