// run.h: the state of one run of the probe, and the contract between it and its checks.
#pragma once

#include "probe/client/session.h"
#include "probe/launcher.h"
#include "probe/probe.h"

typedef struct sd_probe sd_probe;

typedef enum sd_need {
  SD_NEEDS_KERNEL = 1,
  SD_NEEDS_TRACKER = 2,
  SD_NEEDS_PROCESSES = 4, // the listening process is among those of --start
  SD_NEEDS_TRACKER_COMMAND = 8,
  SD_NEEDS_LONG = 16,
  SD_NEEDS_SEED = 32,
} sd_need;

typedef struct sd_check {
  const char *name;
  const char *fault_id; // "row" in the JSON of --list: shared by checks of one fault, or ""
  const char *fault;
  // Causes the fault and names it with sd_probe_fault. Unless it has proved recovery since, the
  // runner does so next. SD_TIMEOUT, SD_CLOSED, SD_FAILED and SD_PROTOCOL are the peer's fault and
  // become a finding, SD_ABSENT skips the check, and any other failure ends the run.
  sd_status (*run)(sd_probe *probe, sd_error *err);
  const char *advice;
  unsigned needs;
  bool polled; // recovery waits for the server's next poll of its tracker, so it gets longer
} sd_check;

// What one check has seen so far.
typedef struct sd_check_state {
  const sd_check *check;
  double limit_s;
  char *fault; // a clause: "a client died half-way through an upload"
  int64_t fault_ns;
  bool recovered;       // a fresh client has measured since the fault
  bool server_is_stuck; // the server was seen to wait for no new client
  double slowest_s;     // of its recoveries
  size_t recovery_count;
  char *difference;     // how the bytes of the latest failure were wrong, or NULL
  sd_finding *finding;  // the error that ended it, not yet in the report
  const char *remark;   // for its row of the table, or NULL
  char *repeat_options; // what its command needs besides --only, or NULL
} sd_check_state;

struct sd_probe {
  const sd_probe_settings *settings;
  sd_report *report;
  sd_launcher server_launcher, tracker_launcher;
  // The server under test. Of those behind a tracker it is the first that was offered, so that the
  // others neither hide its death nor share it. Its port is 0 until then.
  sd_address server;
  bool is_up;      // as far as we know
  bool has_served; // so the address and the key are right
  mrt_dialect dialect;
  sd_buffer kernel; // empty if we have none that the server can load
  size_t evaluator_arity;
  DLDevice accelerator; // the CPU if the server has none
  // Of the sequences. Starting a driver is slow, so it is the CPU if that has streams.
  DLDevice stream_device;
  uint64_t pattern_seed;
  sd_check_state now;
};

#define SD_CPU ((DLDevice){kDLCPU, 0})

// The checks in the order in which they run; NULL past the last.
const sd_check *sd_check_at(size_t index);
