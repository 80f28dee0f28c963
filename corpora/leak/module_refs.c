/* Reference-counted modules and the functions looked up in them. */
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

struct function {
  int refs;
  struct module *owner;
};
struct module {
  int refs;
  char *code;
  struct function *entry;
};

static void function_release(struct function *fn);

static void module_release(struct module *mod) {
  if (--mod->refs > 0) return;
  if (mod->entry) function_release(mod->entry);
  free(mod->code);
  free(mod);
}

static void function_release(struct function *fn) {
  if (--fn->refs > 0) return;
  module_release(fn->owner);
  free(fn);
}

NOINLINE static struct module *module_load(int config) {
  struct module *mod = calloc(1, sizeof *mod);

  CHECK(mod);
  mod->refs = 1;
  mod->code = malloc(8192);
  CHECK(mod->code);
  fill(mod->code, config, 8192);
  return mod;
}

NOINLINE static struct function *module_entry(struct module *mod) {
  if (!mod->entry) {
    mod->entry = malloc(sizeof *mod->entry);
    CHECK(mod->entry);
    mod->entry->refs = 1;
    mod->entry->owner = mod;
    mod->refs++;
  }
  mod->entry->refs++;
  return mod->entry;
}

int main(void) {
  for (int trial = 1; trial <= TRIALS; trial++) {
    struct module *mod = module_load(trial);
    struct function *fn = module_entry(mod);

    sleep_ms(38);
    function_release(fn);
    module_release(mod);
    trial_done(trial);
  }
  return 0;
}
