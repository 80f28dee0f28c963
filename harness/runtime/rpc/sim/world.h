// world.h: servers, trackers and their clients in memory, on one thread and a virtual clock.
//
// Clients use the ordinary blocking calls, with the world's transport and deadlines from
// mrt_transport_deadline. While one waits, the machines run; when they all rest, the clock jumps
// to the next timer. The same calls always give the same run.
#pragma once

#include "runtime/rpc/server/server.h"

enum { MRT_WORLD_MACHINES_MAX = 8, MRT_WORLD_PATIENCE_S = 30 };

typedef struct mrt_world mrt_world;

// NULL when memory runs out. Release every session before the world; its machines go with it.
mrt_world *mrt_world_new(void);
void mrt_world_free(mrt_world *world);
SD_DEFINE_AUTO(mrt_world, mrt_world_free)

const mrt_transport *mrt_world_transport(mrt_world *world);

// The world owns *out. Port 0 is a free one. A server always serves inline.
SD_MUST_USE sd_status mrt_world_add_tracker(mrt_world *world, uint16_t port, mrt_machine **out,
                                            sd_error *err);
SD_MUST_USE sd_status mrt_world_add_server(mrt_world *world, mrt_server_options options,
                                           mrt_machine **out, sd_error *err);
// The machine dies: its connections close.
void mrt_world_remove(mrt_world *world, mrt_machine *machine);
// The process of the server's session dies, if there is one.
void mrt_world_crash_session(mrt_world *world, mrt_machine *server);
// As SIGSTOP and SIGCONT.
void mrt_world_freeze(mrt_world *world, mrt_machine *machine, bool frozen);

// Lets the machines run for that much virtual time; with 0, until they rest.
void mrt_world_run(mrt_world *world, double seconds);

// From now on a send accepts at most `size` bytes; 0 lifts that. A connection buffers 16 KiB.
void mrt_world_limit_sends(mrt_world *world, size_t size);
// After `size` more bytes, resets whichever connection would carry the next. SIZE_MAX cancels it.
void mrt_world_cut_after(mrt_world *world, size_t size);

// A wait without a deadline that nothing ends within MRT_WORLD_PATIENCE_S fails with
// SD_INTERRUPTED. This says whether one has.
bool mrt_world_got_stuck(const mrt_world *world);
// The listeners and ends of connections that are open.
size_t mrt_world_open_count(const mrt_world *world);
