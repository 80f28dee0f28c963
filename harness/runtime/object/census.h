// census.h: counts of live objects by type, kept on request. Any thread may call.
// MRT_CENSUS=1 in the environment starts it with the process and prints it at exit.
#pragma once

#include "runtime/object/object.h"

#include <stdio.h>

// Counts the objects that are made from now on.
void mrt_census_start(void);

// Live objects of `type` and of the types derived from it; of every type for NULL.
size_t mrt_census_count(const mrt_type *type);

// Writes a line for each type that has live objects.
void mrt_census_print(FILE *out);
