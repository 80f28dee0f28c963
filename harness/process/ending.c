#include "process/ending.h"

#include <sys/wait.h>

#include "base/deadline.h"
#include "process/fields.h"
#include "process/tree.h"

enum { PID_LIMIT = 1 << 22, PIDS_PROBED_FIRST = 1 << 16 };
static const double JANITOR_GRACE_S = 1, PATIENCE_S = 60;

static bool is_child(pid_t pid) {
  siginfo_t info;
  return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// Without /proc, the kernel still says of any one pid whether it is our child.
static void probe_for_children(sd_pids *out) {
  pid_t own = getpid();
  for (pid_t step = 1; step < PID_LIMIT && (step < PIDS_PROBED_FIRST || !out->count); step++)
    if (is_child((own + step) % PID_LIMIT)) *SD_PUSH(out) = (own + step) % PID_LIMIT;
}

static void list(void (*from_proc)(pid_t, sd_pids *), sd_pids *out) {
  if (sd_proc_is_usable()) from_proc(getpid(), out);
  else probe_for_children(out);
}

// Says whether any child is left.
static bool wait_for_all(sd_reaper reaper, double seconds) {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  sd_deadline deadline = sd_deadline_in(seconds);
  while (reaper.reap(reaper.context)) {
    int64_t left_ns = deadline.ns - sd_now_ns();
    if (left_ns <= 0) return true;
    struct timespec left = sd_timespec(left_ns);
    sigtimedwait(&child_ended, NULL, &left);
  }
  return false;
}

static void ask_all(void) {
  SD_AUTO_PIDS members = {0};
  list(sd_proc_descendants, &members);
  SD_EACH(member, &members) kill(*member, SIGTERM);
  SD_EACH(member, &members) kill(*member, SIGCONT);
}

// A process that ignores SIGTERM may be there to clean up after the others, as Python's resource
// tracker is. Says whether there are both kinds.
static bool kill_all_but_janitors(void) {
  SD_AUTO_PIDS members = {0};
  SD_AUTO_BUFFER status = {0};
  list(sd_proc_descendants, &members);
  size_t killed = 0;
  SD_EACH(member, &members) {
    sd_proc_read(*member, "status", &status);
    if (!(sd_parse_number(sd_buffer_text(&status), "SigIgn:", 16) & SD_SIGNAL_BIT(SIGTERM)))
      killed += kill(*member, SIGKILL) == 0;
  }
  return killed && killed < members.count;
}

void sd_end_descendants(sd_reaper reaper, double grace_s) {
  if (grace_s > 0 && reaper.reap(reaper.context)) {
    ask_all();
    if (wait_for_all(reaper, grace_s) && kill_all_but_janitors())
      wait_for_all(reaper, JANITOR_GRACE_S);
  }
  // The children of those that die become ours in turn, so none can fork its way out.
  sd_deadline deadline = sd_deadline_in(PATIENCE_S);
  for (double pause_s = 0; wait_for_all(reaper, pause_s) && !sd_deadline_passed(deadline);) {
    SD_AUTO_PIDS members = {0};
    list(sd_proc_descendants, &members);
    SD_EACH(member, &members) kill(*member, SIGKILL);
    pause_s = 0.02;
  }
}
