// history.h: a log of one object's retains and releases, each with its stack. Any thread may call.
// MRT_HISTORY=TYPE:N in the environment logs the Nth object of that type to standard error.
#pragma once

#include "runtime/object/object.h"

#include <stdio.h>

// Logs each event at the address of `object` to `out` as it happens, so that a crash loses none.
// The log goes on after the object's death: a late release, or a new object at the same address,
// is what explains a lifetime bug. Replaces any earlier request; borrows `out` until the stop.
void mrt_history_watch(const void *object, FILE *out);

// The same for the `ordinal`th object (from 1) of the type called `type_name` made from now on.
void mrt_history_watch_nth(const char *type_name, unsigned long ordinal, FILE *out);

void mrt_history_stop(void);
