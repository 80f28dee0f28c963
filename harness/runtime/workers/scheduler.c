#include "runtime/workers/scheduler.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <utlist.h>

#include "runtime/defect.h"
#include "runtime/workers/message.h"

enum { TRIES_MAX = 3 }; // to start a worker, and to hand a job to one
static const double exit_patience_s = 10;
static const double second_look_s = 0.25;

typedef enum slot_state {
  SLOT_EMPTY,
  SLOT_IDLE,
  SLOT_ASKED, // a request has been sent
  SLOT_RUNNING,
  SLOT_ANSWERED, // the job has ended for us, but the worker has not yet asked for another
  SLOT_DRAINING, // the same after a timeout, so the job still runs
  SLOT_LEAVING,  // asked to exit
  SLOT_STOPPING, // its group has had SIGTERM
  SLOT_KILLED,
} slot_state;

typedef struct slot {
  slot_state state;
  sd_deadline deadline; // of the state
  bool had_second_look;
  mrt_inbox inbox;
  mrt_job *job; // NULL while the request is the initializer's
  bool initialized;
  bool stale; // started before a restart
  bool ended; // the process has, and its group has yet to get SIGKILL
  uint64_t jobs_taken;
  char name[16]; // the kernel's limit
} slot;

struct mrt_scheduler {
  mrt_host *host;
  mrt_worker_pool_options options; // its pointers are not kept
  sd_buffer start_request;
  mrt_job *queue;
  size_t queued;
  size_t next_turn; // workers take jobs in rotation
  bool filling, closing;
  int start_failures; // since a job last ended
  sd_error start_error;
  sd_status fill_status;
  slot slots[];
};

#define EACH_SLOT(self, each)                                                                      \
  for (__auto_type each = (self)->slots; each < (self)->slots + (self)->options.workers; each++)

static size_t index_of(const mrt_scheduler *self, const slot *worker) {
  return (size_t)(worker - self->slots);
}

static void enter(mrt_scheduler *self, slot *worker, slot_state state, double limit_s) {
  worker->state = state;
  worker->deadline = sd_deadline_after(self->host->ops->now_ns(self->host), limit_s);
  worker->had_second_look = false;
}

static bool has_request(const slot *worker) {
  return worker->state == SLOT_ASKED || worker->state == SLOT_RUNNING;
}

static bool has_answered(const slot *worker) {
  return worker->state == SLOT_ANSWERED || worker->state == SLOT_DRAINING;
}

static bool is_in_service(const slot *worker) {
  return worker->state == SLOT_IDLE || has_request(worker) || has_answered(worker);
}

// Takes the scheduler's reference. `error` is NULL for a job that succeeded.
static void end_job(mrt_job *job, const sd_error *error) {
  if (error) job->error = *error;
  job->ended = true;
  sd_buffer_free(&job->request);
  mrt_release(job);
}

static mrt_job *dequeue(mrt_scheduler *self) {
  mrt_job *job = self->queue;
  DL_DELETE(self->queue, job);
  self->queued--;
  return job;
}

static void signal_family(mrt_scheduler *self, const slot *worker, int signal) {
  mrt_signal_reach reach = MRT_DEFECT(ORPHANED_COMPILER) ? MRT_REACH_WORKER : MRT_REACH_GROUP;
  self->host->ops->signal(self->host, index_of(self, worker), reach, signal);
}

static void stop(mrt_scheduler *self, slot *worker) {
  signal_family(self, worker, SIGTERM);
  enter(self, worker, SLOT_STOPPING, self->options.grace_s);
}

static void vacate(slot *worker) {
  mrt_inbox_free(&worker->inbox);
  worker->state = SLOT_EMPTY;
  worker->deadline = SD_NO_DEADLINE;
  worker->initialized = worker->stale = worker->ended = false;
  worker->jobs_taken = 0;
}

// A slot is filled again only once its worker has ended, so two runs never share a device.
static void kill_family(mrt_scheduler *self, slot *worker) {
  signal_family(self, worker, SIGKILL);
  enter(self, worker, SLOT_KILLED, INFINITY);
  if (!worker->ended) return;
  self->host->ops->release(self->host, index_of(self, worker));
  vacate(worker);
}

static void dismiss(mrt_scheduler *self, slot *worker) {
  uint8_t head[MRT_MESSAGE_HEAD];
  mrt_message_encode_head(&(mrt_message){.kind = MRT_MESSAGE_EXIT}, head);
  self->host->ops->send(self->host, index_of(self, worker), (sd_bytes){head, sizeof head});
  enter(self, worker, SLOT_LEAVING, exit_patience_s);
}

