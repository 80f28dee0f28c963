#include "runtime/workers/worker.h"

#include <math.h>

#include "runtime/defect.h"
#include "runtime/object/fork_lock.h"
#include "runtime/object/registry.h"

typedef enum worker_state {
  WORKER_IDLE,
  WORKER_RUNNING,
  WORKER_OVERDUE, // the timeout has been reported, and the function has yet to return
  WORKER_SPENT,
} worker_state;

struct mrt_worker {
  mrt_worker_send *send;
  void *context;
  mrt_inbox inbox;
  mrt_array *store;
  atomic_bool retiring;
  pthread_mutex_t lock; // over what follows, and over sending
  worker_state state;
  uint64_t serial;
  mrt_array *request; // the latest
};

static _Thread_local mrt_worker *current_worker;

mrt_worker *mrt_worker_new(mrt_worker_send *send, void *context) {
  MRT_AUTO mrt_array *store = mrt_array_new();
  mrt_worker *worker = store ? malloc(sizeof *worker) : NULL;
  if (!worker) return NULL;
  *worker = (mrt_worker){
      .send = send, .context = context, .store = SD_MOVE(store), .lock = PTHREAD_MUTEX_INITIALIZER};
  return worker;
}

void mrt_worker_free(mrt_worker *worker) {
  if (!worker) return;
  mrt_inbox_free(&worker->inbox);
  mrt_release(worker->request);
  mrt_release(worker->store);
  pthread_mutex_destroy(&worker->lock);
  free(worker);
}

sd_status mrt_worker_receive(mrt_worker *worker, sd_bytes bytes, sd_error *err) {
  return mrt_inbox_add(&worker->inbox, bytes, err);
}

// It allocates nothing, so that running out of memory can be reported too.
static void tell(mrt_worker *worker, mrt_message_kind kind, int64_t number, sd_bytes body) {
  uint8_t head[MRT_MESSAGE_HEAD];
  mrt_message_encode_head(&(mrt_message){.kind = kind, .number = number, .body = body}, head);
  worker->send(worker->context, (sd_bytes){head, sizeof head});
  if (body.size) worker->send(worker->context, body);
}

static void ask_for_work(mrt_worker *worker) {
  worker->state = worker->retiring ? WORKER_SPENT : WORKER_IDLE;
  tell(worker, worker->retiring ? MRT_MESSAGE_SPENT : MRT_MESSAGE_READY, 0, (sd_bytes){0});
}

static bool is_request(const mrt_array *request) {
  if (!request || request->count < MRT_REQUEST_REQUIRED) return false;
  for (size_t i = MRT_REQUEST_REQUIRED; i < request->count; i++)
    if (!mrt_value_text(request->items[i])) return false;
  mrt_value function = request->items[MRT_REQUEST_FUNCTION];
  return (function.kind == MRT_NULL || mrt_value_text(function)) &&
         MRT_VALUE_AS(mrt_array, request->items[MRT_REQUEST_ARGUMENTS]);
}

sd_status mrt_worker_next_run(mrt_worker *worker, mrt_run *out, sd_error *err) {
  mrt_message message;
  SD_TRY(mrt_inbox_next(&worker->inbox, &message, err));
  if (message.kind == MRT_MESSAGE_EXIT) return sd_fail(err, SD_CLOSED, "the pool has no more work");
  MRT_HOLD(&worker->lock);
  if (message.kind != MRT_MESSAGE_RUN || message.number < 0 || worker->state != WORKER_IDLE)
    return sd_fail(err, SD_PROTOCOL, "the pool sent message %d out of turn", message.kind);
  MRT_AUTO_VALUE mrt_value body = {0};
  SD_TRY(mrt_value_decode(message.body, &body, err));
  mrt_array *request = MRT_VALUE_AS(mrt_array, body);
  if (!is_request(request)) return sd_fail(err, SD_PROTOCOL, "the pool sent a malformed request");
  mrt_release(worker->request);
  worker->request = mrt_retain(request);
  worker->state = WORKER_RUNNING;
  *out =
      (mrt_run){.serial = ++worker->serial,
                .timeout_s = message.number == INT64_MAX ? INFINITY : (double)message.number / 1e9};
  tell(worker, MRT_MESSAGE_STARTED, 0, (sd_bytes){0});
  return SD_OK;
}

