#include "runtime/program/listening.h"

#include <errno.h>

#include "runtime/rpc/daemon.h"

sd_status mrt_listening_read(const sd_arguments *arguments, mrt_listening *out, sd_error *err) {
  out->port_end = (int)sd_option_integer(arguments, "port-end");
  out->log = sd_option_given(arguments, "silent") ? NULL : stderr;
  const char *host = sd_option_text(arguments, "host");
  if (sd_address_make(host, sd_option_integer(arguments, "port"), &out->address, err) == SD_OK)
    return SD_OK;
  return sd_wrap(err, "--host");
}

sd_status mrt_listening_explain(sd_error *err) {
  if (err->os_error == EADDRINUSE)
    return sd_fail(err, SD_SYSTEM, "%s\n  Give another --port, or --port 0 for any free one",
                   err->message);
  if (err->os_error == EADDRNOTAVAIL || err->status == SD_NOT_FOUND)
    return sd_fail(err, SD_INVALID, "%s\n  Give --host an address of this machine", err->message);
  return sd_error_status(err);
}

sd_status mrt_listening_run(mrt_machine *machine, const char *verb, sd_error *err) {
  printf("%s %s\n", verb, sd_address_format(&machine->address).text);
  fflush(stdout);
  return mrt_serve(machine, err);
}
