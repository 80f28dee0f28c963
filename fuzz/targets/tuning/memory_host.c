#include "fuzz/targets/tuning/memory_host.h"

#include <poll.h>
#include <signal.h>

#include "fuzz/support/target.h"
#include "runtime/workers/worker.h"

enum { SENT_MESSAGES_MAX = 16 };
#define NEVER INT64_MAX

typedef struct sent_message {
  int64_t at_ns;
  size_t end; // in `said`
} sent_message;

typedef struct memory_worker {
  mrt_worker *machine; // NULL once it has ended
  bool in_use, frozen, end_reported;
  memory_process process;
  mrt_run run;
  int64_t clock_ns, run_deadline_ns, busy_until_ns, ends_at_ns;
  const char *how;
  sd_buffer said;
  size_t heard;
  sent_message sent_messages[SENT_MESSAGES_MAX];
  size_t sent_message_count;
} memory_worker;

typedef struct memory_host {
  mrt_host host;
  int64_t now_ns;
  size_t piece_max, refusals;
  bool lost;
  memory_worker workers[MEMORY_WORKERS_MAX];
} memory_host;

static _Thread_local memory_worker *running;
static _Thread_local mrt_host *latest;

static memory_worker *worker_in(mrt_host *host, size_t slot) {
  memory_worker *worker = &((memory_host *)host)->workers[slot];
  SD_FUZZ_REQUIRE(worker->in_use, "protocol-error", "the pool used an empty slot");
  return worker;
}

static void record(void *context, sd_bytes bytes) {
  memory_worker *worker = context;
  if (worker->clock_ns >= worker->ends_at_ns) return;
  sd_buffer_append(&worker->said, bytes.data, bytes.size);
  size_t count = worker->sent_message_count;
  if (count && worker->sent_messages[count - 1].at_ns == worker->clock_ns) count--;
  SD_FUZZ_REQUIRE(count < SENT_MESSAGES_MAX, "protocol-error",
                  "a worker talks without being asked");
  worker->sent_messages[count] = (sent_message){worker->clock_ns, worker->said.size};
  worker->sent_message_count = count + 1;
}

static void end_at(memory_worker *worker, int64_t at_ns, const char *how) {
  if (at_ns >= worker->ends_at_ns) return;
  worker->ends_at_ns = at_ns;
  worker->how = how;
  while (worker->sent_message_count &&
         worker->sent_messages[worker->sent_message_count - 1].at_ns > at_ns)
    worker->sent_message_count--;
}

memory_process *job_process(void) { return &running->process; }

void job_crash(void) { end_at(running, running->clock_ns, "was killed by SIGSEGV"); }

void job_spend(double seconds) {
  int64_t until_ns = sd_deadline_after(running->clock_ns, seconds).ns;
  if (running->clock_ns <= running->run_deadline_ns && until_ns > running->run_deadline_ns) {
    running->clock_ns = running->run_deadline_ns;
    mrt_worker_time_out(running->machine, running->run);
  }
  running->clock_ns = until_ns;
}

static void let_work(memory_worker *worker, int64_t now_ns) {
  if (!worker->machine || worker->frozen || now_ns >= worker->ends_at_ns) return;
  sd_error err;
  worker->clock_ns = now_ns;
  sd_status status = mrt_worker_next_run(worker->machine, &worker->run, &err);
  if (status == SD_CLOSED) end_at(worker, now_ns, "exited with status 0");
  if (status == SD_CLOSED || status == SD_NEED_MORE) return;
  SD_FUZZ_REQUIRE(status == SD_OK, "protocol-error", "a worker gave up: %s", err.message);
  SD_FUZZ_REQUIRE(now_ns >= worker->busy_until_ns, "wrong-result",
                  "a run began while an earlier one was still going in the same worker");
  worker->run_deadline_ns = sd_deadline_after(now_ns, worker->run.timeout_s).ns;
  worker->process.runs++;
  running = worker;
  mrt_worker_execute(worker->machine, worker->run, SD_NO_DEADLINE);
  running = NULL;
  worker->busy_until_ns = worker->clock_ns;
}

static int64_t memory_now(mrt_host *host) { return ((memory_host *)host)->now_ns; }

static sd_status memory_spawn(mrt_host *host, size_t slot, const char *name, sd_error *err) {
  memory_host *self = (memory_host *)host;
  memory_worker *worker = &self->workers[slot];
  SD_FUZZ_REQUIRE(!worker->in_use, "process-growth", "the pool lost track of a worker");
  if (self->refusals) {
    self->refusals--;
    return sd_fail(err, SD_SYSTEM, "cannot fork %s", name);
  }
  *worker = (memory_worker){
      .machine = mrt_worker_new(record, worker), .in_use = true, .ends_at_ns = NEVER};
  return SD_OK;
}

static void memory_send(mrt_host *host, size_t slot, sd_bytes bytes) {
  memory_worker *worker = worker_in(host, slot);
  sd_error err;
  if (worker->machine) SD_FUZZ_REQUIRE_OK(mrt_worker_receive(worker->machine, bytes, &err), &err);
}

