// listening.h: what `mrt server` and `mrt tracker` have in common.
#pragma once

#include "runtime/program/command.h"
#include "runtime/rpc/machine.h"

// The options that both have under TVM's names.
#define MRT_LISTENING_OPTIONS(default_port)                                                         \
  {"host", SD_OPTION_TEXT, "HOST", "Listen on this address; 0.0.0.0 is every interface",            \
   "127.0.0.1"},                                                                                    \
      {"port",       SD_OPTION_INTEGER, "PORT", "Listen on this port; 0 takes any free one",        \
       default_port, .max = 65535},                                                                 \
      {"port-end", SD_OPTION_INTEGER, "PORT", "If the port is taken, try the next ones below this", \
       "9199",     .max = 65536},                                                                   \
  {                                                                                                 \
    "silent", SD_OPTION_FLAG, .help = "Write no log to standard error"                              \
  }

typedef struct mrt_listening {
  sd_address address;
  int port_end;
  FILE *log;
} mrt_listening;

SD_MUST_USE sd_status mrt_listening_read(const sd_arguments *arguments, mrt_listening *out,
                                         sd_error *err);
// Adds the remedy to a failure to listen, and returns its status.
sd_status mrt_listening_explain(sd_error *err);
// Prints "VERB HOST:PORT" to standard output, and serves until a signal stops it.
SD_MUST_USE sd_status mrt_listening_run(mrt_machine *machine, const char *verb, sd_error *err);
