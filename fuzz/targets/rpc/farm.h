// farm.h: a tracker and two servers in memory, and what must hold of them once all faults are over.
#pragma once

#include "fuzz/support/target.h"
#include "runtime/rpc/client/session.h"
#include "runtime/rpc/sim/world.h"

// The first server is reached through the tracker, and the second directly.
typedef enum farm_member { FARM_TRACKED, FARM_DIRECT, FARM_TRACKER, FARM_SIZE } farm_member;
#define FARM_KEY "dev"
enum { FARM_TENSOR_MAX = 1 << 16 };

typedef struct farm {
  mrt_world *world;
  const mrt_transport *transport;
  mrt_machine *machines[FARM_SIZE]; // NULL until started
  mrt_server_options options;       // what its servers start from
} farm;

// Registers the built-in functions and the kernel "copy", which copies one tensor to another.
void farm_set_up(void);

farm farm_new(void);
// Starts a member, after killing it if it runs.
void farm_start(farm *f, farm_member member);
sd_address farm_address(farm_member member);
const char *farm_member_name(farm_member member);
sd_deadline farm_in(const farm *f, double seconds);

sd_status farm_connect(const farm *f, farm_member server, mrt_session_options options,
                       sd_deadline deadline, mrt_session **out, sd_error *err);
// Times the kernel on two tensors of one size, which leaves the second equal to the first.
sd_status farm_measure(mrt_session *session, mrt_tensor *from, mrt_tensor *to, sd_deadline deadline,
                       sd_error *err);

// Call it when every client has gone. Lifts the faults, requires that a fresh client can measure on
// each server and that nothing is left over, and frees the farm.
void farm_finish(farm *f);
