// diagnosis.h: looking inside a server that the probe started, when it does not answer.
// Without --start these see nothing.
#pragma once

#include "hang/observe/observer.h"
#include "probe/run.h"

// Adds what the server's threads wait for, their stacks, and the cause if there is one. Blocks
// for a fraction of a second.
void sd_probe_diagnose(sd_probe *probe, sd_finding *finding);

// The looks taken during one wait. Zero before the first.
typedef struct sd_server_watch {
  sd_observer *observer;
} sd_server_watch;
void sd_server_watch_free(sd_server_watch *watch);
#define SD_AUTO_SERVER_WATCH SD_CLEANUP(sd_server_watch_free) sd_server_watch

// Takes one more look. True once the server has long been in a state that neither time nor another
// client can change, so that a probe that sends nothing more need not wait out its limit.
bool sd_server_is_stuck(sd_probe *probe, sd_server_watch *watch);
// The same, but the server may be waiting for its next client.
bool sd_server_is_at_rest(sd_probe *probe, sd_server_watch *watch);
