// Candidates that fail, crash, or outlive their client.
#include "probe/checks/checks.h"
#include "probe/kernel/probe_kernel.h"

static const double KERNEL_S = 0.5;

// SD_OK if the call fails, as it must.
static sd_status run_bad_kernel(sd_probe *probe, sd_session *session, int64_t action,
                                const char *fault, sd_error *err) {
  SD_TRY(sd_probe_enter(probe, session, 0, err));
  SD_TRY(sd_probe_start_kernel(probe, session, action, err));
  sd_probe_fault(probe, "%s", fault);
  mrt_packet reply;
  sd_status status = sd_session_receive(session, MRT_RPC_RETURN, &reply, err);
  if (status == SD_OK)
    return sd_probe_object(probe, "wrong-result", err, "the server reported success after %s",
                           fault);
  bool is_due = status == SD_FAILED || (status == SD_CLOSED && action == SD_KERNEL_CRASH);
  return is_due ? SD_OK : status;
}

sd_status sd_check_kernel_error(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  SD_TRY(run_bad_kernel(probe, &session, SD_KERNEL_FAIL, "a kernel returned an error", err));
  SD_AUTO_KNOWN_TENSOR data = {0};
  SD_TRY(sd_probe_fill(probe, &session, SD_CPU, SD_SMALL_TENSOR_SIZE, &data, err));
  SD_TRY(sd_probe_verify(probe, &session, &data, 0, err));
  return sd_session_finish(&session, err);
}

sd_status sd_check_kernel_crash(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  return run_bad_kernel(probe, &session, SD_KERNEL_CRASH, "a kernel crashed", err);
}

sd_status sd_check_killed_in_kernel(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  SD_TRY(sd_probe_enter(probe, &session, 0, err));
  SD_TRY(sd_probe_start_kernel(probe, &session, sd_kernel_sleep_action(KERNEL_S), err));
  SD_TRY(sd_pause(KERNEL_S / 5, err));
  sd_session_abandon(&session);
  sd_probe_fault(probe, "a client died while its kernel ran for %g s", KERNEL_S);
  // The server may let the kernel finish.
  probe->now.limit_s += KERNEL_S;
  return SD_OK;
}
