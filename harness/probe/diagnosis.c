#include "probe/diagnosis.h"

#include "hang/hang.h"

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

void sd_stillness_free(sd_stillness *stillness) {
  if (stillness->observer) sd_observer_free(SD_MOVE(stillness->observer));
}

static bool awaits_only_inner_pipes(const sd_process *process, const sd_wait *wait) {
  SD_EACH(awaited, &wait->fds) {
    const sd_descriptor *descriptor = sd_find_descriptor(process, awaited->fd);
    if (!descriptor || descriptor->kind != SD_FD_PIPE || descriptor->outside) return false;
  }
  return wait->fds.count > 0;
}

// Whether only another thread of the server could wake it. Any doubt means no.
static bool depends_on_its_kin(const sd_process *process, const sd_thread *thread) {
  const sd_wait *wait = &thread->wait;
  if (thread->activity != SD_BLOCKED || wait->timed || thread->still_s < STILLNESS_S) return false;
  if (wait->kind == SD_WAIT_DESCRIPTORS) return awaits_only_inner_pipes(process, wait);
  return wait->kind == SD_WAIT_CHILD || (sd_is_futex_wait(wait->kind) && !wait->memory);
}

static bool all_depend_on_each_other(const sd_snapshot *snapshot) {
  SD_EACH(process, &snapshot->processes) {
    if (process->hidden || process->has_timer || process->kernel_signals) return false;
    SD_EACH(thread, &process->threads)
      if (!depends_on_its_kin(process, thread)) return false;
  }
  return snapshot->processes.count > 0 && snapshot->unseen.count == 0;
}

bool sd_server_is_beyond_hope(sd_probe *probe, sd_stillness *stillness) {
  sd_launcher *launcher = &probe->server_launcher;
  if (!launcher->job) return false;
  if (!stillness->observer) stillness->observer = sd_observer_of_job(launcher->job);
  if (!all_depend_on_each_other(sd_observer_look(stillness->observer, SD_LOOK_THOROUGH)))
    return false;
  // The command may be no more than a remote control of the server.
  if (!sd_launcher_listener(launcher, probe->server.port)) return false;
  SD_AUTO_PIDS members = {0};
  sd_job_members(launcher->job, &members);
  return !sd_observer_find_alarms(stillness->observer, &members);
}
