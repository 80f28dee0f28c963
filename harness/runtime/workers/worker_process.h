// worker_process.h: the main loop of a worker process.
#pragma once

// Runs the jobs that arrive on the blocking socket `channel`, until the pool asks it to exit or
// goes away. Returns the process's exit status.
int mrt_worker_main(int channel);
