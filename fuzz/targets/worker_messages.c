// Links: mrt
// The first byte says whether the rest is a value, what a pool says to a worker, or the reverse.
#include <math.h>

#include "fuzz/support/target.h"
#include "runtime/object/registry.h"
#include "runtime/workers/pool.h"
#include "runtime/workers/worker.h"

static void check_round_trip(sd_bytes bytes) {
  sd_error err;
  MRT_AUTO_VALUE mrt_value first = {0};
  MRT_AUTO_VALUE mrt_value second = {0};
  if (mrt_value_decode(bytes, &first, &err) != SD_OK) return;
  SD_AUTO_BUFFER once = {0};
  SD_AUTO_BUFFER twice = {0};
  SD_FUZZ_REQUIRE_OK(mrt_value_encode(first, &once, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_value_decode(sd_buffer_bytes(&once), &second, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_value_encode(second, &twice, &err), &err);
  SD_FUZZ_REQUIRE(once.size == bytes.size && once.size == twice.size &&
                      memcmp(once.data, twice.data, once.size) == 0,
                  "wrong-result", "a value changed on its way to a worker and back");
}

static sd_status echo(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  if (call->count == 0) return sd_fail(err, SD_INVALID, "there is nothing to echo");
  if (call->count > 2) mrt_worker_retire();
  return mrt_value_copy(call->args[0], result, err);
}

static void collect(void *inbox, sd_bytes bytes) {
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_inbox_add(inbox, bytes, &err), &err);
}

static void say_to_worker(sd_bytes bytes) {
  SD_CLEANUP(mrt_inbox_free) mrt_inbox replies = {0};
  mrt_worker *worker = mrt_worker_new(collect, &replies);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_worker_receive(worker, bytes, &err), &err);
  for (mrt_run run; mrt_worker_next_run(worker, &run, &err) == SD_OK;) {
    if (run.timeout_s == 0) mrt_worker_time_out(worker, run);
    mrt_worker_execute(worker, run, SD_NO_DEADLINE);
    mrt_message reply;
    size_t count = 0;
    for (; mrt_inbox_next(&replies, &reply, &err) == SD_OK; count++)
      if (reply.kind == MRT_MESSAGE_RESULT) check_round_trip(reply.body);
    SD_FUZZ_REQUIRE(count == 3, "protocol-error", "a run got %zu messages, not three", count);
  }
  mrt_worker_free(worker);
}

// A host whose first worker says the input, a message at a time, and whose workers then all die.
static struct {
  mrt_host host;
  sd_bytes unsaid;
  bool alive;
  int64_t now_ns;
} script;

static int64_t script_now(mrt_host *host) { return script.now_ns; }
static void script_send(mrt_host *host, size_t slot, sd_bytes bytes) {}
static void script_signal(mrt_host *host, size_t slot, mrt_signal_reach reach, int signal) {}
static void script_release(mrt_host *host, size_t slot) {}
static void script_destroy(mrt_host *host) {}

static sd_status script_spawn(mrt_host *host, size_t slot, const char *name, sd_error *err) {
  script.alive = true;
  return SD_OK;
}

static mrt_host_event script_wait(mrt_host *host, int extra_fd, sd_deadline deadline) {
  if (!script.alive) {
    SD_FUZZ_REQUIRE(!sd_deadline_is_none(deadline), "no-waker", "the pool waits for no worker");
    script.now_ns = deadline.ns;
    return (mrt_host_event){MRT_HOST_NOTHING};
  }
  if (!script.unsaid.size) {
    script.alive = false;
    return (mrt_host_event){.kind = MRT_HOST_ENDED, .bytes = sd_bytes_of("ended")};
  }
  mrt_message next;
  sd_error err;
  sd_bytes said = script.unsaid;
  if (mrt_message_decode(said, &next, &err) == SD_OK) said.size = MRT_MESSAGE_HEAD + next.body.size;
  script.unsaid = (sd_bytes){said.data + said.size, script.unsaid.size - said.size};
  return (mrt_host_event){.kind = MRT_HOST_BYTES, .bytes = said};
}

static sd_status script_new(mrt_host **out, sd_error *err) {
  static const mrt_host_ops ops = {script_now,     script_spawn, script_send,   script_signal,
                                   script_release, script_wait,  script_destroy};
  script.host.ops = &ops;
  *out = &script.host;
  return SD_OK;
}

static void say_to_pool(sd_bytes bytes) {
  script.unsaid = bytes;
  script.now_ns = 0;
  mrt_worker_pool_options options = mrt_worker_pool_defaults();
  options.make_host = script_new;
  options.drain_s = 1;
  sd_error err;
  MRT_AUTO mrt_worker_pool *pool = NULL;
  SD_FUZZ_REQUIRE_OK(mrt_worker_pool_new(&options, &pool, &err), &err);
  for (int i = 0; i < 2; i++) {
    MRT_AUTO mrt_job *job = NULL;
    SD_FUZZ_REQUIRE_OK(mrt_worker_pool_submit(pool, "echo", NULL, 0, INFINITY, &job, &err), &err);
    SD_FUZZ_REQUIRE(mrt_job_wait(job, SD_NO_DEADLINE), "no-recovery", "a job did not end");
  }
  mrt_worker_pool_shutdown(pool);
}

static void set_up(void) {
  sd_error err;
  MRT_AUTO mrt_function *function = NULL;
  SD_FUZZ_REQUIRE_OK(mrt_function_new(echo, NULL, &function, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_register("echo", function, &err), &err);
}

static void run(sd_fuzz_input *input) {
  static void (*const readers[])(sd_bytes) = {check_round_trip, say_to_worker, say_to_pool};
  size_t reader = sd_fuzz_below(input, SD_COUNT(readers));
  readers[reader](sd_fuzz_rest(input));
}

SD_FUZZ_TARGET(.summary = "messages between a pool and its workers", .input_bytes_max = 1024,
               .set_up = set_up, .run = run);
