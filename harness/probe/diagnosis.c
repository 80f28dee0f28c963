#include "probe/diagnosis.h"

#include "hang/hang.h"
#include "process/holders.h"

static const double DIAGNOSIS_WINDOW_S = 0.2;
static const double STILLNESS_S = 0.4;

void sd_probe_diagnose(sd_probe *probe, sd_finding *finding) {
  const sd_job *job = probe->server_launcher.job;
  SD_AUTO_PIDS roots = {0};
  pid_t program = sd_launcher_program(&probe->server_launcher, probe->server.port);
  if (program) *SD_PUSH(&roots) = program;
  else if (job) sd_proc_children(sd_job_keeper(job), &roots);
  SD_EACH(root, &roots) {
    sd_error err;
    sd_status status = sd_hang_describe_pid(*root, DIAGNOSIS_WINDOW_S, finding, &err);
    if (status != SD_OK && status != SD_NOT_FOUND)
      sd_strings_add(&finding->seen, "the hang diagnosis failed: %s", err.message);
  }
}

void sd_server_watch_free(sd_server_watch *watch) {
  if (watch->observer) sd_observer_free(SD_MOVE(watch->observer));
}

typedef struct sleep_test {
  const sd_snapshot *snapshot;
  bool may_listen;
} sleep_test;

// Whether nothing can come from it while the probe and the server's own threads do nothing.
static bool stays_quiet(const sleep_test *test, const sd_descriptor *descriptor, bool writes) {
  if (!descriptor) return false;
  if (descriptor->kind == SD_FD_PIPE) return !descriptor->outside;
  const sd_socket *socket = sd_socket_of(test->snapshot, descriptor);
  if (!socket || !socket->tcp || writes) return false;
  return socket->listening ? test->may_listen : sd_socket_is_ours(socket->peer);
}

// Any doubt means no.
static bool stays_asleep(const sleep_test *test, const sd_hang_process *process,
                         const sd_thread *thread) {
  const sd_wait *wait = &thread->wait;
  if (thread->activity != SD_BLOCKED || wait->timed || thread->still_s < STILLNESS_S) return false;
  if (wait->kind != SD_WAIT_DESCRIPTORS)
    return wait->kind == SD_WAIT_CHILD || (sd_is_futex_wait(wait->kind) && !wait->memory);
  SD_EACH(awaited, &wait->fds)
    if (!stays_quiet(test, sd_find_descriptor(process, awaited->fd), awaited->writes)) return false;
  return wait->fds.count > 0;
}

static bool all_stay_asleep(const sleep_test *test) {
  SD_EACH(process, &test->snapshot->processes) {
    if (process->hidden || process->has_timer || process->doomed || process->kernel_signals)
      return false;
    SD_EACH(thread, &process->threads)
      if (!stays_asleep(test, process, thread)) return false;
  }
  return test->snapshot->processes.count > 0 && test->snapshot->unseen.count == 0;
}

static bool server_stays_asleep(sd_probe *probe, sd_server_watch *watch, bool may_listen) {
  sd_launcher *launcher = &probe->server_launcher;
  if (!launcher->job) return false;
  if (!watch->observer) watch->observer = sd_observer_of_job(launcher->job);
  sleep_test test = {sd_observer_look(watch->observer, SD_LOOK_THOROUGH), may_listen};
  if (!all_stay_asleep(&test)) return false;
  // The command may be no more than a remote control of the server.
  if (!sd_launcher_listener(launcher, probe->server.port)) return false;
  SD_AUTO_PIDS members = {0};
  sd_job_members(launcher->job, &members);
  return !sd_observer_find_alarms(watch->observer, &members);
}

bool sd_server_is_stuck(sd_probe *probe, sd_server_watch *watch) {
  return server_stays_asleep(probe, watch, false);
}

bool sd_server_is_at_rest(sd_probe *probe, sd_server_watch *watch) {
  return server_stays_asleep(probe, watch, true);
}