static void memory_signal(mrt_host *host, size_t slot, mrt_signal_reach reach, int signal) {
  memory_worker *worker = worker_in(host, slot);
  if (signal == SIGKILL || !worker->frozen) end_at(worker, memory_now(host), "was killed");
  if (reach == MRT_REACH_GROUP && (signal == SIGKILL || !worker->process.child_ignores_sigterm))
    worker->process.has_child = false;
}

static void discard(memory_worker *worker) {
  mrt_worker_free(worker->machine);
  sd_buffer_free(&worker->said);
  *worker = (memory_worker){0};
}

static void memory_release(mrt_host *host, size_t slot) {
  memory_worker *worker = worker_in(host, slot);
  SD_FUZZ_REQUIRE(worker->end_reported, "process-growth", "a live worker was forgotten");
  SD_FUZZ_REQUIRE(!worker->process.has_child, "process-growth",
                  "a process that a job started outlives the job's worker");
  discard(worker);
}

static int64_t next_news_ns(const memory_worker *worker) {
  if (!worker->in_use || worker->end_reported) return NEVER;
  return worker->sent_message_count ? worker->sent_messages[0].at_ns : worker->ends_at_ns;
}

static mrt_host_event take_news(memory_host *self, size_t slot) {
  memory_worker *worker = &self->workers[slot];
  if (!worker->sent_message_count) {
    worker->end_reported = true;
    mrt_worker_free(SD_MOVE(worker->machine));
    return (mrt_host_event){MRT_HOST_ENDED, slot, sd_bytes_of(worker->how)};
  }
  size_t left = worker->sent_messages[0].end - worker->heard;
  sd_bytes piece = {worker->said.data + worker->heard,
                    left < self->piece_max ? left : self->piece_max};
  worker->heard += piece.size;
  if (piece.size == left)
    memmove(worker->sent_messages, worker->sent_messages + 1,
            --worker->sent_message_count * sizeof(sent_message));
  return (mrt_host_event){MRT_HOST_BYTES, slot, piece};
}

static mrt_host_event memory_wait(mrt_host *host, int extra_fd, sd_deadline deadline) {
  memory_host *self = (memory_host *)host;
  if (self->lost) {
    self->lost = false;
    for (size_t slot = 0; slot < MEMORY_WORKERS_MAX; slot++) discard(&self->workers[slot]);
    return (mrt_host_event){.kind = MRT_HOST_LOST, .bytes = sd_bytes_of("the manager died")};
  }
  size_t first = 0;
  for (size_t slot = 0; slot < MEMORY_WORKERS_MAX; slot++) {
    let_work(&self->workers[slot], self->now_ns);
    if (next_news_ns(&self->workers[slot]) < next_news_ns(&self->workers[first])) first = slot;
  }
  int64_t news_ns = next_news_ns(&self->workers[first]);
  int64_t wake_ns = news_ns < deadline.ns ? news_ns : deadline.ns;
  if (wake_ns == NEVER) {
    SD_FUZZ_REQUIRE(extra_fd >= 0, "no-waker", "the pool waits, and nothing can ever happen");
    poll(&(struct pollfd){extra_fd, POLLIN}, 1, -1);
    return (mrt_host_event){MRT_HOST_NOTHING};
  }
  if (wake_ns > self->now_ns) self->now_ns = wake_ns;
  return news_ns <= self->now_ns ? take_news(self, first) : (mrt_host_event){MRT_HOST_NOTHING};
}

static void memory_destroy(mrt_host *host) {
  memory_host *self = (memory_host *)host;
  for (size_t slot = 0; slot < MEMORY_WORKERS_MAX; slot++)
    SD_FUZZ_REQUIRE(!self->workers[slot].in_use, "process-growth", "a shutdown left a worker");
  free(self);
}

sd_status memory_host_new(mrt_host **out, sd_error *err) {
  static const mrt_host_ops ops = {memory_now,     memory_spawn, memory_send,   memory_signal,
                                   memory_release, memory_wait,  memory_destroy};
  memory_host *self = malloc(sizeof *self);
  if (!self) return sd_fail(err, SD_NO_MEMORY, "out of memory");
  *self = (memory_host){.host = {&ops}, .piece_max = SIZE_MAX};
  *out = latest = &self->host;
  return SD_OK;
}

mrt_host *memory_host_latest(void) { return latest; }

void memory_host_fragment(mrt_host *host, size_t piece_max) {
  ((memory_host *)host)->piece_max = piece_max;
}

void memory_host_kill(mrt_host *host, size_t slot) {
  if (((memory_host *)host)->workers[slot].in_use)
    memory_signal(host, slot, MRT_REACH_WORKER, SIGKILL);
}

void memory_host_freeze(mrt_host *host, size_t slot) {
  ((memory_host *)host)->workers[slot].frozen = true;
}

void memory_host_refuse_spawns(mrt_host *host, size_t count) {
  ((memory_host *)host)->refusals = count;
}

void memory_host_lose(mrt_host *host) { ((memory_host *)host)->lost = true; }
