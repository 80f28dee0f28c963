#include <inttypes.h>

#include "base/file.h"
#include "cli/tool.h"
#include "probe/proxy/seeds.h"

enum { TRACE_SIZE_MAX = 1 << 30, MESSAGE_SIZE_MAX = 4096, CONVERSATION_SIZE_MAX = 64 << 10 };

// Files are named by their contents, so equal seeds become one.
static sd_status write_seeds(const sd_seeds *seeds, const char *folder, const char *part,
                             sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(sd_path(path, err, "%s/%s", folder, part));
  SD_TRY(sd_make_dirs(path, err));
  SD_EACH(seed, seeds) {
    sd_bytes bytes = {seed->data,
                      seed->size < CONVERSATION_SIZE_MAX ? seed->size : CONVERSATION_SIZE_MAX};
    SD_TRY(sd_path(path, err, "%s/%s/%016" PRIx64, folder, part, sd_hash(SD_HASH_START, bytes)));
    if (bytes.size > 0 && access(path, F_OK) != 0) SD_TRY(sd_write_file(path, bytes, err));
  }
  return SD_OK;
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  const char *path = arguments->operands[0], *folder = sd_option_text(arguments, "into");
  if (!path || !folder)
    return sd_fail(err, SD_INVALID, "a trace and a folder are needed\n  Write TRACE --into DIR");
  SD_AUTO_BUFFER trace = {0};
  SD_AUTO_SEEDS conversations = {0};
  SD_AUTO_SEEDS messages = {0};
  SD_TRY(sd_read_file(path, TRACE_SIZE_MAX, &trace, err));
  if (sd_trace_conversations(sd_buffer_bytes(&trace), &conversations, err) != SD_OK)
    return sd_wrap(err, "%s", path);
  SD_EACH(conversation, &conversations)
    sd_conversation_messages(sd_buffer_bytes(conversation), MESSAGE_SIZE_MAX, &messages);
  SD_TRY(write_seeds(&conversations, folder, "conversations", err));
  SD_TRY(write_seeds(&messages, folder, "messages", err));
  sd_set_text(&report->summary, "%zu conversations and %zu messages are now seeds in %s",
              conversations.count, messages.count, folder);
  return SD_OK;
}

static const sd_option options[] = {
    {"into", SD_OPTION_PATH, "DIR", "Where to make the folders `conversations` and `messages`"},
    {NULL},
};

static const sd_tool fuzz_seeds = {
    {.name = "fuzz seeds",
     .usage = "TRACE --into DIR",
     .summary = "Turn a trace of `shakedown proxy --record` into seeds",
     .description =
         "Each connection becomes an input for the ledger target, and each greeting, packet "
         "and tracker message a file of its raw bytes.",
     .examples = "shakedown fuzz seeds session.trace --into seeds",
     .options = options,
     .operands_max = 1},
    run,
};
SD_REGISTER_TOOL(fuzz_seeds)
