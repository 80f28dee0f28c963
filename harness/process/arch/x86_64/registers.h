// registers.h: the registers of x86-64.
#pragma once

#include <sys/user.h>

// As ptrace gives them.
typedef struct user_regs_struct sd_registers;

// The registers in DWARF's numbering, with the program counter last.
enum { SD_DWARF_FP = 6, SD_DWARF_SP = 7, SD_DWARF_REGISTERS = 17 };
