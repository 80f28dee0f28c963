sd_library(sd_probe LINKS mrt sd_hang sd_leak EXCEPT kernel)

# The kernel is loaded by other people's servers, so it takes no sanitizer of ours.
add_library(probe_kernel MODULE kernel/probe_kernel.c)
set_target_properties(probe_kernel PROPERTIES PREFIX "" LINK_OPTIONS -s COMPILE_OPTIONS -g0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/shakedown)
add_dependencies(sd_probe probe_kernel)
install(TARGETS probe_kernel DESTINATION libexec/shakedown)
install(FILES kernel/probe_kernel.c kernel/probe_kernel.h DESTINATION share/shakedown/probe)

sd_tests(LINKS sd_probe)
