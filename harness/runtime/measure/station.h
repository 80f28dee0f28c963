// station.h: where a candidate runs, a local device or a server's, behind one table.
// A station belongs to one job.
#pragma once

#include "runtime/measure/runner.h"
#include "runtime/rpc/client/session.h"

// What a worker needs of the runner's options. It travels as bytes: both ends are one program.
typedef struct mrt_run_settings {
  double timeout_s;
  DLDevice device;
  double tolerance;
  mrt_timing timing;
  bool flush_cache;
  mrt_route route;
  sd_address address;
  char key[MRT_RUNNER_TEXT_MAX + 1];
  double priority;
  double device_wait_s;
  const mrt_transport *transport;
  char load_function[MRT_RUNNER_TEXT_MAX + 1];
} mrt_run_settings;

typedef struct mrt_station mrt_station;

// The caller owns each *out.
typedef struct mrt_station_ops {
  sd_status (*device_name)(mrt_station *station, mrt_value *out, sd_error *err);
  sd_status (*tensor_new)(mrt_station *station, mrt_layout layout, mrt_tensor **out, sd_error *err);
  // With any values, in the cheapest way.
  sd_status (*fill)(mrt_station *station, mrt_tensor *tensor, sd_error *err);
  sd_status (*load)(mrt_station *station, sd_bytes artifact, mrt_module **out, sd_error *err);
  sd_status (*time_evaluator)(mrt_station *station, mrt_module *module, const char *entry,
                              mrt_function **out, sd_error *err);
} mrt_station_ops;

struct mrt_station {
  const mrt_station_ops *ops;
  mrt_run_settings settings;
  const char *folder;   // for temporary files; borrowed
  sd_deadline deadline; // the candidate's
  mrt_session *session; // NULL for a local device
};

// Blocks until it is this job's turn on the device. SD_ABSENT if that never comes. `settings` holds
// an mrt_run_settings, and `deadline` is the job's. Close *out whatever the status.
SD_MUST_USE sd_status mrt_station_open(sd_bytes settings, const char *folder, sd_deadline deadline,
                                       mrt_station *out, sd_error *err);

// The device is free once the tensors, modules and functions from it have been released too.
void mrt_station_close(mrt_station *station);
#define MRT_AUTO_STATION SD_CLEANUP(mrt_station_close) mrt_station
