// valgrind_xml.h: turns the XML that Memcheck or Helgrind wrote for one process into findings.
#pragma once

#include "report/report.h"

// What the file says of its process. The caller frees `program`.
typedef struct sd_valgrind_process {
  pid_t pid; // 0 if the text is not Valgrind's XML, or ends before it says
  char *program;
  bool started;  // false for a forked child, and if Valgrind gave up at once
  bool finished; // false if it was killed or replaced itself by exec: no search for lost blocks
} sd_valgrind_process;

// Reads as far as the text goes, and adds a finding for each cause that the report lacks.
sd_valgrind_process sd_valgrind_read(sd_bytes xml, sd_report *report);
