// The client over TCP: against mrt's server in each serving mode, or against the server that the
// tracker at MRT_TEST_TRACKER has under the key "dev", which is how it is run against TVM's.
#include "base/file.h"
#include "base/spawn.h"
#include "runtime/object/containers.h"
#include "runtime/rpc/client/session.h"
#include "runtime/rpc/daemon.h"
#include "testing/test.h"

enum { ELEMENTS = 300000 };

static sd_deadline deadline(void) { return sd_deadline_in(sd_test_seconds(60)); }

typedef sd_status exercise(mrt_session *session, sd_error *err);

static void run_through(const sd_address *tracker, mrt_dialect dialect, exercise *body) {
  MRT_AUTO mrt_session *session = NULL;
  mrt_session_options options = {"dev", .dialect = dialect};
  sd_error err;
  sd_require_ok(mrt_session_request(tracker, &options, deadline(), &session, &err), &err);
  sd_expect_ok(body(session, &err), &err);
}

static void on_each_server(exercise *body) {
  const char *given = getenv("MRT_TEST_TRACKER");
  MRT_AUTO_DAEMON tracker = {0};
  sd_error err;
  if (given) {
    sd_require_ok(sd_address_parse(given, &tracker.address, &err), &err);
    run_through(&tracker.address, MRT_DIALECT_LEGACY, body); // the server's dialect must win
    return;
  }
  sd_require_ok(mrt_daemon_start_tracker(&(mrt_tracker_options){0}, &tracker, &err), &err);
  for (mrt_serving serving = MRT_SERVE_FORKED; serving <= MRT_SERVE_SHARED; serving++) {
    sd_test_row(serving == MRT_SERVE_FORKED ? "forked, current" : "shared, legacy");
    MRT_AUTO_DAEMON server = {0};
    mrt_server_options options = {.key = "dev",
                                  .tracker = &tracker.address,
                                  .serving = serving,
                                  .handshake_timeout_s = 600,
                                  .lease_s = 600};
    sd_require_ok(mrt_daemon_start_server(&options, &server, &err), &err);
    run_through(&tracker.address,
                serving == MRT_SERVE_FORKED ? MRT_DIALECT_CURRENT : MRT_DIALECT_LEGACY, body);
  }
}

static sd_status new_floats(mrt_session *session, int64_t count, mrt_tensor **out, sd_error *err) {
  return mrt_session_tensor_new(session, MRT_CPU, (mrt_layout){MRT_FLOAT32, 1, &count}, deadline(),
                                out, err);
}

static sd_status move_tensors(mrt_session *session, sd_error *err) {
  static float sent[ELEMENTS], received[ELEMENTS];
  for (int i = 0; i < ELEMENTS; i++) sent[i] = (float)i, received[i] = -1;
  MRT_AUTO mrt_tensor *a = NULL, *b = NULL;
  MRT_AUTO mrt_remote_stream *stream = NULL;
  SD_TRY(new_floats(session, ELEMENTS, &a, err));
  SD_TRY(new_floats(session, ELEMENTS, &b, err));
  SD_TRY(mrt_tensor_write(a, sent, sizeof sent, deadline(), err));
  SD_TRY(mrt_session_stream_new(session, MRT_CPU, deadline(), &stream, err));
  SD_TRY(mrt_session_stream_set(session, MRT_CPU, stream, deadline(), err));
  SD_TRY(mrt_session_copy(session, a, b, stream, deadline(), err));
  SD_TRY(mrt_session_sync(session, MRT_CPU, stream, deadline(), err));
  SD_TRY(mrt_tensor_read(b, received, sizeof received, deadline(), err));
  sd_expect(memcmp((void *)sent, (void *)received, sizeof sent) == 0);
  SD_TRY(mrt_buffer_read(b->buffer, 7 * sizeof(float), received, sizeof(float), deadline(), err));
  sd_expect(received[0] == 7);
  MRT_AUTO_VALUE mrt_value exists = {0};
  SD_TRY(mrt_session_attribute(session, (DLDevice){kDLVPI, 0}, MRT_ATTRIBUTE_EXISTS, deadline(),
                               &exists, err));
  sd_expect(exists.kind == MRT_INT && exists.integer == 0);
  return SD_OK;
}
SD_TEST(tensors_and_streams) { on_each_server(move_tensors); }

