#include "runtime/measure/station.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "runtime/device/memory.h"
#include "runtime/kernel/fill.h"
#include "runtime/kernel/load.h"
#include "runtime/object/registry.h"

static const char flush_function[] = "cache_flush_cpu_non_first_arg";

static const char *extension_of(const mrt_station *station) {
  return station->settings.device.device_type == kDLOpenCL ? "cl" : "so";
}

static sd_status local_device_name(mrt_station *station, mrt_value *out, sd_error *err) {
  return mrt_device_attribute(station->settings.device, MRT_ATTRIBUTE_NAME, out, err);
}

static sd_status local_tensor_new(mrt_station *station, mrt_layout layout, mrt_tensor **out,
                                  sd_error *err) {
  return mrt_tensor_new(station->settings.device, layout, out, err);
}

static sd_status local_fill(mrt_station *station, mrt_tensor *tensor, sd_error *err) {
  return mrt_random_fill(tensor, (uint64_t)sd_now_ns(), station->deadline, err);
}

static sd_status load_by_function(mrt_station *station, sd_bytes artifact, mrt_module **out,
                                  sd_error *err) {
  const char *name = station->settings.load_function;
  mrt_value args[] = {mrt_bytes_value(artifact),
                      {.kind = MRT_DEVICE, .device = station->settings.device}};
  MRT_AUTO_VALUE mrt_value module = {0};
  SD_TRY(mrt_registry_call(name, args, SD_COUNT(args), station->deadline, &module, err));
  *out = mrt_retain(MRT_VALUE_AS(mrt_module, module));
  return *out ? SD_OK : sd_fail(err, SD_INVALID, "%s did not return a module", name);
}

static sd_status local_load(mrt_station *station, sd_bytes artifact, mrt_module **out,
                            sd_error *err) {
  if (station->settings.load_function[0]) return load_by_function(station, artifact, out, err);
  // Named by content, since dlopen would return any library of that name that is still mapped.
  char folder[PATH_MAX], path[PATH_MAX];
  SD_TRY(sd_path(folder, err, "%s/loading", station->folder));
  SD_TRY(sd_path(path, err, "%s/%016" PRIx64 ".%s", folder, sd_hash(SD_HASH_START, artifact),
                 extension_of(station)));
  SD_TRY(sd_make_dirs(folder, err));
  SD_TRY(sd_write_file(path, artifact, err));
  sd_status status = mrt_module_load(path, station->settings.device, out, err);
  sd_remove_tree(folder); // with the file of any worker that was killed while loading
  return status;
}

static sd_status local_time_evaluator(mrt_station *station, mrt_module *module, const char *entry,
                                      mrt_function **out, sd_error *err) {
  MRT_AUTO mrt_function *kernel = NULL;
  SD_TRY(mrt_module_function(module, entry, station->deadline, &kernel, err));
  MRT_AUTO mrt_function *flush =
      station->settings.flush_cache ? mrt_registry_find(flush_function) : NULL;
  mrt_timing timing = station->settings.timing;
  timing.prepare = flush;
  return mrt_time_evaluator_new(kernel, station->settings.device, timing, out, err);
}

static const mrt_station_ops local_ops = {.device_name = local_device_name,
                                          .tensor_new = local_tensor_new,
                                          .fill = local_fill,
                                          .load = local_load,
                                          .time_evaluator = local_time_evaluator};

static sd_status remote_device_name(mrt_station *station, mrt_value *out, sd_error *err) {
  return mrt_session_attribute(station->session, station->settings.device, MRT_ATTRIBUTE_NAME,
                               station->deadline, out, err);
}

static sd_status remote_tensor_new(mrt_station *station, mrt_layout layout, mrt_tensor **out,
                                   sd_error *err) {
  return mrt_session_tensor_new(station->session, station->settings.device, layout,
                                station->deadline, out, err);
}

static sd_status remote_fill(mrt_station *station, mrt_tensor *tensor, sd_error *err) {
  return mrt_session_random_fill(station->session, tensor, station->deadline, err);
}

// The file goes with the session's work directory.
static sd_status remote_load(mrt_station *station, sd_bytes artifact, mrt_module **out,
                             sd_error *err) {
  char name[32];
  snprintf(name, sizeof name, "%016" PRIx64 ".%s", sd_hash(SD_HASH_START, artifact),
           extension_of(station));
  SD_TRY(mrt_session_upload(station->session, name, artifact, station->deadline, err));
  return mrt_session_load_module(station->session, name, station->settings.device,
                                 station->deadline, out, err);
}

static sd_status remote_time_evaluator(mrt_station *station, mrt_module *module, const char *entry,
                                       mrt_function **out, sd_error *err) {
  const mrt_run_settings *settings = &station->settings;
  return mrt_session_time_evaluator(station->session, module, entry, settings->device,
                                    settings->timing, settings->flush_cache ? flush_function : NULL,
                                    station->deadline, out, err);
}

static const mrt_station_ops remote_ops = {.device_name = remote_device_name,
                                           .tensor_new = remote_tensor_new,
                                           .fill = remote_fill,
                                           .load = remote_load,
                                           .time_evaluator = remote_time_evaluator};

static sd_status open_session(mrt_station *station, sd_error *err) {
  const mrt_run_settings *settings = &station->settings;
  const mrt_transport *transport = mrt_transport_or_sockets(settings->transport);
  // The server ends a kernel that is late, which nothing on this side could. It waits a little
  // longer than we do, so that we see a timeout even if it closes without a word. TVM's C++ server
  // takes only whole seconds.
  double server_timeout_s = isinf(settings->timeout_s) ? 0 : ceil(settings->timeout_s + 0.25);
  mrt_session_options options = {.key = settings->key,
                                 .timeout_s = server_timeout_s,
                                 .release_timeout_s = settings->timeout_s,
                                 .priority = settings->priority,
                                 .transport = transport};
  sd_deadline turn = mrt_transport_deadline(transport, settings->device_wait_s);
  sd_status status = (settings->route == MRT_VIA_TRACKER ? mrt_session_request : mrt_session_open)(
      &settings->address, &options, turn, &station->session, err);
  if (status == SD_TIMEOUT)
    return sd_fail(err, SD_ABSENT,
                   "%s had no free device with the key \"%s\" within %g s\n"
                   "  Check the key and that its server runs, or allow a longer wait.",
                   sd_address_format(&settings->address).text, settings->key,
                   settings->device_wait_s);
  // Waiting for another candidate's turn to end is not this one's fault.
  station->deadline = mrt_transport_deadline(transport, settings->timeout_s);
  return status;
}

sd_status mrt_station_open(sd_bytes settings, const char *folder, sd_deadline deadline,
                           mrt_station *out, sd_error *err) {
  *out = (mrt_station){.folder = folder, .deadline = deadline};
  if (settings.size != sizeof out->settings)
    return sd_fail(err, SD_PROTOCOL, "these are not a runner's settings");
  memcpy(&out->settings, settings.data, settings.size);
  bool is_local = out->settings.route == MRT_LOCAL;
  out->ops = is_local ? &local_ops : &remote_ops;
  return is_local ? mrt_device_check(out->settings.device, err) : open_session(out, err);
}

void mrt_station_close(mrt_station *station) { mrt_release(SD_MOVE(station->session)); }