static void note_start_failure(mrt_scheduler *self, const sd_error *error) {
  // A death may have been someone else's doing. Anything else would only happen again.
  self->start_failures += error->status == SD_CLOSED ? 1 : TRIES_MAX;
  self->start_error = *error;
  sd_error_prefix(&self->start_error, "cannot start a worker");
}

static void end_workers_job(mrt_scheduler *self, slot *worker, const sd_error *error) {
  end_job(SD_MOVE(worker->job), error);
  self->start_failures = 0;
}

static void fail_request(mrt_scheduler *self, slot *worker, const sd_error *error) {
  if (worker->job) end_workers_job(self, worker, error);
  else note_start_failure(self, error);
}

static double timeout_of(const mrt_scheduler *self, const slot *worker) {
  return worker->job ? worker->job->timeout_s : self->options.start_timeout_s;
}

static void describe_timeout(const mrt_scheduler *self, const slot *worker, sd_error *error) {
  sd_error_set(error, SD_TIMEOUT, "no result within %g s", timeout_of(self, worker));
}

// The worker died, froze or made no sense. Its job is tried again if it may not have been the
// cause.
static void lose_request(mrt_scheduler *self, slot *worker, const sd_error *error) {
  mrt_job *job = worker->job;
  bool may_have_inherited_damage = worker->jobs_taken > 1 && error->status != SD_TIMEOUT;
  bool blameless =
      worker->state == SLOT_ASKED || (self->options.retry_after_death && may_have_inherited_damage);
  if (!job || !blameless || ++job->lost_workers == TRIES_MAX) {
    fail_request(self, worker, error);
    return;
  }
  worker->job = NULL;
  job->needs_fresh_worker = true;
  DL_PREPEND(self->queue, job);
  self->queued++;
}

static sd_status take_answer(mrt_scheduler *self, slot *worker, const mrt_message *message,
                             sd_error *err) {
  double limit_s = timeout_of(self, worker) + self->options.backstop_s;
  if (message->kind == MRT_MESSAGE_TIMED_OUT) {
    describe_timeout(self, worker, err);
    fail_request(self, worker, err);
  } else if (message->kind == MRT_MESSAGE_FAILED) {
    if (message->number <= SD_NEED_MORE || message->number > SD_SYSTEM)
      return sd_fail(err, SD_PROTOCOL, "it failed with an unknown status");
    sd_error_set(err, (sd_status)message->number, "%.*s", (int)message->body.size,
                 (const char *)message->body.data);
    fail_request(self, worker, err);
  } else if (worker->job) {
    sd_status status = mrt_value_decode(message->body, &worker->job->result, err);
    end_workers_job(self, worker, status == SD_OK ? NULL : err);
  } else {
    worker->initialized = true;
  }
  bool late = message->kind == MRT_MESSAGE_TIMED_OUT;
  if (!worker->initialized || (late && self->options.drain_s == 0)) stop(self, worker);
  else if (late) enter(self, worker, SLOT_DRAINING, self->options.drain_s);
  else enter(self, worker, SLOT_ANSWERED, limit_s);
  return SD_OK;
}

static sd_status take_message(mrt_scheduler *self, slot *worker, const mrt_message *message,
                              sd_error *err) {
  mrt_message_kind kind = message->kind;
  bool is_answer =
      kind == MRT_MESSAGE_RESULT || kind == MRT_MESSAGE_FAILED || kind == MRT_MESSAGE_TIMED_OUT;
  if (worker->state == SLOT_RUNNING && is_answer) return take_answer(self, worker, message, err);
  bool answered = has_answered(worker);
  if (worker->state == SLOT_ASKED && kind == MRT_MESSAGE_STARTED)
    enter(self, worker, SLOT_RUNNING, timeout_of(self, worker) + self->options.backstop_s);
  else if (answered && kind == MRT_MESSAGE_READY) enter(self, worker, SLOT_IDLE, INFINITY);
  else if (answered && kind == MRT_MESSAGE_SPENT && worker->jobs_taken) dismiss(self, worker);
  else return sd_fail(err, SD_PROTOCOL, "it sent message %d out of turn", kind);
  return SD_OK;
}

