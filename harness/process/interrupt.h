// interrupt.h: Ctrl-C and its relatives, turned into something that a loop can notice, so that the
// tool can clean up and still write its report.
#pragma once

#include <sys/types.h>

// From now on SIGINT, SIGTERM, SIGHUP and SIGQUIT are recorded instead of ending this process, and
// SIGPIPE does nothing. Signals that were ignored at start-up stay ignored. May be called again.
void sd_interrupt_catch(void);

// The first such signal, or 0.
int sd_interrupted(void);
// Readable for good once sd_interrupted() is not 0. Poll it; do not read it.
int sd_interrupt_fd(void);

// Also sends those signals, and SIGUSR1 and SIGUSR2, to `pid`; 0 stops that. Ones that came from
// the terminal are not sent again, since it gives them to the whole process group.
void sd_interrupt_forward(pid_t pid);
