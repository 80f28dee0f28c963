#include "runtime/rpc/server/transfer.h"

#include "runtime/device/memory.h"

enum { STAGE_SIZE = 1 << 20 };

sd_status mrt_payload_start(mrt_payload_copy *transfer, const mrt_holdings *holdings,
                            const mrt_request *request) {
  const mrt_packet *packet = request->packet;
  sd_error *err = &transfer->error;
  transfer->left = mrt_packet_payload_size(packet);
  transfer->offset = packet->tensor.byte_offset;
  transfer->buffer = NULL;
  sd_buffer_clear(&transfer->stage);
  mrt_buffer *buffer = mrt_holdings_buffer(holdings, &packet->tensor, err);
  if (!buffer) return sd_error_status(err);
  SD_TRY(mrt_buffer_check_range(buffer, transfer->offset, packet->copy_size, err));
  SD_TRY(mrt_device_sync(buffer->device, request->deadline, err));
  transfer->left = packet->copy_size;
  transfer->buffer = buffer;
  return SD_OK;
}

static uint8_t *host_address(const mrt_payload_copy *transfer) {
  uint8_t *start = transfer->buffer ? mrt_buffer_host_address(transfer->buffer) : NULL;
  return start ? start + transfer->offset : NULL;
}

static void advance(mrt_payload_copy *transfer, size_t size) {
  transfer->offset += size;
  transfer->left -= size;
}

static sd_status receive_staged(mrt_payload_copy *transfer, mrt_connection *connection,
                                sd_deadline deadline, sd_deadline device_deadline, sd_error *err) {
  sd_buffer *stage = &transfer->stage;
  size_t size = STAGE_SIZE - stage->size, got = 0;
  if (size > transfer->left) size = transfer->left;
  uint8_t *room = sd_buffer_reserve(stage, size);
  if (!room) return sd_buffer_check(stage, err);
  SD_TRY(mrt_connection_read(connection, room, size, deadline, &got, err));
  sd_buffer_commit(stage, got);
  advance(transfer, got);
  if (got < size) return SD_OK;
  if (transfer->buffer &&
      mrt_buffer_write(transfer->buffer, transfer->offset - stage->size, stage->data, stage->size,
                       device_deadline, &transfer->error) != SD_OK)
    transfer->buffer = NULL;
  sd_buffer_clear(stage);
  return SD_OK;
}

sd_status mrt_payload_receive(mrt_payload_copy *transfer, mrt_connection *connection,
                              sd_deadline deadline, sd_deadline device_deadline, sd_error *err) {
  uint8_t *in_place = host_address(transfer);
  if (!in_place) return receive_staged(transfer, connection, deadline, device_deadline, err);
  size_t got = 0;
  SD_TRY(mrt_connection_read(connection, in_place, transfer->left, deadline, &got, err));
  advance(transfer, got);
  return SD_OK;
}

sd_status mrt_payload_send(mrt_payload_copy *transfer, mrt_connection *connection,
                           sd_deadline device_deadline, sd_error *err) {
  uint8_t *part = host_address(transfer);
  size_t size = transfer->left;
  if (!part) {
    if (size > STAGE_SIZE) size = STAGE_SIZE;
    if (!(part = sd_buffer_reserve(&transfer->stage, size)))
      return sd_buffer_check(&transfer->stage, err);
    SD_TRY(mrt_buffer_read(transfer->buffer, transfer->offset, part, size, device_deadline, err));
  }
  connection->payload = (sd_bytes){part, size};
  advance(transfer, size);
  return SD_OK;
}
