// manager.h: the main loop of a manager process, which forks workers on a pool's behalf.
#pragma once

// Obeys the messages that arrive on `commands`, and writes what its workers do to `results`. When
// either closes, it kills the workers and returns the process's exit status.
int mrt_manager_main(int commands, int results);
