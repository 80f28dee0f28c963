#include "probe/proxy/holdings.h"

#include <inttypes.h>

#include "base/text.h"
#include "probe/devices.h"
#include "process/sockets.h"

// A report stays readable however long the proxy ran.
enum { SEEN_RESOURCES_MAX = 20, LEDGER_ENTRIES_MAX = 10000, SESSION_ENTRIES_MAX = 10000 };

#define EACH_HELD(resource, relay)                                                                 \
  for (const sd_remote_resource *resource = next_held((relay)->rpc.ledger.resources); resource;    \
       resource = next_held(sd_remote_resource_next(resource)))

static const sd_remote_resource *next_held(const sd_remote_resource *resource) {
  while (resource && !sd_remote_resource_must_be_released(resource))
    resource = sd_remote_resource_next(resource);
  return resource;
}

void sd_find_client(sd_proxy_relay *relay, const sd_pids *likely, sd_holder_cache *cache) {
  relay->client_was_sought = true;
  pid_t pid = sd_search_socket_holder(sd_peer_inode(relay->fds[SD_CLIENT]), likely, cache).pid;
  sd_proc_stat stat;
  if (!pid || !sd_proc_read_stat(pid, &stat)) return;
  SD_AUTO_STRINGS words = {0};
  SD_AUTO_BUFFER command = {0};
  sd_proc_command(pid, &words);
  if (words.count) sd_append_command(&command, sd_strings_argv(&words));
  relay->client_pid = pid;
  sd_set_text(&relay->client_name, "%s", stat.name);
  sd_set_text(&relay->client_command, "%.200s", sd_buffer_text(&command));
}

static char *name_client(const sd_proxy_relay *relay) {
  if (relay->client_pid) return sd_format("pid %d (%s)", relay->client_pid, relay->client_name);
  return sd_format("the client at %s", sd_address_format(&relay->client).text);
}

static bool has_shape(const sd_remote_resource *resource) {
  return resource->kind == SD_REMOTE_BUFFER || resource->kind == SD_REMOTE_TENSOR;
}

static bool has_device(const sd_remote_resource *resource) {
  return has_shape(resource) || resource->kind == SD_REMOTE_STREAM;
}

static char *describe_resource(const sd_remote_resource *resource) {
  SD_AUTO_BUFFER text = {0};
  sd_buffer_printf(&text, "%s", sd_remote_resource_kind_name(resource->kind));
  if (*resource->name) sd_buffer_printf(&text, " %s", resource->name);
  if (has_shape(resource)) {
    sd_buffer_printf(&text, " ");
    sd_tensor_describe(&resource->tensor, &text);
    sd_buffer_printf(&text, " of %" PRIu64 " bytes", resource->size);
  }
  if (has_device(resource))
    sd_buffer_printf(&text, " on %s", sd_device_format(resource->tensor.device).text);
  if (resource->references > 1)
    sd_buffer_printf(&text, ", %" PRIu64 " references", resource->references);
  return sd_copy_text(sd_buffer_text(&text));
}

static char *describe_origin(const sd_proxy_relay *relay, const sd_remote_resource *resource) {
  const sd_request *origin = &resource->origin;
  return sd_format("packet %" PRIu64 ", %s, at %.3f s", origin->number, sd_request_name(origin),
                   (double)(origin->when_ns - relay->start_ns) / 1e9);
}

static void add_shape(json_t *entry, const sd_remote_resource *resource) {
  SD_AUTO_BUFFER dtype = {0};
  sd_dtype_describe(resource->tensor.dtype, &dtype);
  sd_json_set_text(entry, "dtype", sd_buffer_text(&dtype));
  json_t *shape = sd_json_set(entry, "shape", json_array());
  for (int i = 0; i < resource->tensor.ndim; i++)
    sd_json_append(shape, json_integer(resource->tensor.shape[i]));
  sd_json_set_integer(entry, "bytes", (int64_t)resource->size);
}

static json_t *resource_json(const sd_proxy_relay *relay, const sd_remote_resource *resource) {
  json_t *entry = sd_must(json_object());
  SD_AUTO_FREE char *what = describe_resource(resource);
  SD_AUTO_FREE char *since = describe_origin(relay, resource);
  sd_json_set_integer(entry, "connection", (int64_t)relay->number);
  if (relay->client_pid) sd_json_set_integer(entry, "pid", relay->client_pid);
  sd_json_set_text(entry, "kind", sd_remote_resource_kind_name(resource->kind));
  if (*resource->name) sd_json_set_text(entry, "name", resource->name);
  if (has_shape(resource)) add_shape(entry, resource);
  if (has_device(resource))
    sd_json_set_text(entry, "device", sd_device_format(resource->tensor.device).text);
  sd_json_set_integer(entry, "references", (int64_t)resource->references);
  sd_json_set_integer(entry, "packet", (int64_t)resource->origin.number);
  sd_json_set_text(entry, "call", sd_request_name(&resource->origin));
  sd_json_set_text(entry, "what", what);
  sd_json_set_text(entry, "since", since);
  return entry;
}

