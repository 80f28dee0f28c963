// paced BYTES PAUSE_US TRIALS: keeps BYTES more after each trial. Its marks stay in a buffer that
// the shim cannot flush, unless FLUSH is set. With OWN_ALLOCATOR it brings its own malloc.
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <iostream>

#ifdef OWN_ALLOCATOR
extern "C" {
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void __libc_free(void *);
void *malloc(size_t size) { return __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return __libc_realloc(block, size); }
void free(void *block) { __libc_free(block); }
}
#endif

static void *volatile kept;

__attribute__((noinline)) static void run_trial(size_t bytes) {
  if (!bytes) free(kept);
  kept = memset(malloc(bytes ? bytes : 65536), 1, bytes ? bytes : 65536);
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  std::ios::sync_with_stdio(false);
  for (long trial = 1; trial <= strtol(argv[3], nullptr, 10); trial++) {
    run_trial(strtoul(argv[1], nullptr, 10));
    usleep(static_cast<useconds_t>(strtoul(argv[2], nullptr, 10)));
    std::cout << "trial " << trial << " done\n";
    if (getenv("FLUSH")) std::cout.flush();
  }
}
