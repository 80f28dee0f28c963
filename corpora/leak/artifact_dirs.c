/* A builder that gives each candidate a directory of its own. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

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

static const char *tmp_root(void) {
  const char *dir = getenv("TMPDIR");

  return dir && *dir ? dir : "/tmp";
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk) {
  (void)st;
  (void)type;
  (void)walk;
  return remove(path);
}

static void remove_tree(const char *path) {
  CHECK(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

NOINLINE static void write_artifact(const char *dir, const char *name) {
  static const char bytes[4096];
  char path[PATH_MAX];
  int fd;

  CHECK(snprintf(path, sizeof path, "%s/%s", dir, name) < PATH_MAX);
  fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
  CHECK(fd >= 0 && write(fd, bytes, sizeof bytes) == sizeof bytes);
  close(fd);
}

NOINLINE static void make_build_dir(const char *root, char *dir) {
  CHECK(snprintf(dir, PATH_MAX, "%s/build-XXXXXX", root) < PATH_MAX);
  CHECK(mkdtemp(dir));
  write_artifact(dir, "kernel.o");
  write_artifact(dir, "kernel.so");
}

NOINLINE static void finish_build(const char *dir) {
  char path[PATH_MAX];

  CHECK(snprintf(path, sizeof path, "%s/kernel.so", dir) < PATH_MAX);
  unlink(path);
  rmdir(dir);
}

int main(void) {
  char root[PATH_MAX], dir[PATH_MAX];

  snprintf(root, sizeof root, "%s/tune-XXXXXX", tmp_root());
  CHECK(mkdtemp(root));
  for (int trial = 1; trial <= TRIALS; trial++) {
    make_build_dir(root, dir);
    sleep_ms(38);
    finish_build(dir);
    trial_done(trial);
  }
  remove_tree(root);
  return 0;
}
