// diagnosis.h: looking inside a server that the probe started, when it does not answer.
// Without --start these see nothing.
#pragma once

#include "hang/observe/observer.h"
#include "probe/run.h"

// Adds what the server's threads wait for, their stacks, and the cause if there is one. Blocks
// for a fraction of a second.
void sd_probe_diagnose(sd_probe *probe, sd_finding *finding);

// The looks taken during one wait. Zero before the first.
typedef struct sd_stillness {
  sd_observer *observer;
} sd_stillness;
void sd_stillness_free(sd_stillness *stillness);

// Takes one more look. True once the server has long been in a state that neither time nor a client
// can change, so that waiting out the limit would tell nothing more.
bool sd_server_is_beyond_hope(sd_probe *probe, sd_stillness *stillness);
