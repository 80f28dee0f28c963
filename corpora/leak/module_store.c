/* A runner that keeps recently built modules at hand. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TRIALS 60
#define NOINLINE __attribute__((noinline))
#define CHECK(ok)                                                                                  \
  do {                                                                                             \
    if (!(ok)) {                                                                                   \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #ok);                             \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static void trial_done(int trial) {
  printf("trial %d done\n", trial);
  fflush(stdout);
}

static void sleep_ms(long ms) {
  struct timespec left = {ms / 1000, ms % 1000 * 1000000};

  while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

static void fill(void *data, int byte, size_t size) {
  memset(data, byte, size);
  __asm__ volatile("" : : "r"(data) : "memory"); /* keep the stores */
}

#define CAPACITY 18
#define CODE_BYTES (32 * 1024)

struct entry {
  struct entry *next;
  int config;
  char code[CODE_BYTES];
};

static struct entry *recent; /* most recently used first */

NOINLINE static struct entry *get_module(int config) {
  struct entry **link = &recent, *e;
  int count = 0;

  while (*link && (*link)->config != config) link = &(*link)->next;
  e = *link;
  if (e) {
    *link = e->next;
  } else {
    e = malloc(sizeof *e);
    CHECK(e);
    e->config = config;
    fill(e->code, config, CODE_BYTES);
  }
  e->next = recent;
  recent = e;
  for (link = &recent; *link && count < CAPACITY; count++) link = &(*link)->next;
  free(*link);
  *link = NULL;
  return e;
}

int main(void) {
  for (int trial = 1; trial <= TRIALS; trial++) {
    get_module(1);
    get_module(trial);
    sleep_ms(38);
    trial_done(trial);
  }
  return 0;
}
