// inherited.h: what this process inherited on the job's behalf, and must let go of once it runs.
#pragma once

#include "base/options.h"

// Closes our copies of the job's descriptors, so that a lock that it drops is free and a pipe that
// it closes ends. Standard error stays, as do those that a path among the arguments names, and
// standard output if it is relayed.
void sd_release_descriptors(const sd_arguments *arguments, bool relays_output);

// Raises our soft limits, which were meant for each process of the job, to the hard ones.
void sd_release_limits(void);