static sd_status take_messages(mrt_scheduler *self, slot *worker, sd_bytes bytes, sd_error *err) {
  SD_TRY(mrt_inbox_add(&worker->inbox, bytes, err));
  while (is_in_service(worker)) {
    mrt_message message;
    SD_TRY(mrt_inbox_next(&worker->inbox, &message, err));
    SD_TRY(take_message(self, worker, &message, err));
  }
  return SD_OK;
}

static void lose_worker(mrt_scheduler *self, slot *worker, const sd_error *error) {
  if (has_request(worker)) lose_request(self, worker, error);
  // Without this, workers that end as soon as they have started would be replaced for ever.
  else if (is_in_service(worker) && !worker->jobs_taken) note_start_failure(self, error);
}

static void on_bytes(mrt_scheduler *self, slot *worker, sd_bytes bytes) {
  if (!is_in_service(worker)) return;
  sd_error error;
  sd_status status = take_messages(self, worker, bytes, &error);
  if (status == SD_OK || status == SD_NEED_MORE) return;
  sd_error_prefix(&error, "cannot understand the worker");
  lose_worker(self, worker, &error);
  self->host->ops->signal(self->host, index_of(self, worker), MRT_REACH_WORKER, SIGKILL);
  enter(self, worker, SLOT_KILLED, INFINITY);
}

static void on_end(mrt_scheduler *self, slot *worker, sd_bytes how) {
  sd_error error;
  sd_error_set(&error, SD_CLOSED, "the worker %.*s", (int)how.size, (const char *)how.data);
  lose_worker(self, worker, &error);
  worker->ended = true;
  // What it started keeps the rest of its grace.
  if (worker->state != SLOT_STOPPING) kill_family(self, worker);
}

// The queued jobs go on, if the host can start workers again.
static void on_loss(mrt_scheduler *self, sd_bytes why) {
  sd_error error;
  sd_error_set(&error, SD_CLOSED, "%.*s", (int)why.size, (const char *)why.data);
  EACH_SLOT(self, worker) {
    // Word that a job had begun may have died with the manager, and not every job can run twice.
    if (worker->job && self->options.retry_after_death) lose_request(self, worker, &error);
    else if (worker->job) end_workers_job(self, worker, &error);
    vacate(worker);
  }
  note_start_failure(self, &error);
}

static void on_deadline(mrt_scheduler *self, slot *worker, int64_t now_ns) {
  if (worker->state == SLOT_STOPPING) {
    kill_family(self, worker);
  } else if (!worker->had_second_look &&
             now_ns > sd_deadline_after(worker->deadline.ns, second_look_s).ns) {
    // Nobody was listening at the deadline, so a manager may still hold the answer.
    enter(self, worker, worker->state, second_look_s);
    worker->had_second_look = true;
  } else {
    sd_error error;
    describe_timeout(self, worker, &error);
    lose_worker(self, worker, &error);
    stop(self, worker);
  }
}

void mrt_scheduler_handle(mrt_scheduler *self, mrt_host_event event) {
  int64_t now_ns = self->host->ops->now_ns(self->host);
  switch (event.kind) {
  case MRT_HOST_BYTES: on_bytes(self, &self->slots[event.slot], event.bytes); break;
  case MRT_HOST_ENDED: on_end(self, &self->slots[event.slot], event.bytes); break;
  case MRT_HOST_NOTHING:
    EACH_SLOT(self, worker) if (now_ns >= worker->deadline.ns) on_deadline(self, worker, now_ns);
    break;
  case MRT_HOST_LOST: on_loss(self, event.bytes); break;
  }
}

static void ask(mrt_scheduler *self, slot *worker, const sd_buffer *request) {
  self->host->ops->send(self->host, index_of(self, worker), sd_buffer_bytes(request));
  enter(self, worker, SLOT_ASKED, timeout_of(self, worker) + self->options.backstop_s);
}

static bool suits(const slot *worker, const mrt_job *job) {
  return worker->state == SLOT_IDLE && !(job->needs_fresh_worker && worker->jobs_taken);
}

static void hand_out_jobs(mrt_scheduler *self) {
  for (size_t passed = 0; self->queue && passed < self->options.workers; passed++) {
    slot *worker = &self->slots[self->next_turn++ % self->options.workers];
    if (!suits(worker, self->queue)) continue;
    worker->job = dequeue(self);
    worker->jobs_taken++;
    ask(self, worker, &worker->job->request);
    passed = SIZE_MAX; // the next job gets a whole round too
  }
}

