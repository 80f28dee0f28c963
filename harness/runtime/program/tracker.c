#include "runtime/rpc/tracker/tracker.h"

#include <sys/resource.h>

#include "runtime/program/listening.h"

// The usual soft limit of 1024 is less than a large farm's servers and clients.
static void raise_descriptor_limit(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  mrt_listening listening;
  SD_TRY(mrt_listening_read(arguments, &listening, err));
  raise_descriptor_limit();
  mrt_tracker_options options = {listening.address, listening.port_end, listening.log};
  SD_AUTO(mrt_machine) *tracker = NULL;
  if (mrt_tracker_open(&options, &tracker, err) != SD_OK) return mrt_listening_explain(err);
  return mrt_listening_run(tracker, "listening on", err);
}

static const sd_option options[] = {MRT_LISTENING_OPTIONS("9190"), {0}};

static const mrt_command tracker_command = {
    {.name = "tracker",
     .summary = "Hand free RPC servers to the clients that ask for them",
     .description = "A drop-in for TVM's rpc_tracker. Servers register under a device key, and "
                    "clients queue for that key by priority. There is no authentication.",
     .examples = "mrt tracker --port 9190",
     .options = options},
    run};
MRT_REGISTER_COMMAND(tracker_command)
