#include "runtime/device/cpu_stream.h"

#include "runtime/object/fork_lock.h"
#include "runtime/threads/thread.h"

#include <utlist.h>

// A timing loop queues calls far faster than they run.
enum { QUEUED_MAX = 1024 };

typedef struct work {
  struct work *prev, *next;
  mrt_code *code;
  mrt_object *environment;
  size_t reruns;
  size_t count;
  mrt_value args[];
} work;

// Apart from the stream, since the thread outlives that when its own work held the last reference.
typedef struct lane {
  pthread_t thread;
  pthread_cond_t work_arrived;
  pthread_cond_t work_finished;
  work *queue;
  uint64_t submitted, finished;
  uint64_t worked_ns;
  bool closing;
  bool orphaned; // nobody will join the thread, which therefore frees this
  sd_error failure;
} lane;

typedef struct cpu_stream {
  mrt_stream base;
  lane *lane;
} cpu_stream;

// One lock for every lane, so that a fork finds all queues whole. It is never held during work.
MRT_FORK_LOCK(lanes_lock, NULL)

static void work_free(work *item) {
  if (!item) return;
  for (size_t i = 0; i < item->count; i++) mrt_value_clear(&item->args[i]);
  mrt_release(item->environment);
  free(item);
}
SD_DEFINE_AUTO(work, work_free)

static void lane_free(lane *self) {
  pthread_cond_destroy(&self->work_arrived);
  pthread_cond_destroy(&self->work_finished);
  free(self);
}

// Waits for work; NULL once the lane is closing and empty.
static work *take_work(lane *self) {
  MRT_HOLD(&lanes_lock);
  while (!self->queue && !self->closing) pthread_cond_wait(&self->work_arrived, &lanes_lock);
  work *item = self->queue;
  if (item) DL_DELETE(self->queue, item);
  return item;
}

static void perform(lane *self, work *item) {
  mrt_invocation call = {item->environment, item->args, item->count, SD_NO_DEADLINE, item->reruns};
  mrt_value result = mrt_null_value();
  sd_error err;
  sd_status status = mrt_device_check(MRT_CPU, &err);
  int64_t start_ns = sd_now_ns();
  if (status == SD_OK) status = item->code(&call, &result, &err);
  int64_t worked_ns = sd_now_ns() - start_ns;
  mrt_value_clear(&result);
  work_free(item); // before a sync can return, so that the memory is free by then

  MRT_HOLD(&lanes_lock);
  if (status != SD_OK && self->failure.status == SD_OK) {
    self->failure = err;
    self->failure.status =
        status == SD_TIMEOUT ? SD_FAILED : status; // a sync's own means "running"
  }
  self->worked_ns += (uint64_t)worked_ns;
  self->finished++;
  pthread_cond_broadcast(&self->work_finished);
}

static void *serve_lane(void *argument) {
  lane *self = argument;
  for (work *item = take_work(self); item; item = take_work(self)) perform(self, item);
  if (self->orphaned) lane_free(self);
  return NULL;
}

// The conditions may list waiters that a fork left behind, and destroying them would wait for
// those.
static void discard_inherited(lane *self) {
  for (work *item = self->queue, *next = NULL; item; item = next) {
    next = item->next;
    work_free(item);
  }
  free(self);
}

static void close_lane(lane *self) {
  bool own_thread = pthread_equal(self->thread, pthread_self());
  pthread_mutex_lock(&lanes_lock);
  self->closing = true;
  self->orphaned = own_thread;
  pthread_cond_signal(&self->work_arrived);
  pthread_mutex_unlock(&lanes_lock);
  if (own_thread) {
    pthread_detach(self->thread);
    return;
  }
  pthread_join(self->thread, NULL);
  lane_free(self);
}

static void cpu_stream_destroy(mrt_object *object) {
  cpu_stream *stream = (cpu_stream *)object;
  if (!stream->lane) return;
  if (stream->base.inherited) discard_inherited(stream->lane);
  else close_lane(stream->lane);
}

static const mrt_type cpu_stream_type = {
    .name = "CPU stream", .parent = &mrt_stream_type, .destroy = cpu_stream_destroy};

sd_status mrt_cpu_stream_new(int index, mrt_stream **out, sd_error *err) {
  MRT_AUTO cpu_stream *stream = mrt_object_new(&cpu_stream_type, sizeof *stream);
  lane *self = stream ? calloc(1, sizeof *self) : NULL;
  if (!self) return sd_fail(err, SD_NO_MEMORY, "out of memory making a stream");
  pthread_cond_init(&self->work_arrived, NULL);
  pthread_cond_init(&self->work_finished, NULL);
  sd_status status = mrt_thread_start(&self->thread, "mrt-stream", serve_lane, self, err);
  if (status != SD_OK) {
    lane_free(self);
    return status;
  }
  stream->lane = self;
  *out = (mrt_stream *)SD_MOVE(stream);
  return SD_OK;
}

// With the lock held, waits until `finished` items have been done.
static sd_status await_finished(lane *self, uint64_t finished, sd_deadline deadline,
                                sd_error *err) {
  struct timespec until = sd_timespec(deadline.ns);
  while (self->finished < finished) {
    if (sd_deadline_passed(deadline))
      return sd_fail(err, SD_TIMEOUT, "the CPU stream was still working at the deadline");
    if (sd_deadline_is_none(deadline)) pthread_cond_wait(&self->work_finished, &lanes_lock);
    else pthread_cond_clockwait(&self->work_finished, &lanes_lock, CLOCK_MONOTONIC, &until);
  }
  return SD_OK;
}

sd_status mrt_cpu_stream_sync(int index, mrt_stream *stream, sd_deadline deadline,
                              uint64_t *worked_ns, sd_error *err) {
  if (!stream) {
    if (worked_ns) *worked_ns = (uint64_t)sd_now_ns();
    return SD_OK;
  }
  lane *self = ((cpu_stream *)stream)->lane;
  MRT_HOLD(&lanes_lock);
  SD_TRY(await_finished(self, self->submitted, deadline, err));
  if (worked_ns) *worked_ns = self->worked_ns;
  if (self->failure.status == SD_OK) return SD_OK;
  *err = self->failure;
  self->failure.status = SD_OK;
  return sd_error_status(err);
}

static sd_status submit(lane *self, work *item, sd_deadline deadline, sd_error *err) {
  MRT_HOLD(&lanes_lock);
  while (self->submitted - self->finished >= QUEUED_MAX)
    SD_TRY(await_finished(self, self->submitted - QUEUED_MAX / 2, deadline, err));
  DL_APPEND(self->queue, item);
  self->submitted++;
  pthread_cond_signal(&self->work_arrived);
  return SD_OK;
}

sd_status mrt_cpu_stream_run(mrt_stream *stream, mrt_code *code, const mrt_invocation *call,
                             mrt_value *result, sd_error *err) {
  if (!stream) return code(call, result, err);
  SD_AUTO(work) *item = calloc(1, sizeof *item + call->count * sizeof *item->args);
  if (!item) return sd_fail(err, SD_NO_MEMORY, "out of memory queueing work on a stream");
  item->code = code;
  item->reruns = call->reruns;
  item->environment = mrt_retain(call->environment);
  for (; item->count < call->count; item->count++)
    SD_TRY(mrt_value_copy(call->args[item->count], &item->args[item->count], err));
  SD_TRY(submit(((cpu_stream *)stream)->lane, item, call->deadline, err));
  item = NULL;
  return SD_OK;
}
