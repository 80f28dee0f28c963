# CMake has one C compiler for each tree, so each variant of the targets is a build of this same
# project, with SHAKEDOWN_FUZZ_VARIANT set. Only the libraries that the targets link are compiled.
include(ExternalProject)
include(ProcessorCount)

find_program(SHAKEDOWN_CLANG NAMES clang-14 clang)
find_program(SHAKEDOWN_AFL_CC NAMES afl-clang-fast)
find_program(SHAKEDOWN_LLD NAMES ld.lld)

# Debian packages a compiler apart from its sanitizer libraries, so only a link tells.
function(sd_can_link out compiler flag)
  set(probe ${CMAKE_CURRENT_BINARY_DIR}/can_link)
  file(WRITE ${probe}.c "int main(void) { return 0; }")
  execute_process(COMMAND ${compiler} ${flag} ${probe}.c -o ${probe}
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  string(COMPARE EQUAL "${failed}" 0 linked)
  set(${out} ${linked} PARENT_SCOPE)
endfunction()

# sd_fuzz_variant(NAME COMPILER path SANITIZE list FLAGS flag... [ENVIRONMENT NAME=value...])
function(sd_fuzz_variant name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "COMPILER;SANITIZE" "FLAGS;ENVIRONMENT")
  sd_can_link(usable ${arg_COMPILER} -fsanitize=address)
  if(NOT usable)
    message(STATUS "Leaving out the fuzz targets for ${name}: no compiler with ASan was found")
    return()
  endif()
  ProcessorCount(cores)
  list(APPEND arg_FLAGS -w) # the ordinary build has already shown any warning
  list(JOIN arg_FLAGS " " flags)
  set(output ${PROJECT_BINARY_DIR}/${SD_FUZZ_PROGRAMS}/${name})
  set(linker $<$<BOOL:${SHAKEDOWN_LLD}>:-fuse-ld=lld>)
  set(launcher ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/hide-checkout ${PROJECT_SOURCE_DIR})
  # A compiler cache does not see the variables that change what AFL++ compiles.
  if(NOT arg_ENVIRONMENT)
    list(APPEND launcher ${CMAKE_C_COMPILER_LAUNCHER})
  endif()
  list(JOIN launcher | launcher)
  ExternalProject_Add(fuzzers_${name}
    SOURCE_DIR ${PROJECT_SOURCE_DIR}
    BINARY_DIR ${CMAKE_CURRENT_BINARY_DIR}/${name}
    LIST_SEPARATOR |
    CMAKE_ARGS --log-level=WARNING -DCMAKE_BUILD_TYPE=None -DBUILD_TESTING=OFF
               -DCMAKE_C_COMPILER=${arg_COMPILER} -DCMAKE_C_COMPILER_LAUNCHER=${launcher}
               -DCMAKE_C_FLAGS=${flags} -DCMAKE_EXE_LINKER_FLAGS=${linker}
               -DSHAKEDOWN_SANITIZE=${arg_SANITIZE} -DSHAKEDOWN_FUZZ_VARIANT=${name}
               -DSHAKEDOWN_FUZZ_OUTPUT=${output} -DSHAKEDOWN_FUZZ_TOOLS=${SHAKEDOWN_FUZZ_TOOLS}
    BUILD_COMMAND ${CMAKE_COMMAND} -E env --unset=MAKEFLAGS ${arg_ENVIRONMENT}
                  ${CMAKE_COMMAND} --build . --parallel ${cores} --target fuzz_targets
    BUILD_ALWAYS ON
    LOG_CONFIGURE ON LOG_BUILD ON LOG_OUTPUT_ON_FAILURE ON
    INSTALL_COMMAND ""
    STEP_TARGETS configure)
  install(DIRECTORY ${output} DESTINATION ${SD_FUZZ_PROGRAMS} USE_SOURCE_PERMISSIONS)
endfunction()

sd_fuzz_variant(libfuzzer COMPILER ${SHAKEDOWN_CLANG} SANITIZE address,undefined
                FLAGS -O1 -fsanitize=fuzzer-no-link)
# One binary serves as its own CMPLOG twin (-c 0): AFL++ 4.04 ignores a separate one.
sd_fuzz_variant(afl COMPILER ${SHAKEDOWN_AFL_CC} SANITIZE address,undefined FLAGS -O1
                ENVIRONMENT AFL_LLVM_CMPLOG=1 AFL_DONT_OPTIMIZE=1 AFL_QUIET=1)
sd_fuzz_variant(coverage COMPILER ${SHAKEDOWN_CLANG}
                FLAGS -O0 -fprofile-instr-generate -fcoverage-mapping -fcoverage-compilation-dir=.)
