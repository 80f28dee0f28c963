// peak FILE COMMAND...: writes the peak memory of the command's largest process to FILE, in KiB.
// Linux starts a child's peak at its parent's size, so a parent in Python would measure itself.
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  pid_t child = argc > 2 ? fork() : -1;
  if (child == 0) _exit(execvp(argv[2], argv + 2));
  int status = 0;
  struct rusage usage;
  if (child < 0 || wait4(child, &status, 0, &usage) != child) return 125;
  FILE *out = fopen(argv[1], "w");
  if (!out) return 125;
  fprintf(out, "%ld\n", usage.ru_maxrss);
  if (fclose(out) != 0) return 125;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