static void append_resources(json_t *list, const sd_proxy_relay *relay) {
  EACH_HELD(resource, relay) {
    if (json_array_size(list) == LEDGER_ENTRIES_MAX) return;
    sd_json_append(list, resource_json(relay, resource));
  }
}

static char *count_holdings(const sd_proxy_relay *relay) {
  size_t count = 0;
  uint64_t bytes = 0;
  EACH_HELD(resource, relay) {
    count++;
    bytes += resource->size;
  }
  if (count == 0) return sd_copy_text("nothing but the session");
  return sd_format("%zu remote resource%s (%" PRIu64 " bytes)", count, count == 1 ? "" : "s",
                   bytes);
}

// Shapes and counts differ from one candidate to the next; the kinds of thing that are kept do not.
static void add_fingerprint(sd_finding *finding, const sd_proxy_relay *relay) {
  unsigned kinds_added = 0;
  sd_fingerprint_add(finding, sd_level_name(finding->level));
  if (relay->client_name) sd_fingerprint_add(finding, relay->client_name);
  EACH_HELD(resource, relay) {
    if (!(kinds_added & 1U << resource->kind))
      sd_fingerprint_add(finding, sd_remote_resource_kind_name(resource->kind));
    kinds_added |= 1U << resource->kind;
  }
}

static void list_holdings(sd_finding *finding, const sd_proxy_relay *relay) {
  size_t count = 0;
  EACH_HELD(resource, relay) {
    if (++count > SEEN_RESOURCES_MAX) continue;
    SD_AUTO_FREE char *what = describe_resource(resource);
    SD_AUTO_FREE char *since = describe_origin(relay, resource);
    sd_strings_add(&finding->seen, "%s, since %s", what, since);
  }
  if (count > SEEN_RESOURCES_MAX)
    sd_strings_add(&finding->seen, "and %zu more", count - SEEN_RESOURCES_MAX);
  append_resources(sd_json_set(finding->details, "resources", json_array()), relay);
}

// Returns the finding if it is new. One like an earlier one only adds to that one's count.
static sd_finding *report_holder(sd_report *report, sd_proxy_relay *relay, sd_level level,
                                 sd_certainty certainty, const char *circumstance) {
  if (relay->rpc.unreadable_count > 0) certainty = SD_SUSPECTED;
  SD_AUTO(sd_finding) *finding = sd_finding_new("unreleased-handle", level, certainty);
  add_fingerprint(finding, relay);
  sd_finding *earlier = sd_report_find(report, finding->fingerprint);
  relay->finding = earlier ? earlier : finding;
  json_t *details = relay->finding->details;
  sd_json_set_integer(details, "connections", sd_json_integer(details, "connections") + 1);
  if (earlier) return NULL;

  SD_AUTO_FREE char *client = name_client(relay);
  SD_AUTO_FREE char *holdings = count_holdings(relay);
  finding->summary = sd_format("%s held %s %s", client, holdings, circumstance);
  finding->culprit_pid = relay->client_pid;
  finding->culprit_name = sd_copy_text(relay->client_name);
  finding->advice = sd_copy_text(
      "Drop every remote tensor, function and module on each path out of the job, errors included: "
      "any one of them keeps the session, and so the device. Look in argument lists, caches and "
      "saved exceptions. Streams are never freed automatically.");
  sd_strings_add(&finding->seen, "connection %" PRIu64 " to %s%s%s", relay->number,
                 sd_address_format(&relay->route->target).text,
                 relay->client_command ? ", made by: " : "",
                 relay->client_command ? relay->client_command : "");
  list_holdings(finding, relay);
  return sd_report_add(report, SD_MOVE(finding));
}

char *sd_describe_waiter(const sd_proxy_relay *waiter) {
  SD_AUTO_FREE char *client = name_client(waiter);
  return sd_format("%s waited at the %s, on connection %" PRIu64, client,
                   waiter->route->to_tracker ? "tracker" : "server", waiter->number);
}