static void start_workers(mrt_scheduler *self) {
  size_t starting = 0;
  EACH_SLOT(self, worker) starting += is_in_service(worker) && !worker->initialized;
  EACH_SLOT(self, worker) {
    if (self->start_failures >= TRIES_MAX || (!self->filling && starting >= self->queued)) return;
    if (worker->state != SLOT_EMPTY) continue;
    sd_error error;
    if (self->host->ops->spawn(self->host, index_of(self, worker), worker->name, &error) != SD_OK) {
      note_start_failure(self, &error);
      self->start_failures = TRIES_MAX;
      return;
    }
    ask(self, worker, &self->start_request);
    starting++;
  }
}

// Jobs wait for the workers that there are, and fail only when no more can come free.
static void give_up_starting(mrt_scheduler *self) {
  if (self->filling) self->fill_status = self->start_error.status;
  self->filling = false;
  EACH_SLOT(self, worker) if (is_in_service(worker) && worker->state != SLOT_IDLE) return;
  while (self->queue) end_job(dequeue(self), &self->start_error);
  self->start_failures = 0;
}

sd_deadline mrt_scheduler_advance(mrt_scheduler *self) {
  EACH_SLOT(self, worker) {
    if (worker->state == SLOT_IDLE && (worker->stale || self->closing)) dismiss(self, worker);
    else if (self->closing && (has_request(worker) || worker->state == SLOT_DRAINING))
      stop(self, worker);
  }
  hand_out_jobs(self);
  start_workers(self);
  if (self->start_failures >= TRIES_MAX) give_up_starting(self);
  sd_deadline next = SD_NO_DEADLINE;
  bool full = true;
  EACH_SLOT(self, worker) {
    next = sd_deadline_min(next, worker->deadline);
    full &= is_in_service(worker) && !worker->stale &&
            (worker->state == SLOT_IDLE || worker->jobs_taken);
  }
  if (full) self->filling = false;
  return next;
}

void mrt_scheduler_add(mrt_scheduler *self, mrt_job *job) {
  mrt_retain(job);
  DL_APPEND(self->queue, job);
  self->queued++;
}

void mrt_scheduler_fill(mrt_scheduler *self, bool fresh) {
  self->filling = true;
  self->fill_status = SD_OK;
  self->start_failures = 0;
  EACH_SLOT(self, worker) worker->stale |= fresh && worker->state != SLOT_EMPTY;
}

sd_status mrt_scheduler_filled(const mrt_scheduler *self, sd_error *err) {
  if (self->filling) return SD_NEED_MORE;
  if (self->fill_status != SD_OK) *err = self->start_error;
  return self->fill_status;
}

void mrt_scheduler_close(mrt_scheduler *self) {
  sd_error error;
  sd_error_set(&error, SD_INTERRUPTED, "the pool was shut down");
  EACH_SLOT(self, worker) if (worker->job) end_job(SD_MOVE(worker->job), &error);
  while (self->queue) end_job(dequeue(self), &error);
  if (self->filling) self->fill_status = error.status;
  self->start_error = error;
  self->filling = false;
  self->closing = true;
}

bool mrt_scheduler_has_workers(const mrt_scheduler *self) {
  EACH_SLOT(self, worker) if (worker->state != SLOT_EMPTY) return true;
  return false;
}

sd_status mrt_scheduler_new(const mrt_worker_pool_options *options, mrt_host *host,
                            mrt_scheduler **out, sd_error *err) {
  mrt_scheduler *self = *out = calloc(1, sizeof *self + options->workers * sizeof(slot));
  if (!self) return sd_fail(err, SD_NO_MEMORY, "out of memory making a pool");
  self->host = host;
  self->options = *options;
  EACH_SLOT(self, worker) {
    vacate(worker);
    int index = (int)index_of(self, worker);
    char letters[] = {(char)('A' + index / 26 - 1), (char)('A' + index % 26), '\0'};
    snprintf(worker->name, sizeof worker->name, "%.12s-%s", options->name, letters + (index < 26));
  }
  const mrt_array *args = options->initializer_args;
  return mrt_request_encode(options->initializer, args ? args->items : NULL, args ? args->count : 0,
                            options->required, options->start_timeout_s, &self->start_request, err);
}

void mrt_scheduler_free(mrt_scheduler *self) {
  if (!self) return;
  EACH_SLOT(self, worker) mrt_inbox_free(&worker->inbox);
  sd_buffer_free(&self->start_request);
  free(self);
}
