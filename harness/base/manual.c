#include "base/manual.h"

#include <time.h>

// What stands before and after a piece of text.
typedef struct frame {
  const char *open, *close;
} frame;

typedef struct style {
  frame section, subsection, paragraph, code, options, term, definition;
  void (*put_prose)(const char *text, FILE *to);
  void (*put_code)(const char *text, FILE *to);
  void (*put_term)(const char *text, FILE *to);
} style;

static void put_roff_character(const char *text, const char *c, FILE *to) {
  static const char special[] = "\\-'^`~";
  static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ha", "\\(ga", "\\(ti"};
  if (*c == '.' && (c == text || c[-1] == '\n')) fputs("\\&", to);
  const char *found = strchr(special, *c);
  if (found) fputs(escapes[found - special], to);
  else fputc(*c, to);
}

static void put_roff(const char *text, FILE *to) {
  for (const char *c = text; *c; c++) put_roff_character(text, c, to);
}

// `Backticks` become bold, and a blank line a new paragraph.
static void put_roff_prose(const char *text, FILE *to) {
  bool bold = false;
  for (const char *c = text; *c; c++) {
    bold ^= *c == '`';
    if (*c == '`') fputs(bold ? "\\fB" : "\\fR", to);
    else if (*c == '\n' && c > text && c[-1] == '\n') fputs(".PP\n", to);
    else put_roff_character(text, c, to);
  }
}

static void put_markdown_prose(const char *text, FILE *to) {
  for (bool code = false; *text; text++) {
    code ^= *text == '`';
    if (*text == '|' || (!code && strchr("\\<*_", *text))) fputc('\\', to);
    fputc(*text, to);
  }
}

static void put_verbatim(const char *text, FILE *to) { fputs(text, to); }

static void put_markdown_term(const char *text, FILE *to) {
  for (; *text; text++) fprintf(to, *text == '|' ? "\\%c" : "%c", *text);
}

static const style styles[] = {
    [SD_MANUAL_MAN] = {.section = {".SH ", "\n"},
                       .subsection = {".SS ", "\n"},
                       .paragraph = {".PP\n", "\n"},
                       .code = {".PP\n.RS 4\n.nf\n", "\n.fi\n.RE\n"},
                       .options = {"", ""},
                       .term = {".TP\n\\fB", "\\fR\n"},
                       .definition = {"", "\n"},
                       .put_prose = put_roff_prose,
                       .put_code = put_roff,
                       .put_term = put_roff},
    [SD_MANUAL_MARKDOWN] = {.section = {"## ", "\n\n"},
                            .subsection = {"### ", "\n\n"},
                            .paragraph = {"", "\n\n"},
                            .code = {"```text\n", "\n```\n\n"},
                            .options = {"| Option | Meaning |\n|---|---|\n", "\n"},
                            .term = {"| `", "` "},
                            .definition = {"| ", " |\n"},
                            .put_prose = put_markdown_prose,
                            .put_code = put_verbatim,
                            .put_term = put_markdown_term},
};

static void put(frame around, void (*put_text)(const char *, FILE *), const char *text, FILE *to) {
  if (!text) return;
  fputs(around.open, to);
  put_text(text, to);
  fputs(around.close, to);
}

void sd_describe_option(const sd_option *option, sd_buffer *out) {
  sd_buffer_printf(out, "%s", option->help);
  bool names_choices = true;
  for (const char *const *choice = option->choices; choice && *choice; choice++)
    names_choices &= strstr(option->help, *choice) != NULL;
  for (const char *const *choice = option->choices; !names_choices && *choice; choice++)
    sd_buffer_printf(out, "%s%s%s", choice == option->choices ? " (one of: " : ", ", *choice,
                     choice[1] ? "" : ")");
  if (option->fallback) sd_buffer_printf(out, " (default: %s)", option->fallback);
  if (option->repeatable) sd_buffer_printf(out, " (may be repeated)");
}

static void put_options(const style *form, const sd_option *option, FILE *to) {
  if (!option || !option->name) return;
  fputs(form->options.open, to);
  for (; option->name; option++) {
    SD_AUTO_BUFFER text = {0};
    sd_buffer_printf(&text, "--%s", option->name);
    if (option->value_name) sd_buffer_printf(&text, " %s", option->value_name);
    put(form->term, form->put_term, sd_buffer_text(&text), to);
    sd_buffer_clear(&text);
    sd_describe_option(option, &text);
    put(form->definition, form->put_prose, sd_buffer_text(&text), to);
  }
  fputs(form->options.close, to);
}

static void put_command(const style *form, const sd_program *program, const sd_command *command,
                        FILE *to) {
  SD_AUTO_BUFFER text = {0};
  sd_buffer_printf(&text, "%s %s", program->name, command->name);
  put(form->subsection, form->put_prose, sd_buffer_text(&text), to);
  SD_AUTO_BUFFER summary = {0};
  sd_buffer_printf(&summary, "%s.", command->summary);
  put((frame){"", form->paragraph.close}, form->put_prose, sd_buffer_text(&summary), to);
  sd_buffer_printf(&text, " [OPTION...]");
  if (command->usage && *command->usage) sd_buffer_printf(&text, " %s", command->usage);
  put(form->code, form->put_code, sd_buffer_text(&text), to);
  put(form->paragraph, form->put_prose, command->description, to);
  put_options(form, command->options, to);
  if (command->examples) put(form->paragraph, form->put_prose, "Examples:", to);
  put(form->code, form->put_code, command->examples, to);
}

static void put_man_head(const sd_program *program, FILE *to) {
  const char *fixed = getenv("SOURCE_DATE_EPOCH"); // for reproducible builds
  time_t now = fixed ? (time_t)strtoll(fixed, NULL, 10) : time(NULL);
  struct tm day = {0};
  char date[32];
  gmtime_r(&now, &day);
  strftime(date, sizeof date, "%F", &day);
  fprintf(to, ".TH %s 1 %s \"shakedown %s\"\n.nh\n.ad l\n.SH NAME\n%s \\- ", program->name, date,
          sd_version(), program->name);
  put((frame){"", "\n"}, put_roff, program->summary, to);
  fprintf(to, ".SH SYNOPSIS\n.B %s\nCOMMAND [OPTION...]\n.SH DESCRIPTION\n", program->name);
}

void sd_write_manual(const sd_program *program, sd_manual_style kind, FILE *to) {
  const style *form = &styles[kind];
  if (kind == SD_MANUAL_MAN) {
    put_man_head(program, to);
  } else {
    put(form->section, form->put_prose, program->name, to);
    put((frame){"", "\n\n"}, form->put_prose, program->summary, to);
  }
  fprintf(to, "A duration is in seconds, or has a unit: 300ms, 90s, 10m, 8h.%s",
          form->paragraph.close);
  put(form->paragraph, form->put_prose, program->epilogue, to);
  if (program->common) put(form->paragraph, form->put_prose, "Every command takes these:", to);
  put_options(form, program->common, to);
  if (kind == SD_MANUAL_MAN) put(form->section, form->put_prose, "COMMANDS", to);
  for (size_t i = 0; i < program->command_count; i++)
    put_command(form, program, program->commands[i], to);
  if (kind == SD_MANUAL_MAN)
    fputs(".SH SEE ALSO\nThe full manual is in share/doc/shakedown of this installation.\n", to);
}
