#include <sys/resource.h>

#include "replay/workloads/serving.h"
#include "runtime/object/registry.h"

// A miscompiled candidate, which stores through the null pointer that it is given.
static sd_status store_through(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  *(volatile int *)call->args[0].handle = 1;
  return SD_OK;
}

static sd_status run_bad_candidate(const sd_address *server, sd_error *err) {
  sd_deadline deadline = sd_deadline_in(60);
  MRT_AUTO mrt_session *session = NULL;
  SD_TRY(mrt_session_open(server, &(mrt_session_options){0}, deadline, &session, err));
  if (mrt_session_call(session, "candidate", &(mrt_value){MRT_HANDLE}, 1, deadline, NULL, err) ==
      SD_OK)
    return sd_fail(err, SD_FAILED, "the candidate did not crash");
  printf("client 1's candidate failed: %s\n", err->message);
  return SD_OK;
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  static const mrt_signature signature = {"candidate", {{"out", MRT_HANDLE}}};
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  mrt_server_options options = {serving_address(arguments)};
  if (options.address.port) return serve_here(&options, err);

  SD_TRY(mrt_register_typed(&signature, store_through, NULL, err));
  MRT_AUTO_DAEMON server = {0};
  SD_TRY(mrt_daemon_start_server(&options, &server, err));
  SD_TRY(run_bad_candidate(&server.address, err));
  sd_deadline deadline = sd_deadline_in(CLIENT_PATIENCE_S);
  MRT_AUTO mrt_session *session = NULL;
  if (mrt_session_open(&server.address, &(mrt_session_options){0}, deadline, &session, err) !=
      SD_OK)
    return sd_wrap(err, "client 2");
  return copy_there_and_back(session, MRT_CPU, 256, deadline, err);
}

MRT_WORKLOAD("server-dead-after-crash",
             "A candidate crashes on a server; a healthy client comes next", run, serving_options)