static sd_status find_in_worker(const char *name, mrt_function **out, sd_error *err) {
  *out = mrt_registry_find(name);
  if (*out) return SD_OK;
  return sd_fail(err, SD_NOT_FOUND,
                 "the worker has no function \"%s\"\n"
                 "  Register it before making the pool's host, or in the pool's initializer.",
                 name);
}

static sd_status serve_request(const mrt_array *request, sd_deadline deadline, sd_buffer *reply,
                               sd_error *err) {
  const char *name = mrt_value_text(request->items[MRT_REQUEST_FUNCTION]);
  const mrt_array *args = MRT_VALUE_AS(mrt_array, request->items[MRT_REQUEST_ARGUMENTS]);
  MRT_AUTO_VALUE mrt_value result = {0};
  if (name) {
    MRT_AUTO mrt_function *function = NULL;
    SD_TRY(find_in_worker(name, &function, err));
    SD_TRY(mrt_call(function, args->items, args->count, deadline, &result, err));
  }
  for (size_t i = MRT_REQUEST_REQUIRED; i < request->count; i++) {
    MRT_AUTO mrt_function *required = NULL;
    SD_TRY(find_in_worker(mrt_value_text(request->items[i]), &required, err));
  }
  return mrt_value_encode(result, reply, err);
}

// The function may take any time, and the timer needs the lock to report that it has.
static sd_status serve_unlocked(mrt_worker *worker, sd_deadline deadline, sd_buffer *reply,
                                sd_error *err) {
  MRT_AUTO mrt_array *request = mrt_retain(worker->request);
  if (!MRT_DEFECT(WATCHDOG_STARVED)) pthread_mutex_unlock(&worker->lock);
  current_worker = worker;
  sd_status status = serve_request(request, deadline, reply, err);
  current_worker = NULL;
  if (!MRT_DEFECT(WATCHDOG_STARVED)) pthread_mutex_lock(&worker->lock);
  return status;
}

void mrt_worker_execute(mrt_worker *worker, mrt_run run, sd_deadline deadline) {
  MRT_HOLD(&worker->lock);
  SD_AUTO_BUFFER reply = {0};
  sd_error err;
  sd_status status = serve_unlocked(worker, deadline, &reply, &err);
  if (run.serial != worker->serial || worker->state == WORKER_IDLE) return;
  if (!MRT_DEFECT(UNRELEASED_ARGS)) mrt_release(SD_MOVE(worker->request));
  if (worker->state == WORKER_RUNNING && status == SD_OK)
    tell(worker, MRT_MESSAGE_RESULT, 0, sd_buffer_bytes(&reply));
  else if (worker->state == WORKER_RUNNING)
    tell(worker, MRT_MESSAGE_FAILED, status, sd_bytes_of(err.message));
  ask_for_work(worker);
}

void mrt_worker_time_out(mrt_worker *worker, mrt_run run) {
  MRT_HOLD(&worker->lock);
  if (run.serial != worker->serial || worker->state != WORKER_RUNNING) return;
  worker->state = WORKER_OVERDUE;
  tell(worker, MRT_MESSAGE_TIMED_OUT, 0, (sd_bytes){0});
  if (MRT_DEFECT(TIMED_OUT_RUN_OVERLAPS)) ask_for_work(worker);
}

void mrt_worker_retire(void) {
  if (current_worker) current_worker->retiring = true;
}

mrt_array *mrt_worker_store(void) { return current_worker ? current_worker->store : NULL; }
