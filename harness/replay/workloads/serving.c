#include "replay/workloads/serving.h"

const sd_option serving_options[] = {
    {"serve", SD_OPTION_INTEGER, "PORT", "Only serve, on this port of 127.0.0.1", .min = 1,
     .max = 65535},
    {0},
};

sd_address serving_address(const sd_arguments *arguments) {
  return SD_LOOPBACK((uint16_t)sd_option_integer(arguments, "serve"));
}

sd_status serve_here(const mrt_server_options *options, sd_error *err) {
  SD_AUTO(mrt_machine) *server = NULL;
  SD_TRY(mrt_server_open(options, &server, err));
  return mrt_serve(server, err);
}

sd_status copy_there_and_back(mrt_session *session, DLDevice device, size_t size,
                              sd_deadline deadline, sd_error *err) {
  SD_AUTO_FREE uint8_t *sent = calloc(2, size);
  if (!sent) return sd_fail(err, SD_NO_MEMORY, "out of memory for the array");
  uint8_t *received = sent + size;
  for (uint64_t i = 0, random = 0; i < size; i++) sent[i] = (uint8_t)sd_random_next(&random);
  MRT_AUTO mrt_tensor *tensor = NULL;
  mrt_layout layout = {{kDLUInt, 8, 1}, 1, (int64_t[]){(int64_t)size}};
  SD_TRY(mrt_session_tensor_new(session, device, layout, deadline, &tensor, err));
  SD_TRY(mrt_tensor_write(tensor, sent, size, deadline, err));
  SD_TRY(mrt_tensor_read(tensor, received, size, deadline, err));
  for (size_t i = 0; i < size; i++)
    if (received[i] != sent[i])
      return sd_fail(err, SD_FAILED, "byte %zu of %zu came back as 0x%02x, not 0x%02x", i, size,
                     received[i], sent[i]);
  printf("%zu bytes came back as sent\n", size);
  return SD_OK;
}
