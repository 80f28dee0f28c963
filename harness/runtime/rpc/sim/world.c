#include "runtime/rpc/sim/world.h"

#include <assert.h>

#include "runtime/rpc/sim/network.h"
#include "runtime/rpc/tracker/tracker.h"

// More rounds than this in which machines step and nothing happens is a busy loop.
enum { IDLE_ROUNDS_MAX = 100 };

typedef struct resident {
  mrt_machine *machine; // NULL for a vacancy
  bool frozen;
  sd_address tracker; // what a server's options point to
  bool is_watched;    // these three still hold, since it has not stepped
  mrt_watches watches;
  struct pollfd *entries;
  size_t entry_count;
} resident;

struct mrt_world {
  mrt_sim_network network;
  resident residents[MRT_WORLD_MACHINES_MAX];
  resident *residents_end; // of the places that were ever taken
  bool got_stuck;
};

// Steps the machine if it is ready; otherwise brings *wake forward to its next timer.
static bool give_turn(mrt_sim_network *network, resident *each, sd_deadline *wake) {
  if (!each->is_watched)
    each->entries = mrt_machine_watch(each->machine, &each->watches, &each->entry_count);
  int events = 0;
  for (size_t i = 0; i < each->entry_count; i++) {
    struct pollfd *entry = &each->entries[i];
    entry->revents = mrt_sim_events(network, entry->fd, entry->events);
    events |= entry->revents;
  }
  each->is_watched = !events && each->watches.wake.ns > network->now_ns;
  if (each->is_watched) *wake = sd_deadline_min(*wake, each->watches.wake);
  else each->machine->step(each->machine, &each->watches);
  return !each->is_watched;
}

// Runs until `fd` (-1 for none) has events, and says whether that came before `limit`.
static bool run_until(mrt_world *world, int fd, short events, sd_deadline limit) {
  mrt_sim_network *network = &world->network;
  for (int idle_rounds = 0; fd < 0 || !mrt_sim_events(network, fd, events);) {
    uint64_t activity = network->activity;
    sd_deadline wake = limit;
    bool stepped = false;
    for (resident *each = world->residents; each < world->residents_end; each++)
      if (each->machine && !each->frozen) stepped |= give_turn(network, each, &wake);
    idle_rounds = stepped && activity == network->activity ? idle_rounds + 1 : 0;
    assert(idle_rounds < IDLE_ROUNDS_MAX && "a machine spins");
    if (stepped) continue;
    if (network->now_ns >= limit.ns) return false;
    network->now_ns = wake.ns;
  }
  return true;
}

// The machines' own calls never wait, so they do not come back here while they step.
static sd_status wait_in_world(const mrt_transport *self, int fd, short events,
                               sd_deadline deadline, sd_error *err) {
  mrt_world *world = self->state;
  if (mrt_sim_events(&world->network, fd, events)) return SD_OK;
  bool endless = sd_deadline_is_none(deadline);
  if (endless) deadline = mrt_transport_deadline(self, MRT_WORLD_PATIENCE_S);
  if (deadline.ns > world->network.now_ns && run_until(world, fd, events, deadline)) return SD_OK;
  if (!endless) return mrt_timed_out(err);
  world->got_stuck = true;
  return sd_fail(err, SD_INTERRUPTED, "nothing ends this wait");
}

mrt_world *mrt_world_new(void) {
  mrt_world *world = calloc(1, sizeof *world);
  if (!world) return NULL;
  mrt_sim_network_start(&world->network);
  world->residents_end = world->residents;
  world->network.transport.wait = wait_in_world;
  return world;
}

void mrt_world_free(mrt_world *world) {
  if (!world) return;
  for (resident *each = world->residents; each < world->residents_end; each++) {
    mrt_machine_close(each->machine);
    mrt_watches_free(&each->watches);
  }
  mrt_sim_network_free(&world->network);
  free(world);
}

const mrt_transport *mrt_world_transport(mrt_world *world) { return &world->network.transport; }

static resident *find_resident(mrt_world *world, const mrt_machine *machine) {
  for (size_t i = 0; i < MRT_WORLD_MACHINES_MAX; i++)
    if (world->residents[i].machine == machine) return &world->residents[i];
  return NULL;
}

static resident *find_vacancy(mrt_world *world, sd_error *err) {
  resident *vacancy = find_resident(world, NULL);
  if (vacancy == world->residents_end) world->residents_end++;
  if (vacancy) vacancy->frozen = vacancy->is_watched = false;
  else sd_error_set(err, SD_LIMIT, "a world holds at most %d machines", MRT_WORLD_MACHINES_MAX);
  return vacancy;
}

sd_status mrt_world_add_tracker(mrt_world *world, uint16_t port, mrt_machine **out, sd_error *err) {
  resident *place = find_vacancy(world, err);
  if (!place) return SD_LIMIT;
  mrt_tracker_options options = {SD_LOOPBACK(port), .transport = mrt_world_transport(world)};
  SD_TRY(mrt_tracker_open(&options, out, err));
  place->machine = *out;
  return SD_OK;
}

sd_status mrt_world_add_server(mrt_world *world, mrt_server_options options, mrt_machine **out,
                               sd_error *err) {
  resident *place = find_vacancy(world, err);
  if (!place) return SD_LIMIT;
  options.transport = mrt_world_transport(world);
  options.serving = MRT_SERVE_INLINE;
  if (options.tracker) {
    place->tracker = *options.tracker; // the tracker may die first
    options.tracker = &place->tracker;
  }
  SD_TRY(mrt_server_open(&options, out, err));
  place->machine = *out;
  return SD_OK;
}

void mrt_world_remove(mrt_world *world, mrt_machine *machine) {
  resident *place = find_resident(world, machine);
  if (place) mrt_machine_close(SD_MOVE(place->machine));
}

void mrt_world_freeze(mrt_world *world, mrt_machine *machine, bool frozen) {
  resident *place = find_resident(world, machine);
  if (place) place->frozen = frozen;
}

void mrt_world_crash_session(mrt_world *world, mrt_machine *server) {
  resident *place = find_resident(world, server);
  if (place && mrt_server_kill_session(server)) place->is_watched = false;
}

void mrt_world_run(mrt_world *world, double seconds) {
  run_until(world, -1, 0, sd_deadline_after(world->network.now_ns, seconds));
}

void mrt_world_limit_sends(mrt_world *world, size_t size) { world->network.send_max = size; }

void mrt_world_cut_after(mrt_world *world, size_t size) { world->network.until_cut = size; }

bool mrt_world_got_stuck(const mrt_world *world) { return world->got_stuck; }

size_t mrt_world_open_count(const mrt_world *world) {
  size_t count = 0;
  for (int fd = 0; fd < world->network.socket_count; fd++)
    count += world->network.sockets[fd].state != MRT_SIM_FREE;
  return count;
}
