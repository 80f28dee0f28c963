// ending.h: how a subreaper ends all that descends from it. Call it with SIGCHLD blocked.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct sd_reaper {
  // Reaps the children that have ended, and says whether any is left.
  bool (*reap)(void *context);
  void *context;
} sd_reaper;

// With a `grace_s`, every process first gets SIGTERM and that long to clean up. Gives up after a
// minute on those that SIGKILL does not end.
void sd_end_descendants(sd_reaper reaper, double grace_s);
