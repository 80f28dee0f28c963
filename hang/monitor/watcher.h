// watcher.h: look, judge, and make sure before saying so. Shared by the ways of watching.
#pragma once

#include "hang/hang.h"
#include "hang/judge/diagnosis.h"
#include "hang/monitor/episodes.h"
#include "hang/observe/observer.h"

// Zero it, then set the first three. sd_watcher_free frees the observer too.
typedef struct sd_watcher {
  sd_observer *observer;
  const sd_hang_options *options;
  bool ends_job;               // on a verdict
  const sd_snapshot *snapshot; // of the latest look
  sd_diagnosis diagnosis;      // of that snapshot
  sd_episodes episodes;
  const sd_finding *new_episode; // the first of its sort, if the latest tick opened one
  double pause_s;                // until the next look
  double next_confirmation_s, next_stall_check_s;
  double deadline_seen_s; // when a stuck child's ancestor was last waiting for a deadline
} sd_watcher;

void sd_watcher_free(sd_watcher *watcher);
#define SD_AUTO_WATCHER SD_CLEANUP(sd_watcher_free) sd_watcher

// Looks once. On true the diagnosis has causes that are confirmed and due; on false it may have
// ones that are not yet.
bool sd_watcher_tick(sd_watcher *watcher);
// Looks closely, with stacks and what pollers try, and leaves the diagnosis under that assumption.
void sd_watcher_inspect(sd_watcher *watcher, sd_assumption assumption);
// When time is up: leaves the best diagnosis, with at least one cause if anything is alive.
void sd_watcher_look_last(sd_watcher *watcher);
// Reads the stacks that the causes show, or with `of_all` those of every process.
void sd_watcher_complete_stacks(sd_watcher *watcher, bool of_all);

// Adds the warnings and the notes, and saves the snapshot if asked to. What could not be seen
// rules out `clean` only for a program that is `still_running`: one that ended did not hang.
void sd_watcher_finish(sd_watcher *watcher, bool still_running, sd_report *report);

// Adds the snapshot's notes and blind spots.
void sd_report_blind_spots(const sd_snapshot *snapshot, bool matters, sd_report *report);
