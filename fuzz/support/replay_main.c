// The main of a target built without an engine: runs each file named, and each file below each
// folder named, other than dictionaries. Fails if there is none.
#include <errno.h>
#include <ftw.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "fuzz/support/target.h"

enum { INPUT_BYTES_MAX = 16 << 20 };

static size_t replayed;

static int replay_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
  if (type != FTW_F || strcmp(sd_base_name(path), "dictionary") == 0) return 0;
  SD_AUTO_BUFFER input = {0};
  sd_error err;
  if (sd_read_file(path, INPUT_BYTES_MAX, &input, &err) != SD_OK) {
    sd_print_error(program_invocation_short_name, &err);
    return 1;
  }
  // A block of the exact size, so that sanitizers see a read past its end.
  SD_AUTO_FREE uint8_t *exact = malloc(input.size ? input.size : 1);
  if (!exact) return 1;
  if (input.size) memcpy(exact, input.data, input.size);
  fprintf(stderr, "Running: %s\n", path);
  LLVMFuzzerTestOneInput(exact, input.size);
  replayed++;
  return 0;
}

int main(int argc, char **argv) {
  LLVMFuzzerInitialize(&argc, &argv);
  for (int i = 1; i < argc; i++) {
    int result = nftw(argv[i], replay_entry, 8, 0);
    if (result < 0) perror(argv[i]);
    if (result != 0) return 2;
  }
  fprintf(stderr, "%zu inputs replayed\n", replayed);
  return replayed ? 0 : 2;
}
