#include "replay/workloads/serving.h"
#include "runtime/rpc/client/tracker_client.h"

static sd_status take_ticket_and_leave(const sd_address *tracker, sd_error *err) {
  sd_deadline deadline = sd_deadline_in(60);
  SD_CLEANUP(mrt_connection_close) mrt_connection connection = {.fd = -1};
  mrt_ticket ticket;
  SD_TRY(mrt_tracker_connect(&connection, NULL, tracker, deadline, err));
  SD_TRY(mrt_tracker_ask(&connection, "dev", 1, deadline, err));
  SD_TRY(mrt_tracker_await(&connection, deadline, &ticket, err));
  puts("client A was granted the device, and left without connecting");
  return SD_OK;
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  MRT_AUTO_DAEMON tracker = {0}, server = {0};
  SD_TRY(
      mrt_daemon_start_tracker(&(mrt_tracker_options){serving_address(arguments)}, &tracker, err));
  mrt_server_options options = {.key = "dev", .tracker = &tracker.address, .lease_s = 0.5};
  if (sd_option_given(arguments, "serve")) return serve_here(&options, err);

  SD_TRY(mrt_daemon_start_server(&options, &server, err));
  SD_TRY(take_ticket_and_leave(&tracker.address, err));
  sd_deadline deadline = sd_deadline_in(CLIENT_PATIENCE_S);
  MRT_AUTO mrt_session *session = NULL;
  if (mrt_session_request(&tracker.address, &(mrt_session_options){"dev"}, deadline, &session,
                          err) != SD_OK)
    return sd_wrap(err, "client B");
  return copy_there_and_back(session, MRT_CPU, 256, deadline, err);
}

MRT_WORKLOAD("tracker-lost-lease", "A client is granted a device and never connects; another asks",
             run, serving_options)