static sd_status call_functions(mrt_session *session, sd_error *err) {
  MRT_AUTO_VALUE mrt_value joined = {0}, getter = {0}, tensor = {0};
  mrt_value args[] = {mrt_text_value("get_arr"), mrt_int_value(7)};
  sd_expect_status(mrt_session_call(session, "rpc.test.except", args, 1, deadline(), NULL, err),
                   SD_FAILED);
  sd_expect_contains(err->message, "get_arr");
  sd_expect_status(mrt_session_call(session, "absent", NULL, 0, deadline(), NULL, err),
                   SD_NOT_FOUND);
  SD_TRY(mrt_session_call(session, "rpc.test.strcat", args, 2, deadline(), &joined, err));
  sd_expect_text(mrt_value_text(joined), "get_arr:7");
  SD_TRY(mrt_session_call(session, "rpc.test.remote_return_nd", args, 1, deadline(), &getter, err));
  SD_TRY(mrt_call(MRT_VALUE_AS(mrt_function, getter), NULL, 0, deadline(), &tensor, err));
  float elements[10] = {[9] = 1};
  SD_TRY(mrt_tensor_read(MRT_VALUE_AS(mrt_tensor, tensor), elements, sizeof elements, deadline(),
                         err));
  sd_expect(elements[9] == 0);
  MRT_AUTO mrt_array *local = mrt_array_new();
  args[0] = mrt_object_value(local);
  sd_expect_status(mrt_session_call(session, "rpc.test.addone", args, 1, deadline(), NULL, err),
                   SD_INVALID);
  return SD_OK;
}
SD_TEST(functions_closures_and_errors) { on_each_server(call_functions); }

static sd_buffer object_file;

static sd_status measure_kernel(mrt_session *session, sd_error *err) {
  SD_AUTO_BUFFER downloaded = {0};
  MRT_AUTO mrt_module *module = NULL;
  SD_TRY(mrt_session_upload(session, "k.o", sd_buffer_bytes(&object_file), deadline(), err));
  SD_TRY(mrt_session_download(session, "k.o", deadline(), &downloaded, err));
  sd_expect(downloaded.size == object_file.size &&
            memcmp(downloaded.data, object_file.data, downloaded.size) == 0);
  SD_TRY(mrt_session_load_module(session, "k.o", MRT_CPU, deadline(), &module, err));
  SD_TRY(mrt_session_remove(session, "k.o", deadline(), err));
  sd_expect_status(mrt_session_download(session, "k.o", deadline(), &downloaded, err), SD_FAILED);

  MRT_AUTO mrt_function *absent = NULL, *evaluator = NULL;
  MRT_AUTO mrt_tensor *a = NULL, *b = NULL;
  MRT_AUTO_VALUE mrt_value times = {0};
  SD_TRY(mrt_module_find(module, "absent", deadline(), &absent, err));
  sd_expect(!absent);
  mrt_timing timing = MRT_TIMING_DEFAULT;
  timing.repeat = 2;
  SD_TRY(mrt_session_time_evaluator(session, module, "main", MRT_CPU, timing,
                                    "cache_flush_cpu_non_first_arg", deadline(), &evaluator, err));
  mrt_release(SD_MOVE(module)); // the evaluator keeps it loaded
  SD_TRY(new_floats(session, 1, &a, err));
  SD_TRY(new_floats(session, 1, &b, err));
  SD_TRY(mrt_session_random_fill(session, a, deadline(), err));
  SD_TRY(mrt_call(evaluator, (mrt_value[]){mrt_object_value(a), mrt_object_value(b)}, 2, deadline(),
                  &times, err));
  sd_bytes seconds = {0};
  sd_expect(mrt_value_bytes(times, &seconds) && seconds.size == 2 * sizeof(double));
  float in = 0, out = 0;
  SD_TRY(mrt_tensor_read(a, &in, sizeof in, deadline(), err));
  SD_TRY(mrt_tensor_read(b, &out, sizeof out, deadline(), err));
  sd_expect(in >= 1 && out == in + 1);
  return SD_OK;
}

SD_TEST(a_whole_measurement) {
  char path[PATH_MAX];
  sd_error err;
  sd_require_ok(sd_path(path, &err, "%s/k.o", sd_test_dir()), &err);
  const char *include = "-I" SD_SOURCE_DIR "/harness";
  const char *source = SD_SOURCE_DIR "/harness/runtime/rpc/tests/kernels/kernels.c";
  const char *argv[] = {"cc", "-c", "-fPIC", include, source, "-o", path, NULL};
  SD_AUTO_BUFFER messages = {0};
  int wait_status = 0;
  sd_require_ok(
      sd_run(&(sd_spawn_options){argv}, deadline(), 1 << 20, &messages, &wait_status, &err), &err);
  sd_require_ok(sd_read_file(path, 1 << 20, &object_file, &err), &err);
  on_each_server(measure_kernel);
  sd_buffer_free(&object_file);
}
