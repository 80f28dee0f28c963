#include "replay/replay.h"

#include <poll.h>

#include "base/file.h"
#include "base/install.h"
#include "base/net.h"
#include "base/text.h"
#include "process/interrupt.h"
#include "watch/subcommand.h"

// A backstop, far beyond what any workload takes: a detector that misses a hang would wait for
// ever.
enum { RUN_LIMIT_S = 120 };

typedef struct running_twin {
  sd_replayed *replayed; // NULL while the slot is free
  sd_twin_run *twin;
  sd_subcommand *subcommand;
  sd_deadline deadline;
} running_twin;

void sd_replay_free(sd_replay *replay) {
  SD_EACH(replayed, replay) {
    for (sd_twin twin = 0; twin < SD_TWIN_COUNT; twin++) {
      sd_strings_free(&replayed->twins[twin].command);
      sd_strings_free(&replayed->twins[twin].detector);
      sd_report_free(replayed->twins[twin].report);
    }
  }
  free(replay->items);
  *replay = (sd_replay){0};
}

// Its address is chosen as it starts.
static bool is_served(const sd_twin_run *twin) {
  const char *last = twin->detector.items[twin->detector.count - 1];
  return strcmp(last, "--server") == 0 || strcmp(last, "--tracker") == 0;
}

sd_status sd_replay_add(sd_replay *replay, const sd_mode *mode, const char *device, sd_error *err) {
  static const char *const programs[] = {[SD_TWIN_DEFECT] =
                                             "libexec/shakedown/mrt-workload-defects",
                                         [SD_TWIN_CURED] = "libexec/shakedown/mrt-workload"};
  SD_EACH(replayed, replay) {
    if (replayed->mode == mode) return SD_OK;
  }
  if (device && !mode->any_device)
    return sd_fail(err, SD_INVALID, "%s does not depend on the device\n  Leave --device out",
                   mode->id);
  char paths[SD_TWIN_COUNT][PATH_MAX];
  for (sd_twin twin = 0; twin < SD_TWIN_COUNT; twin++)
    SD_TRY(sd_install_path(programs[twin], paths[twin], err));
  sd_replayed *replayed = SD_PUSH(replay);
  replayed->mode = mode;
  for (sd_twin twin = 0; twin < SD_TWIN_COUNT; twin++) {
    sd_strings *command = &replayed->twins[twin].command;
    sd_strings_add_all(command, (const char *[]){paths[twin], mode->id, NULL});
    if (device) sd_strings_add_all(command, (const char *[]){"--device", device, NULL});
    if (twin == SD_TWIN_DEFECT)
      sd_strings_add_all(command, (const char *[]){"--defect", mode->id, NULL});
    sd_strings *detector = &replayed->twins[twin].detector;
    sd_strings_add_all(detector, mode->detector);
    if (is_served(&replayed->twins[twin])) continue;
    sd_strings_add(detector, "--");
    sd_strings_add_all(detector, sd_strings_argv(command));
  }
  return SD_OK;
}

static sd_status add_served_workload(sd_twin_run *twin, sd_error *err) {
  sd_address address = SD_LOOPBACK(0);
  SD_AUTO_FD listener = -1; // only to learn of a free port
  SD_TRY(sd_listen(&address, &listener, err));
  SD_AUTO_BUFFER start = {0};
  sd_append_command(&start, sd_strings_argv(&twin->command));
  sd_strings_add(&twin->detector, "%s", sd_address_format(&address).text);
  sd_strings_add(&twin->detector, "--start");
  sd_strings_add(&twin->detector, "%s --serve %d", sd_buffer_text(&start), address.port);
  return SD_OK;
}

static sd_status start_twin(running_twin *slot, sd_replayed *replayed, sd_twin which,
                            sd_error *err) {
  sd_twin_run *twin = &replayed->twins[which];
  if (is_served(twin)) SD_TRY(add_served_workload(twin, err));
  sd_subcommand *subcommand = NULL;
  SD_TRY(sd_subcommand_start(sd_strings_argv(&twin->detector), NULL, NULL, &subcommand, err));
  *slot = (running_twin){replayed, twin, subcommand, sd_deadline_in(RUN_LIMIT_S)};
  return SD_OK;
}

