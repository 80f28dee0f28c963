# Each C file of fuzz/targets is a program. Its own first lines say what else it needs:
#   // Links: LIBRARY...
#   // Sources: PATTERN...      (from the project's root)
#   // Wraps: FUNCTION...       (calls go to its __wrap_FUNCTION)
function(sd_fuzz_setting out source key)
  file(STRINGS ${source} line REGEX "^// ${key}: " LIMIT_COUNT 1)
  string(REGEX REPLACE "^// ${key}: " "" line "${line}")
  separate_arguments(words UNIX_COMMAND "${line}")
  set(${out} ${words} PARENT_SCOPE)
endfunction()

# libFuzzer's tracing of comparisons takes a quarter of the time, and helps only code that parses.
set(no_comparisons $<$<STREQUAL:${SHAKEDOWN_FUZZ_VARIANT},libfuzzer>:-fno-sanitize-coverage=trace-cmp>)
get_target_property(not_parsers mrt_defects SOURCES)
list(FILTER not_parsers EXCLUDE REGEX "/runtime/(wire/|workers/message)")
set_property(SOURCE ${not_parsers} TARGET_DIRECTORY mrt_defects APPEND
             PROPERTY COMPILE_OPTIONS ${no_comparisons})
target_compile_options(sd_base PRIVATE ${no_comparisons})

function(sd_fuzz_target source)
  cmake_path(GET source STEM name)
  set(program fuzz_${name})
  sd_fuzz_setting(links ${source} Links)
  sd_fuzz_setting(patterns ${source} Sources)
  list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${source} ${patterns})
  add_executable(${program} ${sources})
  target_compile_options(${program} PRIVATE ${no_comparisons})
  sd_fuzz_setting(wrapped ${source} Wraps)
  list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
  target_link_options(${program} PRIVATE ${wrapped})

  if(SHAKEDOWN_FUZZ_VARIANT MATCHES "^(libfuzzer|afl)$")
    list(TRANSFORM links REPLACE "^mrt$" mrt_defects)
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  else()
    list(APPEND links sd_fuzz_replay)
  endif()
  target_link_libraries(${program} PRIVATE ${links} sd_fuzz_support)

  if(SHAKEDOWN_FUZZ_VARIANT)
    set_target_properties(${program} PROPERTIES OUTPUT_NAME ${name}
                          RUNTIME_OUTPUT_DIRECTORY ${SHAKEDOWN_FUZZ_OUTPUT})
    add_dependencies(fuzz_targets ${program})
  else()
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_dependencies(unit_tests ${program})
    add_test(NAME corpus_${name} COMMAND ${program} ${PROJECT_SOURCE_DIR}/corpora/fuzz/${name})
    set_tests_properties(corpus_${name} PROPERTIES LABELS corpus TIMEOUT 120)
  endif()
endfunction()

add_library(sd_fuzz_support STATIC support/target.c support/live.c support/heap.c)
target_link_libraries(sd_fuzz_support PUBLIC sd_base)
target_compile_options(sd_fuzz_support PRIVATE ${no_comparisons})
add_library(sd_fuzz_replay OBJECT support/replay_main.c)
if(SHAKEDOWN_FUZZ_VARIANT STREQUAL afl)
  target_compile_definitions(sd_fuzz_support PRIVATE SD_FUZZ_CHECKS_HEAP)
endif()

add_custom_target(fuzz_targets)

# The fault sweep's program needs the sanitizers but no engine, so it borrows one variant's
# libraries. In the ordinary tree it is only there to be linted.
if(SHAKEDOWN_FUZZ_VARIANT STREQUAL libfuzzer OR NOT SHAKEDOWN_FUZZ_VARIANT)
  add_executable(fault_subject EXCLUDE_FROM_ALL faults/measurement.c faults/points.c faults/calls.c)
  target_link_libraries(fault_subject PRIVATE mrt_defects sd_fuzz_replay sd_fuzz_support)
endif()
if(SHAKEDOWN_FUZZ_VARIANT STREQUAL libfuzzer)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faults/calls.c)
  file(STRINGS faults/calls.c wrapped REGEX "^(WRAP|FAILS)\\(")
  list(TRANSFORM wrapped REPLACE "^[A-Z]+\\([^,]+, ([a-z_0-9]+),.*" "LINKER:--wrap=\\1")
  list(FILTER wrapped INCLUDE REGEX "^LINKER:")
  target_link_options(fault_subject PRIVATE ${wrapped})
  set_target_properties(fault_subject PROPERTIES OUTPUT_NAME measurement
                        RUNTIME_OUTPUT_DIRECTORY ${SHAKEDOWN_FUZZ_OUTPUT}/faults)
  add_dependencies(fuzz_targets fault_subject)
endif()

file(GLOB target_sources CONFIGURE_DEPENDS targets/*.c)
foreach(source ${target_sources})
  sd_fuzz_target(${source})
endforeach()
