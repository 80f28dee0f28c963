#include "base/program.h"

#include <argp.h>

#include "base/manual.h"
#include "base/text.h"

const char *sd_version(void) { return SD_VERSION; }

void sd_program_add(sd_program *program, const sd_command *command) {
  if (program->command_count == SD_COMMANDS_MAX) abort();
  size_t at = program->command_count++;
  for (; at > 0 && strcmp(program->commands[at - 1]->name, command->name) > 0; at--)
    program->commands[at] = program->commands[at - 1];
  program->commands[at] = command;
}

enum { HELP_ROWS_MAX = 96 };

typedef struct help_rows {
  struct argp_option rows[HELP_ROWS_MAX + 1];
  sd_buffer texts[HELP_ROWS_MAX];
  size_t count;
} help_rows;

static void add_help_rows(help_rows *help, const sd_option *option, int group) {
  for (; option && option->name && help->count < HELP_ROWS_MAX; option++, help->count++) {
    sd_buffer *text = &help->texts[help->count];
    sd_describe_option(option, text);
    help->rows[help->count] = (struct argp_option){.name = option->name,
                                                   .key = 256 + (int)help->count,
                                                   .arg = option->value_name,
                                                   .doc = sd_buffer_text(text),
                                                   .group = group};
  }
}

// argp wraps the text, so a line break in the source would be a second one. Blank lines, and the
// breaks around indented ones, are kept.
static void print_prose(const char *text, FILE *to) {
  SD_AUTO_FREE char *joined = strdup(text);
  bool is_indented = *text == ' ';
  for (size_t i = 1; joined && text[i - 1]; i++) {
    if (text[i] != '\n') continue;
    bool next_is_apart = text[i + 1] == '\n' || text[i + 1] == ' ';
    if (!is_indented && !next_is_apart && text[i - 1] != '\n') joined[i] = ' ';
    is_indented = text[i + 1] == ' ';
  }
  argp_help(&(struct argp){.doc = joined ? joined : text}, to, ARGP_HELP_PRE_DOC, NULL);
}

static void print_command_help(const sd_program *program, const sd_command *command) {
  help_rows help = {0};
  add_help_rows(&help, command->options, 1);
  add_help_rows(&help, program->common, 2);
  printf("Usage: %s %s [OPTION...] %s\n%s\n\n", program->name, command->name,
         command->usage ? command->usage : "", command->summary);
  if (command->description) {
    print_prose(command->description, stdout);
    putchar('\n');
  }
  argp_help(&(struct argp){.options = help.rows}, stdout, ARGP_HELP_LONG, (char *)program->name);
  for (size_t i = 0; i < help.count; i++) sd_buffer_free(&help.texts[i]);
  if (command->examples) printf("\nExamples:\n");
  for (const char *line = command->examples; line && *line; line += *line == '\n') {
    int size = (int)strcspn(line, "\n");
    printf("  %.*s\n", size, line);
    line += size;
  }
}

static bool is_in_group(const sd_command *command, const char *group) {
  size_t size = strlen(group);
  return strncmp(command->name, group, size) == 0 && command->name[size] == ' ';
}

// Lists the commands that start with the word `group`, or all of them.
static void print_program_help(const sd_program *program, const char *group, FILE *to) {
  fprintf(to, "Usage: %s COMMAND [OPTION...]\n%s\n\n", program->name, program->summary);
  int width = 0;
  for (size_t i = 0; i < program->command_count; i++)
    if ((int)strlen(program->commands[i]->name) > width)
      width = (int)strlen(program->commands[i]->name);
  for (size_t i = 0; i < program->command_count; i++)
    if (!group || is_in_group(program->commands[i], group))
      fprintf(to, "  %-*s  %s\n", width, program->commands[i]->name, program->commands[i]->summary);
  fprintf(to, "\n`%s COMMAND --help` gives a command's options and examples.\n", program->name);
  if (!program->epilogue) return;
  fputc('\n', to);
  print_prose(program->epilogue, to);
}

void sd_program_print_error(const sd_program *program, const sd_command *command,
                            const sd_error *err) {
  char name[128];
  snprintf(name, sizeof name, "%s %s", program->name, command->name);
  sd_print_error(name, err);
}

// The command that argv names, and in *words how many words its name has. Without one, it has
// printed the help or an error.
static const sd_command *choose_command(const sd_program *program, char **argv, int *words,
                                        int *exit_code) {
  const char *group = NULL;
  for (size_t i = 0; argv[1] && i < program->command_count; i++)
    if (is_in_group(program->commands[i], argv[1])) group = argv[1];
  *words = group ? 2 : 1;
  const char *last = argv[*words];
  if (!last || strcmp(last, "--help") == 0 || strcmp(last, "-h") == 0 ||
      strcmp(last, "help") == 0) {
    print_program_help(program, group, last ? stdout : stderr);
    if (last) *exit_code = 0;
    return NULL;
  }
  char typed[128];
  snprintf(typed, sizeof typed, "%s%s%s", group ? group : "", group ? " " : "", last);
  sd_nearest nearest = {.typed = typed};
  for (size_t i = 0; i < program->command_count; i++) {
    if (strcmp(program->commands[i]->name, typed) == 0) return program->commands[i];
    sd_nearest_offer(&nearest, program->commands[i]->name);
  }
  sd_nearest_offer(&nearest, "--help");
  sd_nearest_offer(&nearest, "--version");
  sd_error err;
  sd_error_set(&err, SD_INVALID, "unknown %s '%s'\n  Did you mean %s?",
               *last == '-' ? "option" : "command", typed, nearest.best);
  sd_print_error(program->name, &err);
  return NULL;
}

// Answers the options that stand in place of a command.
static bool print_about(const sd_program *program, const char *option) {
  if (strcmp(option, "--version") == 0) printf("%s %s\n", program->name, sd_version());
  else if (strcmp(option, "--manual=man") == 0) sd_write_manual(program, SD_MANUAL_MAN, stdout);
  else if (strcmp(option, "--manual=markdown") == 0)
    sd_write_manual(program, SD_MANUAL_MARKDOWN, stdout);
  else return false;
  return true;
}

bool sd_program_parse(const sd_program *program, int argc, char **argv, sd_arguments *out,
                      int *exit_code) {
  *out = (sd_arguments){0};
  *exit_code = SD_EXIT_USAGE;
  if (argc > 1 && print_about(program, argv[1])) {
    *exit_code = 0;
    return false;
  }
  int words = 0;
  const sd_command *command = choose_command(program, argv, &words, exit_code);
  if (!command) return false;
  sd_error err;
  if (sd_arguments_parse(command, program->common, argc - words, argv + words, out, &err) !=
      SD_OK) {
    sd_program_print_error(program, command, &err);
    return false;
  }
  *exit_code = 0;
  if (out->help) print_command_help(program, command);
  return !out->help;
}
