// The server is ended from outside, and must leave nothing that a restart trips over.
#include "probe/checks/checks.h"
#include "probe/diagnosis.h"
#include "probe/startup.h"
#include "process/sockets.h"

// A server may clear up after its predecessor in the background.
static const double CLEANING_S = 1;
static const double LOOK_PERIOD_S = 0.1;

// Leaves *path NULL if the server does not say.
static sd_status find_uploaded_file(sd_session *session, char **path, sd_error *err) {
  static const char name[] = "shakedown_left.bin";
  SD_AUTO_BUFFER contents = {0};
  sd_buffer_printf(&contents, "uploaded before the server was killed");
  mrt_wire_value result;
  SD_TRY(sd_call_on_file(session, "upload", name, &contents, MRT_WIRE_NULL, &result, err));
  sd_status status =
      sd_call_on_file(session, "workpath", name, NULL, MRT_WIRE_STRING, &result, err);
  if (status == SD_OK) *path = sd_format("%.*s", (int)result.bytes.size, result.bytes.data);
  return status == SD_FAILED ? SD_OK : status;
}

static sd_status await_withdrawal(sd_probe *probe, sd_error *err) {
  for (sd_deadline deadline = sd_deadline_in(probe->now.limit_s);;) {
    sd_queue_state queue;
    sd_status status = sd_probe_summary(probe, &queue, err);
    // The command of --start may have run the tracker too.
    if (status != SD_OK) return status == SD_CLOSED ? SD_OK : status;
    if (!queue.lists_server) return SD_OK;
    if (sd_deadline_passed(deadline))
      return sd_probe_object(probe, "unreleased-handle", err,
                             "the tracker still lists a server that was killed");
    SD_TRY(sd_pause(SD_POLL_S, err));
  }
}

sd_status sd_check_server_killed(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  SD_AUTO_FREE char *path = NULL;
  SD_TRY(sd_probe_enter(probe, &session, 0, err));
  SD_TRY(find_uploaded_file(&session, &path, err));
  sd_launcher_stop(&probe->server_launcher);
  sd_probe_fault(probe, "the server was killed during a session");
  if (probe->settings->through_tracker) SD_TRY(await_withdrawal(probe, err));
  SD_TRY(sd_probe_restart(probe, err));
  for (sd_deadline deadline = sd_deadline_in(CLEANING_S); path && access(path, F_OK) == 0;) {
    if (sd_deadline_passed(deadline)) {
      sd_probe_warn(probe, "unreleased-handle",
                    "a killed server's work directory is still there after its restart");
      break;
    }
    SD_TRY(sd_pause(SD_POLL_S, err));
  }
  probe->now.fault_ns = sd_now_ns();
  return SD_OK;
}

// A supervisor's new server listens on another socket.
static sd_status await_closing(sd_probe *probe, uint64_t listener, sd_error *err) {
  SD_AUTO_SERVER_WATCH watch = {0};
  for (sd_deadline deadline = sd_deadline_in(probe->now.limit_s);;) {
    bool is_over = sd_deadline_passed(deadline) || sd_server_is_at_rest(probe, &watch);
    if (sd_listener_inode(probe->server.port) != listener) return SD_OK;
    if (is_over) break;
    SD_TRY(sd_pause(LOOK_PERIOD_S, err));
  }
  sd_probe_warn(probe, "unreleased-handle",
                "a process of the server keeps the port after its command got SIGTERM");
  return SD_OK;
}

sd_status sd_check_sigterm(sd_probe *probe, sd_error *err) {
  uint64_t listener = sd_listener_inode(probe->server.port);
  pid_t command = sd_launcher_program(&probe->server_launcher, probe->server.port);
  if (!command) return sd_fail(err, SD_ABSENT, "the listening process was not found");
  kill(command, SIGTERM);
  sd_probe_fault(probe, "the server's command got SIGTERM");
  SD_TRY(await_closing(probe, listener, err));
  return sd_probe_restart(probe, err);
}
