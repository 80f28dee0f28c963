// signals.h: the signal state that this process started with, which is the one that a job would
// have had alone.
#pragma once

#include <signal.h>
#include <stdbool.h>

bool sd_signal_was_ignored(int number);
// Puts back the dispositions and then the mask. Safe between fork and exec.
void sd_signals_restore(void);

// Those that someone may send us and mean for the job.
bool sd_signal_is_forwarded(int number);

// Blocks every signal in this thread. The result is for sd_signals_unblock.
sigset_t sd_signals_block(void);
void sd_signals_unblock(const sigset_t *before);
#define SD_AUTO_BLOCKED_SIGNALS __attribute__((cleanup(sd_signals_unblock), unused)) sigset_t
