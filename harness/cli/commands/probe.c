#include "probe/probe.h"

#include "base/text.h"
#include "cli/peer_option.h"
#include "cli/tool.h"
#include "probe/devices.h"

static const sd_option options[] = {
    {"server", SD_OPTION_TEXT, "HOST:PORT", "Check this RPC server"},
    {"tracker", SD_OPTION_TEXT, "HOST:PORT", "Check this tracker, and the first server it offers"},
    {"key", SD_OPTION_TEXT, "KEY", "The device key; a server without a tracker may have none"},
    {"start", SD_OPTION_TEXT, "'SHELL COMMAND'",
     "Run the server, restart it after a check that kills it, and look inside it"},
    {"start-tracker", SD_OPTION_TEXT, "'SHELL COMMAND'",
     "Run the tracker too, which allows the checks that kill it"},
    {"only", SD_OPTION_TEXT, "CHECK", "Make only this check", .repeatable = true},
    {"list", SD_OPTION_FLAG, NULL, "List the checks"},
    {"recovery", SD_OPTION_DURATION, "S",
     "How long the next client may have to wait after a fault (default: 5s, and 15s where a server "
     "has to poll its tracker)"},
    {"wait", SD_OPTION_DURATION, "S", "How long to wait for a server that is busy or starting",
     "60s"},
    {"allow-remote", SD_OPTION_FLAG, NULL,
     "Allow addresses other than loopback; a check can take such a device out"},
    {"seed", SD_OPTION_INTEGER, "N", "Add generated sequences of operations and interruptions"},
    {"time", SD_OPTION_DURATION, "S",
     "Generate sequences for this long in place of the other checks, and report each cause once"},
    {"steps", SD_OPTION_TEXT, "STEP,...",
     "Run this one sequence, as a finding prints it; with --time, until it fails"},
    {"soak", SD_OPTION_INTEGER, "N", "The number of connections in the soak", "200", .min = 150,
     .max = 1000000},
    {"long", SD_OPTION_FLAG, NULL, "Add the check that takes the tracker away for 72 s"},
    {"device", SD_OPTION_TEXT, "TYPE[:INDEX]",
     "The device for the stream checks (default: the server's first accelerator)"},
    {"kernel", SD_OPTION_PATH, "FILE",
     "The probe's kernel, compiled for the server's architecture"},
    {"no-kernel", SD_OPTION_FLAG, NULL, "Run no kernel, and skip the checks that need one"},
    {NULL},
};

// The command line without the options that choose checks or name output files.
static void append_repeat(const sd_arguments *arguments, sd_buffer *out) {
  SD_AUTO_STRINGS words = {0};
  sd_strings_add_all(&words, (const char *[]){"shakedown", "probe", NULL});
  for (const sd_option *option = options; option->name; option++) {
    const char *name = option->name;
    if (!sd_option_given(arguments, name) || strcmp(name, "only") == 0 ||
        strcmp(name, "seed") == 0 || strcmp(name, "steps") == 0 || strcmp(name, "time") == 0)
      continue;
    sd_strings_add(&words, "--%s", name);
    if (option->type != SD_OPTION_FLAG)
      sd_strings_add(&words, "%s", sd_option_text(arguments, name));
  }
  sd_append_command(out, sd_strings_argv(&words));
}

static sd_status read_target(const sd_arguments *arguments, sd_probe_settings *settings,
                             sd_error *err) {
  SD_TRY(sd_read_peer_option(arguments, &settings->address, &settings->through_tracker, err));
  settings->key = sd_option_given(arguments, "key") ? sd_option_text(arguments, "key") : "";
  if (settings->through_tracker && !*settings->key)
    return sd_fail(err, SD_INVALID,
                   "--tracker needs --key\n  Give the key that the server registers with");
  if (settings->start_tracker && !settings->through_tracker)
    return sd_fail(err, SD_INVALID,
                   "--start-tracker needs --tracker\n  Give the tracker's address");
  if (settings->kernel_path && settings->without_kernel)
    return sd_fail(err, SD_INVALID, "--kernel and --no-kernel contradict each other");
  const char *device = sd_option_text(arguments, "device");
  return device ? sd_device_parse(device, &settings->accelerator, err) : SD_OK;
}

