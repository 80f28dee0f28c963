// Links: sd_hang
// Small process trees made straight from the input, which reach far more of the rules than JSON.
#include "fuzz/support/target.h"
#include "hang/explain/explain.h"

enum { PROCESSES_MAX = 5, THREADS_MAX = 3, FDS = 5, OBJECTS = 6 };

static pid_t any_pid(sd_fuzz_input *input) {
  return 10 * (pid_t)sd_fuzz_below(input, PROCESSES_MAX + 1);
}
static uint64_t any_object(sd_fuzz_input *input) { return sd_fuzz_below(input, OBJECTS + 1); }
static bool rarely(sd_fuzz_input *input) { return sd_fuzz_below(input, 8) == 7; }

static void add_thread(sd_hang_process *process, sd_fuzz_input *input) {
  sd_thread *thread = SD_PUSH(&process->threads);
  thread->tid = process->pid + (pid_t)process->threads.count - 1;
  thread->activity = rarely(input) ? (sd_activity)sd_fuzz_below(input, SD_FROZEN + 1) : SD_BLOCKED;
  thread->still_s = thread->same_s = rarely(input) ? 0 : 5;
  thread->wakeups = rarely(input) ? 3 : 0;
  if (thread->activity != SD_BLOCKED) return;
  sd_wait *wait = &thread->wait;
  wait->kind = sd_fuzz_flag(input) ? (sd_wait_kind)sd_fuzz_below(input, SD_WAIT_FUTEX + 1)
                                   : SD_WAIT_DESCRIPTORS;
  wait->timed = rarely(input) || wait->kind == SD_WAIT_SLEEP;
  wait->target = any_pid(input) + sd_fuzz_flag(input);
  wait->target_gone = rarely(input);
  wait->memory = rarely(input);
  if (wait->kind == SD_WAIT_JOIN) wait->joined = any_pid(input) + sd_fuzz_flag(input);
  if (wait->kind == SD_WAIT_SLEEP)
    thread->retry =
        (sd_retry){(sd_retry_kind)sd_fuzz_below(input, SD_RETRY_CHILD + 1), sd_copy_text("lock"),
                   any_object(input), .lock.exclusive = true, .child = any_pid(input)};
  wait->lock = (sd_file_lock){.fd = (int)sd_fuzz_below(input, FDS), .exclusive = true};
  for (size_t count = 1 + sd_fuzz_below(input, 2); wait->kind == SD_WAIT_DESCRIPTORS && count;
       count--)
    *SD_PUSH(&wait->fds) = (sd_awaited){(int)sd_fuzz_below(input, FDS), rarely(input)};
}

static void add_descriptor(sd_hang_process *process, int fd, sd_fuzz_input *input) {
  sd_descriptor *descriptor = SD_PUSH(&process->descriptors);
  descriptor->fd = fd;
  descriptor->kind = (sd_descriptor_kind)sd_fuzz_below(input, SD_FD_PROCESS + 1);
  descriptor->object = any_object(input);
  descriptor->readable = descriptor->kind != SD_FD_PIPE || sd_fuzz_flag(input);
  descriptor->writable = descriptor->kind != SD_FD_PIPE || !descriptor->readable;
  descriptor->target = descriptor->kind == SD_FD_PROCESS ? any_pid(input) : 0;
  if (descriptor->kind == SD_FD_FILE)
    *SD_PUSH(&process->locks) = (sd_file_lock){.fd = fd, .taker = 1, .taker_gone = rarely(input)};
}

static void add_death(sd_snapshot *snapshot, pid_t parent, sd_fuzz_input *input) {
  sd_ended *death = SD_PUSH(&snapshot->deaths);
  *death = (sd_ended){.parent = parent, .wait_status = sd_fuzz_flag(input)};
  death->held_known = sd_fuzz_flag(input);
  if (death->held_known) SD_PUSH(&death->held)->object = any_object(input);
}

static void add_process(sd_snapshot *snapshot, sd_fuzz_input *input) {
  sd_hang_process *process = SD_PUSH(&snapshot->processes);
  process->pid = 10 * (pid_t)snapshot->processes.count;
  process->parent = any_pid(input);
  process->age_s = 9;
  process->adopted = rarely(input);
  process->forked = rarely(input);
  process->fork_server = rarely(input);
  if (process->forked)
    *SD_PUSH(&process->lost) = (sd_lost_thread){11, .was_woken = sd_fuzz_flag(input)};
  if (rarely(input)) SD_PUSH(&process->memories)->object = 1;
  if (rarely(input)) add_death(snapshot, process->pid, input);
  for (size_t count = 1 + sd_fuzz_below(input, THREADS_MAX); count; count--)
    add_thread(process, input);
  for (int fd = 0; fd < FDS; fd++) add_descriptor(process, fd, input);
}

static void add_socket(sd_snapshot *snapshot, sd_fuzz_input *input) {
  sd_socket *socket = SD_PUSH(&snapshot->sockets);
  socket->inode = snapshot->sockets.count;
  socket->listening = rarely(input);
  *(rarely(input) ? &socket->queued_at : &socket->peer) = any_object(input);
  socket->accepted_by = any_object(input);
  socket->unsent = socket->spoke_last = sd_fuzz_flag(input);
}

// Whatever the rules make of it, a verdict that ends a job needs a thread that cannot move itself.
static void check_verdict(const sd_cause *cause) {
  const sd_thread *victim = cause->chain.items[0].node->thread;
  SD_FUZZ_REQUIRE(
      victim->activity != SD_RUNNING && victim->activity != SD_HIDDEN && !victim->wait.timed,
      "wrong-result", "a %s whose victim can still move", sd_hang_kind_name(cause->kind));
}

static void run(sd_fuzz_input *input) {
  SD_AUTO_SNAPSHOT snapshot = {.root = 10};
  for (size_t count = 1 + sd_fuzz_below(input, PROCESSES_MAX); count; count--)
    add_process(&snapshot, input);
  while (snapshot.sockets.count < OBJECTS) add_socket(&snapshot, input);
  SD_AUTO_DIAGNOSIS diagnosis = sd_diagnosis_begin(&snapshot, 2);
  static const sd_assumption assumptions[] = {SD_ASSUME_NO_OUTSIDER, SD_ASSUME_NO_TIMEOUT,
                                              SD_ASSUME_NO_TIMER, SD_ASSUME_TIME_IS_UP};
  for (size_t i = 0; i < SD_COUNT(assumptions); i++) {
    sd_assumption assumption = assumptions[i];
    SD_AUTO(sd_report) *report = sd_report_new("hang");
    sd_diagnose(&diagnosis, assumption);
    sd_explain_causes(&diagnosis, SD_LEVEL_ERROR, report);
    SD_EACH(cause, &diagnosis.causes) {
      if (assumption == SD_ASSUME_NO_OUTSIDER) check_verdict(cause);
    }
  }
}

SD_FUZZ_TARGET(.summary = "made-up process trees, diagnosed and explained", .input_bytes_max = 512,
               .run = run);
