#include "runtime/rpc/server/server.h"

#include "runtime/program/listening.h"
#include "runtime/rpc/server/libraries.h"

static mrt_server_options read_options(const sd_arguments *arguments,
                                       const mrt_listening *listening) {
  bool legacy = strcmp(sd_option_text(arguments, "dialect"), "legacy") == 0;
  return (mrt_server_options){
      .address = listening->address,
      .port_end = listening->port_end,
      .through_proxy = sd_option_given(arguments, "through-proxy"),
      .key = sd_option_text(arguments, "key"),
      .advertised_host = sd_option_text(arguments, "custom-addr"),
      .serving = sd_option_given(arguments, "no-fork") ? MRT_SERVE_SHARED : MRT_SERVE_FORKED,
      .dialect = legacy ? MRT_DIALECT_LEGACY : MRT_DIALECT_CURRENT,
      .libraries = sd_option_text(arguments, "load-library"),
      .handshake_timeout_s = sd_option_seconds(arguments, "handshake-timeout"),
      .idle_timeout_s = sd_option_seconds(arguments, "idle-timeout"),
      .lease_s = sd_option_seconds(arguments, "lease"),
      .tensor_max = (uint64_t)sd_option_integer(arguments, "max-tensor") << 20,
      .log = listening->log};
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  mrt_listening listening;
  SD_TRY(mrt_listening_read(arguments, &listening, err));
  mrt_server_options options = read_options(arguments, &listening);
  sd_address tracker;
  if (sd_option_given(arguments, "tracker")) {
    if (sd_address_parse(sd_option_text(arguments, "tracker"), &tracker, err) != SD_OK)
      return sd_wrap(err, "--tracker");
    options.tracker = &tracker;
  }
  SD_TRY(mrt_libraries_check(options.libraries, err));
  SD_AUTO(mrt_machine) *server = NULL;
  if (mrt_server_open(&options, &server, err) != SD_OK) return mrt_listening_explain(err);
  if (!options.through_proxy && !sd_address_is_loopback(&server->address))
    mrt_log(options.log, "warning: anyone who can reach this port can run code as this user");
  return mrt_listening_run(server, options.through_proxy ? "serving through" : "listening on", err);
}

static const sd_option option_table[] = {
    MRT_LISTENING_OPTIONS("9090"),
    {"key", SD_OPTION_TEXT, "KEY", "The device key that clients ask for"},
    {"tracker", SD_OPTION_TEXT, "HOST:PORT", "Register with this tracker; needs --key"},
    {"custom-addr", SD_OPTION_TEXT, "HOST", "The address that the tracker gives to clients"},
    {"through-proxy", SD_OPTION_FLAG,
     .help = "Dial TVM's proxy at --host and --port; do not listen"},
    {"no-fork", SD_OPTION_FLAG,
     .help = "Serve every connection in one process, not each in its own"},
    {"load-library", SD_OPTION_TEXT, "FILE[:FILE]",
     "Load these libraries before serving a session"},
    {"handshake-timeout", SD_OPTION_DURATION, "S", "Drop a client that is this slow to start", "4"},
    {"idle-timeout", SD_OPTION_DURATION, "S", "Evict a client that is silent for this long"},
    {"lease", SD_OPTION_DURATION, "S", "Replace a ticket that its client leaves unused this long",
     "2"},
    {"max-tensor", SD_OPTION_INTEGER, "MIB", "Refuse a larger tensor", "4096", .min = 1,
     .max = 1 << 30},
    {"dialect", SD_OPTION_CHOICE, "NAME", "What to speak until a client has shown its own",
     "current", .choices = (const char *const[]){"current", "legacy", NULL}},
    {0},
};

static const mrt_command server_command = {
    {.name = "server",
     .summary = "Run kernels for RPC clients",
     .description =
         "A drop-in for TVM's rpc_server, for clients of any release since 0.8. There is "
         "no authentication: a client can run any code as this user.",
     .examples = "mrt server --port 9090\n"
                 "mrt server --port 0 --key board --tracker 127.0.0.1:9190",
     .options = option_table},
    run};
MRT_REGISTER_COMMAND(server_command)
