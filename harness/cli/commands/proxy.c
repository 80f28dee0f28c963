#include "probe/proxy/proxy.h"

#include "base/ci_log.h"
#include "base/text.h"
#include "cli/peer_option.h"
#include "cli/tool.h"
#include "probe/proxy/fault.h"

static const sd_option options[] = {
    {"listen", SD_OPTION_TEXT, "HOST:PORT", "Where clients connect; port 0 takes a free one"},
    {"server", SD_OPTION_TEXT, "HOST:PORT", "The real RPC server"},
    {"tracker", SD_OPTION_TEXT, "HOST:PORT",
     "The real tracker; the sessions that it hands out pass through the proxy too"},
    {"record", SD_OPTION_PATH, "FILE", "Save a readable trace of every byte"},
    {"fault", SD_OPTION_TEXT, "SPEC",
     "Inject a fault: cut, stall[=S], delay[=S] or fragment[=BYTES], then any of packet=N, "
     "op=NAME, connection=N, reply, inside, nth=N, times=N, seed=N and rate=P, joined by commas",
     .repeatable = true},
    {"idle", SD_OPTION_DURATION, "S", "How long a session may sit idle while another client waits",
     "3s"},
    {"timeout", SD_OPTION_DURATION, "S", "Stop after this long, and end the command"},
    {NULL},
};

static void announce(const sd_address *address) {
  fprintf(stderr, "shakedown proxy: listening on %s\n", sd_address_format(address).text);
}

static void show_early(const sd_finding *finding) {
  SD_AUTO_BUFFER line = {0};
  sd_append_printable(&line, sd_bytes_of(finding->summary), false);
  SD_AUTO_FREE char *text =
      sd_format("shakedown proxy: %s: %s\n", finding->kind, sd_buffer_text(&line));
  sd_log(text);
}

static sd_status check_usage(const sd_arguments *arguments, sd_error *err) {
  const char *text;
  for (size_t i = 0; (text = sd_option_nth(arguments, "fault", i)); i++)
    SD_TRY(sd_proxy_fault_parse(text, &(sd_proxy_fault){0}, err));
  return SD_OK;
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  SD_AUTO_STRINGS faults = {0};
  sd_option_all(arguments, "fault", &faults);
  sd_proxy_settings settings = {
      .record_path = sd_option_text(arguments, "record"),
      .faults = sd_strings_argv(&faults),
      .idle_s = sd_option_seconds(arguments, "idle"),
      .timeout_s = sd_option_seconds(arguments, "timeout"),
      .command = arguments->command,
      .on_listening = announce,
      .on_finding = show_early,
  };
  if (!sd_option_given(arguments, "listen"))
    return sd_fail(err, SD_INVALID, "there is no address to listen on\n  Give --listen HOST:PORT");
  if (sd_address_parse(sd_option_text(arguments, "listen"), &settings.listen, err) != SD_OK)
    return sd_wrap(err, "--listen");
  SD_TRY(sd_read_peer_option(arguments, &settings.target, &settings.to_tracker, err));
  return sd_proxy_run(&settings, report, err);
}

static const sd_tool proxy_tool = {
    {.name = "proxy",
     .usage = "--listen HOST:PORT (--server HOST:PORT | --tracker HOST:PORT) [-- COMMAND...]",
     .summary = "Show which remote resources a client still holds, and test its recovery",
     .description =
         "It sits between real clients and a real server or tracker, and keeps a ledger of each "
         "session's buffers, streams, functions and modules. It reports those still held when a "
         "session ends, or sits idle while another client waits for the device.\n\n"
         "It runs until COMMAND exits, or without one until Ctrl-C. COMMAND finds the proxy in "
         "SHAKEDOWN_PROXY_HOST and SHAKEDOWN_PROXY_PORT, and with --tracker also in "
         "TVM_TRACKER_HOST and TVM_TRACKER_PORT.",
     .examples =
         "shakedown proxy --listen 127.0.0.1:9191 --tracker 127.0.0.1:9190 -- python tune.py\n"
         "shakedown proxy --listen 127.0.0.1:9091 --server 127.0.0.1:9090 --fault "
         "cut,op=upload,inside -- python client.py",
     .options = options,
     .takes_command = true},
    run,
    .check_usage = check_usage,
    .check = {"proxy", .needs = {{"server", "tracker"}, {"listen"}},
              .addresses = {"server", "tracker", "listen"}},
};
SD_REGISTER_TOOL(proxy_tool)