static void finish_twin(running_twin *slot) {
  if (sd_job_exited(sd_subcommand_job(slot->subcommand))) {
    slot->twin->report = sd_subcommand_finish(slot->subcommand);
  } else {
    slot->twin->report = sd_report_new(slot->twin->detector.items[0]);
    slot->twin->report->seconds = RUN_LIMIT_S;
    sd_set_text(&slot->twin->report->failure, "there was no verdict within %d s", RUN_LIMIT_S);
  }
  sd_subcommand_free(slot->subcommand);
  *slot = (running_twin){0};
}

// Waits for news from any slot, and returns how many runs have ended.
static size_t collect(running_twin *slots, size_t jobs, void (*finished)(const sd_replayed *)) {
  SD_AUTO_FREE struct pollfd *events = sd_alloc(jobs + 1, sizeof *events);
  sd_deadline deadline = SD_NO_DEADLINE;
  for (size_t i = 0; i < jobs; i++) {
    int fd = slots[i].replayed ? sd_job_fd(sd_subcommand_job(slots[i].subcommand)) : -1;
    events[i] = (struct pollfd){.fd = fd, .events = POLLIN};
    if (slots[i].replayed) deadline = sd_deadline_min(deadline, slots[i].deadline);
  }
  events[jobs] = (struct pollfd){.fd = sd_interrupt_fd(), .events = POLLIN};
  poll(events, jobs + 1, sd_deadline_poll_ms(deadline));

  size_t ended = 0;
  for (running_twin *slot = slots; slot < slots + jobs; slot++) {
    const sd_replayed *replayed = slot->replayed;
    if (!replayed) continue;
    if (!sd_job_exited(sd_subcommand_job(slot->subcommand)) && !sd_deadline_passed(slot->deadline))
      continue;
    finish_twin(slot);
    ended++;
    if (sd_replayed_is_done(replayed)) finished(replayed);
  }
  return ended;
}

// Gives those modes their verdict at once. Returns how many runs are left.
static size_t leave_out_what_cannot_compile(sd_replay *replay,
                                            void (*finished)(const sd_replayed *)) {
  char path[PATH_MAX];
  sd_error ignored;
  bool has_compiler = sd_find_program("cc", path, &ignored) == SD_OK;
  size_t left = 0;
  SD_EACH(replayed, replay) {
    if (has_compiler || !replayed->mode->compiles) {
      left += SD_TWIN_COUNT;
      continue;
    }
    for (sd_twin twin = 0; twin < SD_TWIN_COUNT; twin++) {
      sd_report *report = replayed->twins[twin].report = sd_report_new(replayed->mode->detector[0]);
      sd_strings_add(&report->unseen, "some modes build kernels, and there is no cc on PATH\n"
                                      "  Install a C compiler, such as gcc");
    }
    finished(replayed);
  }
  return left;
}

static sd_status run_in_slots(sd_replay *replay, running_twin *slots, size_t jobs,
                              void (*finished)(const sd_replayed *), sd_error *err) {
  size_t left = leave_out_what_cannot_compile(replay, finished);
  size_t total = replay->count * SD_TWIN_COUNT;
  for (size_t started = 0; left; left -= collect(slots, jobs, finished)) {
    if (sd_interrupted())
      return sd_fail(err, SD_INTERRUPTED, "interrupted before every mode had run");
    for (size_t i = 0; i < jobs; i++) {
      while (started < total && sd_replayed_is_done(&replay->items[started / SD_TWIN_COUNT]))
        started++;
      if (slots[i].replayed || started == total) continue;
      SD_TRY(start_twin(&slots[i], &replay->items[started / SD_TWIN_COUNT],
                        (sd_twin)(started % SD_TWIN_COUNT), err));
      started++;
    }
  }
  return SD_OK;
}

sd_status sd_replay_run(sd_replay *replay, size_t jobs, void (*finished)(const sd_replayed *),
                        sd_error *err) {
  sd_interrupt_catch();
  SD_AUTO_FREE running_twin *slots = sd_alloc(jobs, sizeof *slots);
  sd_status status = run_in_slots(replay, slots, jobs, finished, err);
  for (size_t i = 0; i < jobs; i++) sd_subcommand_free(slots[i].subcommand);
  return status;
}
