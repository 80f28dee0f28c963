#include "runtime/workers/message.h"

#include "testing/test.h"

SD_TEST(a_message_arrives_whole_from_single_bytes) {
  SD_AUTO_BUFFER stream = {0};
  mrt_message_encode(&(mrt_message){MRT_MESSAGE_FAILED, 7, -3, sd_bytes_of("why")}, &stream);
  SD_CLEANUP(mrt_inbox_free) mrt_inbox inbox = {0};
  mrt_message message;
  sd_error err;
  for (size_t i = 0; i < stream.size; i++) {
    sd_expect_status(mrt_inbox_next(&inbox, &message, &err), SD_NEED_MORE);
    sd_require_ok(mrt_inbox_add(&inbox, (sd_bytes){stream.data + i, 1}, &err), &err);
  }
  sd_require_ok(mrt_inbox_next(&inbox, &message, &err), &err);
  sd_expect_int(message.kind, MRT_MESSAGE_FAILED);
  sd_expect_int(message.slot, 7);
  sd_expect_int(message.number, -3);
  sd_expect(message.body.size == 3 && memcmp(message.body.data, "why", 3) == 0);
  sd_expect_status(mrt_inbox_next(&inbox, &message, &err), SD_NEED_MORE);
}

SD_TEST(a_head_is_judged_before_its_body_comes) {
  static const struct {
    const char *name;
    uint32_t size, kind;
    sd_status want;
  } rows[] = {{"at the limit", MRT_MESSAGE_BODY_MAX, MRT_MESSAGE_RUN, SD_NEED_MORE},
              {"over the limit", MRT_MESSAGE_BODY_MAX + 1, MRT_MESSAGE_RUN, SD_PROTOCOL},
              {"unknown kind", 5, MRT_MESSAGE_KINDS, SD_PROTOCOL}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    uint8_t head[MRT_MESSAGE_HEAD] = {0};
    sd_store_le32(head, rows[i].size);
    sd_store_le32(head + 4, rows[i].kind);
    mrt_message message;
    sd_error err;
    sd_expect_status(mrt_message_decode((sd_bytes){head, sizeof head}, &message, &err),
                     rows[i].want);
  }
}

SD_TEST(values_come_back_as_sent_and_never_from_part_of_their_bytes) {
  mrt_value values[] = {mrt_null_value(),
                        mrt_int_value(-5),
                        mrt_bool_value(true),
                        mrt_float_value(2.5),
                        {.kind = MRT_DTYPE, .dtype = {kDLInt, 8, 4}},
                        {.kind = MRT_DEVICE, .device = {kDLOpenCL, 3}},
                        mrt_text_value("text"),
                        mrt_bytes_value((sd_bytes){(const uint8_t *)"a\0b", 3})};
  sd_error err;
  MRT_AUTO mrt_array *sent = NULL;
  sd_require_ok(mrt_array_from(values, SD_COUNT(values), &sent, &err), &err);
  SD_AUTO_BUFFER bytes = {0};
  sd_require_ok(mrt_value_encode(mrt_object_value(sent), &bytes, &err), &err);
  MRT_AUTO_VALUE mrt_value decoded = {0};
  for (size_t size = 0; size < bytes.size; size++)
    sd_expect_status(mrt_value_decode((sd_bytes){bytes.data, size}, &decoded, &err), SD_PROTOCOL);
  sd_require_ok(mrt_value_decode(sd_buffer_bytes(&bytes), &decoded, &err), &err);
  const mrt_array *got = MRT_VALUE_AS(mrt_array, decoded);
  sd_require(got && got->count == SD_COUNT(values));
  for (size_t i = 0; i < 6; i++) sd_expect_int(got->items[i].kind, values[i].kind);
  sd_expect_int(got->items[1].integer, -5);
  sd_expect(got->items[3].real == 2.5);
  sd_expect_int(got->items[4].dtype.lanes, 4);
  sd_expect_int(got->items[5].device.device_id, 3);
  sd_expect_text(mrt_value_text(got->items[6]), "text");
  sd_expect(!mrt_value_text(got->items[7]));
  sd_expect_int(MRT_VALUE_AS(mrt_blob, got->items[7])->size, 3);
}

SD_TEST(what_another_process_could_not_use_is_refused) {
  sd_error err;
  SD_AUTO_BUFFER bytes = {0};
  mrt_value address = {.kind = MRT_HANDLE, .handle = &err};
  sd_expect_status(mrt_value_encode(address, &bytes, &err), SD_INVALID);

  MRT_AUTO mrt_array *ring = mrt_array_new();
  sd_require_ok(mrt_array_push(ring, mrt_object_value(ring), &err), &err);
  sd_expect_status(mrt_value_encode(mrt_object_value(ring), &bytes, &err), SD_LIMIT);
  sd_expect_ok(mrt_array_set(ring, 0, mrt_null_value(), &err), &err);

  sd_bytes huge = {(const uint8_t *)"never read", (size_t)MRT_MESSAGE_BODY_MAX + 1};
  sd_expect_status(mrt_value_encode(mrt_bytes_value(huge), &bytes, &err), SD_LIMIT);
}