static sd_status read_settings(const sd_arguments *arguments, sd_strings *only,
                               sd_probe_settings *settings, sd_error *err) {
  sd_option_all(arguments, "only", only);
  *settings = (sd_probe_settings){
      .allow_remote = sd_option_given(arguments, "allow-remote"),
      .start = sd_option_text(arguments, "start"),
      .start_tracker = sd_option_text(arguments, "start-tracker"),
      .recovery_s =
          sd_option_given(arguments, "recovery") ? sd_option_seconds(arguments, "recovery") : 0,
      .wait_s = sd_option_seconds(arguments, "wait"),
      .only = sd_strings_argv(only),
      .with_long = sd_option_given(arguments, "long"),
      .kernel_path = sd_option_text(arguments, "kernel"),
      .without_kernel = sd_option_given(arguments, "no-kernel"),
      .soak_connections = (size_t)sd_option_integer(arguments, "soak"),
      .has_seed = sd_option_given(arguments, "seed"),
      .seed = (uint64_t)sd_option_integer(arguments, "seed"),
      .time_s = sd_option_given(arguments, "time") ? sd_option_seconds(arguments, "time") : 0,
      .steps = sd_option_text(arguments, "steps"),
  };
  return read_target(arguments, settings, err);
}

static void print_checks(const sd_table *table) {
  SD_EACH(row, &table->rows) {
    char **cells = row->items;
    printf(*cells[2] ? "%-20s %s (needs %s)\n" : "%-20s %s%s\n", cells[0], cells[1], cells[2]);
  }
}

static sd_status check_usage(const sd_arguments *arguments, sd_error *err) {
  if (sd_only_lists(arguments)) return SD_OK;
  SD_AUTO_STRINGS only = {0};
  sd_probe_settings settings;
  SD_TRY(read_settings(arguments, &only, &settings, err));
  return sd_probe_check_settings(&settings, err);
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  if (sd_only_lists(arguments)) {
    sd_probe_list(report);
    print_checks(report->tables.items);
    return SD_OK;
  }
  SD_AUTO_STRINGS only = {0};
  sd_probe_settings settings;
  SD_TRY(read_settings(arguments, &only, &settings, err));
  SD_AUTO_BUFFER repeat = {0};
  append_repeat(arguments, &repeat);
  settings.repeat = sd_buffer_text(&repeat);
  return sd_probe_run(&settings, report, err);
}

static const sd_tool probe_tool = {
    {.name = "probe",
     .usage = "(--server HOST:PORT | --tracker HOST:PORT --key KEY | --list)",
     .summary = "Check that an RPC server or tracker survives the accidents of its clients",
     .description =
         "Each check causes one everyday fault, then proves that a fresh client can measure and "
         "gets the right bytes. It works on any server that speaks TVM's RPC, in either "
         "dialect.\n\n"
         "A check can leave a faulty server dead. With --start the probe restarts it; without, it "
         "stops there.",
     .examples =
         "shakedown probe --server 127.0.0.1:9090 --start 'python -m tvm.exec.rpc_server "
         "--host 127.0.0.1 --port 9090'\n"
         "shakedown probe --server 127.0.0.1:9090 --start 'mrt server --port 9090' --time 8h\n"
         "shakedown probe --tracker 127.0.0.1:9190 --key board --only unused-ticket",
     .options = options},
    run,
    sd_only_lists,
    check_usage,
    .check = {"probe", .needs = {{"server", "tracker"}}, .addresses = {"server", "tracker"}},
};
SD_REGISTER_TOOL(probe_tool)
