#include "report/terminal.h"

#include "base/text.h"

static void print_line(const char *label, const char *text, FILE *to) {
  if (!text) return;
  SD_AUTO_BUFFER line = {0};
  sd_append_printable(&line, sd_bytes_of(text), false);
  fprintf(to, "  %-10s%s\n", label, sd_buffer_text(&line));
}

void sd_print_finding(const sd_finding *finding, FILE *to) {
  print_line("Kind:", finding->kind, to);
  print_line("", finding->summary, to);
  SD_EACH(text, &finding->chain) print_line("Chain:", *text, to);
  SD_EACH(text, &finding->seen) print_line("Seen:", *text, to);
  SD_EACH(text, &finding->inferred) print_line("Inferred:", *text, to);
  print_line("Try:", finding->advice, to);
  SD_EACH(stack, &finding->stacks) {
    print_line("Stack:", stack->title ? stack->title : "", to);
    SD_EACH(frame, &stack->frames) {
      SD_AUTO_FREE char *place = sd_frame_describe(frame);
      print_line("", place, to);
    }
  }
}

void sd_print_report(const sd_report *report, FILE *to) {
  SD_EACH(finding, &report->findings) sd_print_finding(*finding, to);
  SD_EACH(text, &report->unseen) print_line("Unseen:", *text, to);
  SD_EACH(text, &report->notes) print_line("Note:", *text, to);
  print_line("Failed:", report->failure, to);
  print_line("Verdict:", sd_verdict_name(sd_report_verdict(report)), to);
}
