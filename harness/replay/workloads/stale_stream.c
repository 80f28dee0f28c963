// This process serves every connection itself, as a phone app does. Its child plays the clients.
#include <fcntl.h>

#include "base/spawn.h"
#include "replay/workloads/serving.h"

// Under Valgrind, a driver takes many seconds to start.
static const double patience_s = 120;

static sd_status interrupted_client(const sd_address *server, DLDevice device, sd_error *err) {
  sd_deadline deadline = sd_deadline_in(patience_s);
  MRT_AUTO mrt_session *session = NULL;
  MRT_AUTO mrt_remote_stream *stream = NULL;
  SD_TRY(mrt_session_open(server, &(mrt_session_options){0}, deadline, &session, err));
  SD_TRY(mrt_session_stream_new(session, device, deadline, &stream, err));
  SD_TRY(mrt_session_stream_set(session, device, stream, deadline, err));
  mrt_release(SD_MOVE(stream));
  mrt_session_abandon(session);
  puts("client 1 set a stream, freed it, and was interrupted");
  return SD_OK;
}

static sd_status run_clients(const sd_address *server, DLDevice device, sd_error *err) {
  int64_t start_ns = sd_now_ns();
  SD_TRY(interrupted_client(server, device, err));
  puts("client 2 copies on the default stream");
  sd_deadline deadline = sd_deadline_in(CLIENT_PATIENCE_S + 10 * sd_seconds_since(start_ns));
  MRT_AUTO mrt_session *session = NULL;
  SD_TRY(mrt_session_open(server, &(mrt_session_options){0}, deadline, &session, err));
  return copy_there_and_back(session, device, 256, deadline, err);
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  DLDevice device;
  SD_TRY(mrt_device_parse(sd_option_text(arguments, "device"), &device, err));
  SD_AUTO(mrt_machine) *server = NULL;
  mrt_server_options in_process = {.serving = MRT_SERVE_INLINE, .handshake_timeout_s = patience_s};
  SD_TRY(mrt_server_open(&in_process, &server, err));
  sd_address address = server->address;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return sd_fail_errno(err, "cannot start the clients");
  SD_AUTO_FD clients_gone = ends[0], clients_alive = ends[1];
  pid_t serving = getpid(), clients = fork();
  if (clients < 0) return sd_fail_errno(err, "cannot start the clients");
  if (clients == 0) {
    mrt_machine_close(SD_MOVE(server));
    sd_status outcome = run_clients(&address, device, err);
    int exit_code = mrt_command_exit_code(arguments, outcome, err);
    // A server that is lost in freed memory would never notice that its clients have gone.
    if (outcome == SD_TIMEOUT && getppid() == serving) kill(serving, SIGTERM);
    _exit(exit_code);
  }
  sd_close(&clients_alive);
  sd_status status = mrt_serve_until(server, clients_gone, err);
  int wait_status = sd_kill_child(clients);
  if (status != SD_OK || wait_status == 0) return status;
  return sd_fail(err, SD_FAILED, "the clients' process %s", sd_describe_exit(wait_status).text);
}

static const sd_option options[] = {
    {"device", SD_OPTION_TEXT, "DEVICE", "The server's device: cpu or opencl", "cpu"},
    {0},
};

MRT_WORKLOAD("stale-stream", "A client frees its stream and leaves; the next one copies", run,
             options)
