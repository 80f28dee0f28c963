// proxy.h: sits between real clients and a real server or tracker, keeps a ledger of what each
// session holds, and can record the traffic and inject faults.
#pragma once

#include "base/net.h"
#include "report/report.h"

// All is borrowed for the run. Lists end with NULL, and any pointer but the last two may be NULL.
typedef struct sd_proxy_settings {
  sd_address listen; // port 0 takes a free one
  sd_address target;
  bool to_tracker;
  const char *record_path;
  const char *const *faults;
  double idle_s;    // how long a session may sit idle while another client waits
  double timeout_s; // INFINITY for none
  const char *const *command;
  void (*on_listening)(const sd_address *address);
  void (*on_finding)(const sd_finding *finding); // while clients may still be stuck behind it
} sd_proxy_settings;

// Blocks until the command exits or the timeout passes; with no command, until an interrupt.
SD_MUST_USE sd_status sd_proxy_run(const sd_proxy_settings *settings, sd_report *report,
                                   sd_error *err);
