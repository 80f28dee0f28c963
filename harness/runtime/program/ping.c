#include "runtime/program/command.h"
#include "runtime/rpc/client/session.h"

enum { COPY_ROUNDS = 3 };

typedef struct target {
  sd_address address;
  bool is_tracker;
  mrt_session_options options;
  double timeout_s;
  mrt_session *session;
  mrt_function *function;
  mrt_tensor *tensor;
  uint8_t *bytes;
} target;

static void release_target(target *t) {
  mrt_release(t->tensor);
  mrt_release(t->function);
  mrt_release(t->session);
  free(t->bytes);
}

typedef sd_status action(target *t, sd_deadline deadline, sd_error *err);

static sd_status reconnect(target *t, sd_deadline deadline, sd_error *err) {
  mrt_release(SD_MOVE(t->session));
  return t->is_tracker ? mrt_session_request(&t->address, &t->options, deadline, &t->session, err)
                       : mrt_session_open(&t->address, &t->options, deadline, &t->session, err);
}

static sd_status call_once(target *t, sd_deadline deadline, sd_error *err) {
  return mrt_call(t->function, NULL, 0, deadline, NULL, err);
}

static sd_status copy_there(target *t, sd_deadline deadline, sd_error *err) {
  return mrt_tensor_write(t->tensor, t->bytes, t->tensor->size, deadline, err);
}

static sd_status copy_back(target *t, sd_deadline deadline, sd_error *err) {
  return mrt_tensor_read(t->tensor, t->bytes, t->tensor->size, deadline, err);
}

static sd_status print_median(const char *label, action *act, target *t, size_t count,
                              sd_error *err) {
  SD_AUTO_FREE double *seconds = calloc(count, sizeof *seconds);
  if (!seconds) return sd_fail(err, SD_NO_MEMORY, "out of memory for %zu timings", count);
  for (size_t i = 0; i < count; i++) {
    int64_t start_ns = sd_now_ns();
    SD_TRY(act(t, sd_deadline_after(start_ns, t->timeout_s), err));
    seconds[i] = sd_seconds_since(start_ns);
  }
  printf("%-10s %10.4f ms\n", label, mrt_median(seconds, count) * 1e3);
  return SD_OK;
}

static uint8_t pattern_at(size_t index) { return (uint8_t)(index % 251); }

static sd_status time_copies(target *t, size_t size, sd_error *err) {
  if (!(t->bytes = malloc(size))) return sd_fail(err, SD_NO_MEMORY, "out of memory for the copy");
  for (size_t i = 0; i < size; i++) t->bytes[i] = pattern_at(i);
  mrt_layout layout = {{kDLUInt, 8, 1}, 1, (int64_t[]){(int64_t)size}};
  SD_TRY(mrt_session_tensor_new(t->session, MRT_CPU, layout, sd_deadline_in(t->timeout_s),
                                &t->tensor, err));
  SD_TRY(print_median("copy-there", copy_there, t, COPY_ROUNDS, err));
  memset(t->bytes, 0, size);
  SD_TRY(print_median("copy-back", copy_back, t, COPY_ROUNDS, err));
  for (size_t i = 0; i < size; i++)
    if (t->bytes[i] != pattern_at(i))
      return sd_fail(err, SD_FAILED, "byte %zu of the copy came back changed", i);
  return SD_OK;
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  SD_CLEANUP(release_target)
  target t = {.is_tracker = sd_option_given(arguments, "tracker"),
              .options = {sd_option_text(arguments, "key"), .priority = 1},
              .timeout_s = sd_option_seconds(arguments, "timeout")};
  if (t.is_tracker == sd_option_given(arguments, "server") || (t.is_tracker && !t.options.key))
    return sd_fail(err, SD_INVALID,
                   "it is not clear what to try\n"
                   "  Give --server HOST:PORT, or else --tracker HOST:PORT and --key KEY");
  SD_TRY(sd_address_parse(sd_option_text(arguments, t.is_tracker ? "tracker" : "server"),
                          &t.address, err));
  SD_TRY(print_median("session", reconnect, &t, (size_t)sd_option_integer(arguments, "sessions"),
                      err));
  // With no arguments this does nothing, and unlike rpc.test.* it is native code in TVM too.
  SD_TRY(mrt_session_function(t.session, "cache_flush_cpu_non_first_arg",
                              sd_deadline_in(t.timeout_s), &t.function, err));
  SD_TRY(print_median("call", call_once, &t, (size_t)sd_option_integer(arguments, "calls"), err));
  return time_copies(&t, (size_t)sd_option_integer(arguments, "copy") << 20, err);
}

static const sd_option options[] = {
    {"server", SD_OPTION_TEXT, "HOST:PORT", "Connect to this server"},
    {"tracker", SD_OPTION_TEXT, "HOST:PORT", "Ask this tracker for a server; needs --key"},
    {"key", SD_OPTION_TEXT, "KEY", "The device key"},
    {"sessions", SD_OPTION_INTEGER, "N", "Open this many sessions in a row", "5", .min = 1,
     .max = 1000000},
    {"calls", SD_OPTION_INTEGER, "N", "Make this many empty calls", "200", .min = 1,
     .max = 10000000},
    {"copy", SD_OPTION_INTEGER, "MIB", "Copy this much there and back", "1", .min = 1, .max = 4096},
    {"timeout", SD_OPTION_DURATION, "S", "Give up on any one step after this long", "30"},
    {0},
};

static const mrt_command ping_command = {
    {.name = "ping",
     .summary = "Check that an RPC server works, and time the way to it",
     .description =
         "Prints the median time of a session, an empty call and a copy each way, and "
         "checks that the bytes come back. It works with TVM's server too, and causes no faults.",
     .examples = "mrt ping --server 127.0.0.1:9090\n"
                 "mrt ping --tracker 127.0.0.1:9190 --key board --copy 64",
     .options = options},
    run};
MRT_REGISTER_COMMAND(ping_command)
