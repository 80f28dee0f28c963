// The log is written without a check that it could be opened.
#include "job.h"

static void write_log(bool checks) {
  FILE *log = fopen("/dev/null", "w");
  if (checks) require(log);
  fclose(log);
}

int main(int argc, char **argv) { write_log(argc > 1); }
