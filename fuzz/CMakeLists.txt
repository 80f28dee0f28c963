sd_library(sd_fuzz LINKS sd_hang sd_leak EXCEPT support targets faults)
sd_tests(LINKS sd_fuzz)

set(SD_FUZZ_PROGRAMS libexec/shakedown/fuzz)

if(SHAKEDOWN_FUZZ_VARIANT OR BUILD_TESTING)
  include(cmake/FuzzTargets.cmake)
endif()
if(SHAKEDOWN_FUZZERS AND NOT SHAKEDOWN_FUZZ_VARIANT)
  include(cmake/Engines.cmake)
endif()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/shakedown)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/corpora/fuzz ${PROJECT_BINARY_DIR}/share/shakedown/fuzz
     SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/corpora/fuzz DESTINATION share/shakedown)
