// dlsym.h: a dlsym of our own, which passes a call on with its return address untouched. The
// loader tells from that address what RTLD_NEXT and RTLD_DEFAULT mean.
#pragma once

// `choose(handle, name, void **answer)` returns the dlsym to jump to, or NULL once it has answered.
#define SD_DEFINE_DLSYM(choose)                                                                    \
  __asm__(".pushsection .text\n"                                                                   \
          ".globl dlsym\n"                                                                         \
          ".type dlsym, @function\n"                                                               \
          "dlsym: .cfi_startproc\n"                                                                \
          "  endbr64\n"                                                                            \
          "  sub $24, %rsp\n"                                                                      \
          "  .cfi_adjust_cfa_offset 24\n"                                                          \
          "  mov %rdi, 8(%rsp)\n"                                                                  \
          "  mov %rsi, 16(%rsp)\n"                                                                 \
          "  mov %rsp, %rdx\n"                                                                     \
          "  call " #choose "\n"                                                                   \
          "  mov %rax, %r11\n"                                                                     \
          "  mov (%rsp), %rax\n"                                                                   \
          "  mov 8(%rsp), %rdi\n"                                                                  \
          "  mov 16(%rsp), %rsi\n"                                                                 \
          "  add $24, %rsp\n"                                                                      \
          "  .cfi_adjust_cfa_offset -24\n"                                                         \
          "  test %r11, %r11\n"                                                                    \
          "  jz 1f\n"                                                                              \
          "  jmp *%r11\n"                                                                          \
          "1: ret\n"                                                                               \
          ".cfi_endproc\n"                                                                         \
          ".size dlsym, . - dlsym\n"                                                               \
          ".popsection")

// Every glibc for this processor has dlsym at this version.
#define SD_DLSYM_VERSION "GLIBC_2.2.5"