const sd_finding *sd_report_idle_holder(sd_report *report, sd_proxy_relay *holder, double idle_s) {
  SD_AUTO_FREE char *circumstance =
      sd_format("and sat idle for %.1f s while another client waited for the device", idle_s);
  sd_finding *finding = report_holder(report, holder, SD_LEVEL_ERROR, SD_LIKELY, circumstance);
  if (finding) sd_strings_add(&finding->seen, "%s", holder->waiter);
  return finding;
}

static const char *ending_of(const sd_proxy_relay *relay) {
  if (relay->ending == SD_FAULT_STRUCK) return "a fault broke the connection";
  if (relay->rpc.has_expired) return "the session timed out";
  if (relay->rpc.saw_shutdown) return "it ended the session";
  if (relay->ending == SD_CLIENT_LEFT) return "it left without ending the session";
  return relay->ending == SD_SERVER_LEFT ? "the server closed the connection" : "the proxy stopped";
}

static void add_session(sd_report *report, const sd_proxy_relay *relay) {
  json_t *sessions = json_object_get(report->details, "sessions");
  if (json_array_size(sessions) == SESSION_ENTRIES_MAX) return;
  json_t *entry = sd_json_append(sessions, json_object());
  sd_json_set_integer(entry, "connection", (int64_t)relay->number);
  if (relay->client_pid) sd_json_set_integer(entry, "pid", relay->client_pid);
  sd_json_set_text(entry, "server", sd_address_format(&relay->route->target).text);
  sd_json_set_text(entry, "dialect", mrt_dialect_name(relay->rpc.dialect));
  sd_json_set_integer(entry, "packets", (int64_t)relay->rpc.request_count);
  sd_json_set(entry, "seconds", sd_json_number(sd_seconds_since(relay->start_ns)));
  sd_json_set_text(entry, "ending", ending_of(relay));
  json_t *files = sd_json_set(entry, "files", json_array());
  for (const sd_remote_resource *each = relay->rpc.ledger.resources; each;
       each = sd_remote_resource_next(each))
    if (each->kind == SD_REMOTE_FILE) sd_json_append(files, sd_json_string(each->name));
}

const sd_finding *sd_report_session_end(sd_report *report, sd_proxy_relay *relay) {
  const sd_rpc_follower *follower = &relay->rpc;
  add_session(report, relay);
  append_resources(json_object_get(report->details, "ledger"), relay);
  if (relay->finding || relay->ending == SD_FAULT_STRUCK || !next_held(follower->ledger.resources))
    return NULL;
  // A client that the server or the proxy cut short had no chance to release anything.
  bool had_chance =
      !follower->has_expired && (follower->saw_shutdown || relay->ending == SD_CLIENT_LEFT);
  SD_AUTO_FREE char *circumstance = sd_format("when %s", ending_of(relay));
  return report_holder(report, relay, had_chance ? SD_LEVEL_ERROR : SD_LEVEL_WARNING,
                       had_chance ? SD_PROVEN : SD_SUSPECTED, circumstance);
}

void sd_holdings_begin(sd_report *report) {
  sd_json_set(report->details, "ledger", json_array());
  sd_json_set(report->details, "sessions", json_array());
}

void sd_holdings_tabulate(sd_report *report) {
  SD_EACH(finding, &report->findings) {
    int64_t count = sd_json_integer((*finding)->details, "connections");
    if (count > 1)
      sd_strings_add(&(*finding)->seen, "%" PRId64 " connections in all held such things", count);
  }
  const json_t *ledger = json_object_get(report->details, "ledger");
  if (json_array_size(ledger) == 0) return;
  if (json_array_size(ledger) == LEDGER_ENTRIES_MAX)
    sd_strings_add(&report->notes, "the ledger shows its first %d entries", LEDGER_ENTRIES_MAX);
  sd_table *table =
      sd_report_add_table(report, "Still held at the end of each session",
                          (const char *[]){"Connection", "Pid", "Resource", "Since", NULL});
  for (size_t i = 0; i < json_array_size(ledger); i++) {
    const json_t *entry = json_array_get(ledger, i);
    int64_t pid = sd_json_integer(entry, "pid");
    SD_AUTO_FREE char *connection = sd_format("%" PRId64, sd_json_integer(entry, "connection"));
    SD_AUTO_FREE char *owner = sd_format("%" PRId64, pid);
    sd_table_add_row(table,
                     (const char *[]){connection, pid ? owner : "", sd_json_text(entry, "what"),
                                      sd_json_text(entry, "since"), NULL});
  }
}
