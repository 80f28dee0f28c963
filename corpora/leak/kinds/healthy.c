// Programs that look as if they leak, and do not.
#include "trials.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

static void cache_until_middle(void) {
  if (trial <= trials / 2) used(malloc(4096));
}

static void vector_until_middle(void) {
  static char *items;
  static int room;
  if (trial <= trials / 2 && trial > room)
    items = used(realloc(items, 512 * (size_t)(room = room ? 2 * room : 1)));
}

static void cache_of_random_keys(void) {
  static void *cache[24];
  for (int i = 0; i < 3; i++) {
    void **entry = &cache[random_below(COUNT(cache))];
    if (!*entry) *entry = used(malloc(2048));
  }
}

static void late_step(void) {
  if (trial == trials * 3 / 4) used(malloc(4 << 20));
}

static void step_over_four_trials(void) {
  if (trial >= trials * 3 / 4 - 1 && trial <= trials * 3 / 4 + 2) used(malloc(1 << 20));
}

static void warm_up_then_step(void) {
  if (trial <= 8 || trial == trials - 9) used(malloc(65536));
}

static void sawtooth(int period) {
  static void *batch[64];
  static int count;
  batch[count++] = used(malloc(20000));
  for (; trial % period == 0 && count; count--) free(batch[count - 1]);
}
static void slow_sawtooth(void) { sawtooth(25); }
static void half_run_sawtooth(void) { sawtooth(30); }
static void uneven_sawtooth(void) { sawtooth(random_below(7) && trial % 20 ? 1000 : 1); }

static void largest_so_far(void) {
  static char *workspace;
  static size_t room;
  size_t size = 1000 + random_below(1 << 20);
  if (size > room) workspace = used(realloc(workspace, room = size));
}

static void wandering_queue(void) {
  static void *queue[64];
  static uint32_t count;
  for (uint32_t in = random_below(5); in && count < COUNT(queue); in--)
    queue[count++] = used(malloc(512));
  for (uint32_t out = random_below(5); out && count; out--) free(queue[--count]);
}

// One function fills the pool and another replaces its members, one in each trial.
static void *members[512];
NOINLINE static void seed_pool(void) {
  for (size_t i = 0; i < COUNT(members); i++) members[i] = used(malloc(100 + random_below(2000)));
}
NOINLINE static void replace_member(void) {
  free(members[trial % COUNT(members)]);
  members[trial % COUNT(members)] = used(malloc(100 + random_below(2000)));
}
static void slow_refill(void) {
  if (trial == 1) seed_pool();
  replace_member();
  wandering_queue();
}

NOINLINE static void *make_entry(int depth) {
  return used(depth ? make_entry(depth - 1) : malloc(256));
}
static void cache_of_many_stacks(void) {
  static void *cache[200];
  static size_t next;
  for (int i = 0; i < (trial == 1 ? 200 : 3); i++, next++) {
    free(cache[next % COUNT(cache)]);
    cache[next % COUNT(cache)] = make_entry((int)random_below(25));
  }
}

static void best_ten(void) {
  static struct {
    uint32_t score;
    void *data;
  } best[10];
  size_t worst = 0;
  for (size_t i = 1; i < COUNT(best); i++) worst = best[i].score < best[worst].score ? i : worst;
  uint32_t score = 1 + random_below(100000);
  if (score <= best[worst].score) return;
  free(best[worst].data);
  best[worst].data = used(malloc(500 + random_below(5000)));
  best[worst].score = score;
}

static void *free_it(void *block) {
  free(block);
  return NULL;
}
static void freed_by_other_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, free_it, used(malloc(4096))) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

static void connection_pool(void) {
  if (trial <= 16) CHECK(open("/dev/null", O_RDONLY) >= 0);
}

static void preallocated_table(void) {
  static char *table;
  if (!table)
    table = mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(table + (size_t)trial % 1000 * 65536, 1, 65536);
}

static void log_in_temporary_folder(void) {
  char path[PATH_MAX];
  FILE *log = fopen(temporary(path, "tuning.log"), "a");
  CHECK(log && fprintf(log, "trial %d took 3 ms\n", trial) > 0 && fclose(log) == 0);
}

static void results_in_working_folder(void) {
  char name[32];
  snprintf(name, sizeof name, "result-%d.json", trial);
  CHECK(close(creat(name, 0600)) == 0);
}

static void short_leaky_children(void) {
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) _exit(!used(malloc(1 << 20)) || open("/dev/null", O_RDONLY) < 0);
  CHECK(waitpid(child, NULL, 0) == child);
}

static void *do_nothing(void *unused) { return unused; }

// Not every glibc has these, so it uses those that it finds, as ctypes would.
static void optional_functions(void) {
  int (*make_node)(const char *, mode_t, dev_t) = dlsym(RTLD_DEFAULT, "mknod");
  int (*open_terminal)(int *, int *, char *, void *, void *) = dlsym(RTLD_DEFAULT, "openpty");
  int (*join)(pthread_t, void **, clockid_t, void *) = dlsym(RTLD_DEFAULT, "pthread_clockjoin_np");
  if (make_node) CHECK(make_node("fifo", S_IFIFO | 0600, 0) == 0 && unlink("fifo") == 0);
  int ends[2];
  if (open_terminal && open_terminal(&ends[0], &ends[1], NULL, NULL, NULL) == 0)
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
  int error = join ? join(thread, NULL, CLOCK_MONOTONIC, NULL) : ENOSYS;
  CHECK((error == ENOSYS ? pthread_join(thread, NULL) : error) == 0);
}

int main(int argc, char **argv) {
  static const named_case cases[] = {{"cache-until-middle", cache_until_middle},
                                     {"optional-functions", optional_functions},
                                     {"vector-until-middle", vector_until_middle},
                                     {"random-keys", cache_of_random_keys},
                                     {"late-step", late_step},
                                     {"smeared-step", step_over_four_trials},
                                     {"warm-up-then-step", warm_up_then_step},
                                     {"slow-sawtooth", slow_sawtooth},
                                     {"half-run-sawtooth", half_run_sawtooth},
                                     {"uneven-sawtooth", uneven_sawtooth},
                                     {"largest-so-far", largest_so_far},
                                     {"wandering-queue", wandering_queue},
                                     {"slow-refill", slow_refill},
                                     {"cache-of-many-stacks", cache_of_many_stacks},
                                     {"best-ten", best_ten},
                                     {"freed-by-other-thread", freed_by_other_thread},
                                     {"connection-pool", connection_pool},
                                     {"preallocated", preallocated_table},
                                     {"log", log_in_temporary_folder},
                                     {"results", results_in_working_folder},
                                     {"short-children", short_leaky_children}};
  return run_case(cases, COUNT(cases), argc, argv);
}
