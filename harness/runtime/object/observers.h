// observers.h: how object.c informs the census and the history. Private to this folder.
#pragma once

#include "runtime/object/object.h"

// Returns whether the object was counted.
bool mrt_census_enter(const mrt_type *type);
void mrt_census_leave(const mrt_type *type);

typedef enum mrt_event { MRT_CREATED, MRT_RETAINED, MRT_RELEASED } mrt_event;

// Whether a history has been asked for: all that a retain or release pays when it has not.
extern atomic_bool mrt_history_wanted;

// Called before a retain or release takes effect, so that one on a dead object is still logged.
void mrt_history_record(const mrt_object *object, mrt_event event);
