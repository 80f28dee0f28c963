# How a folder becomes targets. The build folder is laid out as an installation, so programs find
# their parts in the same way in both.

# Every C file below this folder, other than tests and the subfolders named after the variable.
function(sd_sources out)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
  foreach(folder tests ${ARGN})
    list(FILTER sources EXCLUDE REGEX "(^|/)${folder}/")
  endforeach()
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# sd_library(NAME LINKS target... [EXCEPT subfolder...])
function(sd_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINKS;EXCEPT")
  sd_sources(sources ${arg_EXCEPT})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
endfunction()

# sd_program(TARGET FOLDER [NAME file] SOURCES file... LINKS target...), installed in FOLDER.
function(sd_program target folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "NAME" "SOURCES;LINKS")
  add_executable(${target} ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LINKS})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  if(arg_NAME)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${arg_NAME})
  endif()
  install(TARGETS ${target} DESTINATION ${folder})
endfunction()

# sd_preloaded_library(TARGET [SOURCE...]), from this folder's files and those. It is loaded into
# other people's programs, so it is built in the same way in every configuration: optimised, without
# sanitizers or fuzzers' probes, and needing nothing but libc.
function(sd_preloaded_library target)
  foreach(property COMPILE_OPTIONS LINK_OPTIONS)
    get_directory_property(options ${property})
    list(FILTER options EXCLUDE REGEX "sanitize|profile|coverage")
    set_directory_properties(PROPERTIES ${property} "${options}")
  endforeach()
  sd_sources(sources)
  add_library(${target} MODULE ${sources} ${ARGN})
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/shakedown)
  target_compile_options(${target} PRIVATE -O2 -fno-plt -fno-lto)
  target_link_options(${target} PRIVATE LINKER:-z,now LINKER:-z,defs)
  install(TARGETS ${target} DESTINATION libexec/shakedown)
endfunction()

# A preloaded library that defines libc's functions, and reads its host's native and Python stacks.
function(sd_libc_interposer target)
  set(python ${PROJECT_SOURCE_DIR}/harness/process/python)
  sd_preloaded_library(${target} ${python}/layout.c ${python}/frames.c)
  # The headers may not inline those functions, nor the compiler trust what they promise.
  target_compile_options(${target} PRIVATE -U_FORTIFY_SOURCE -D__NO_INLINE__
                         -fno-delete-null-pointer-checks)
  target_link_options(${target} PRIVATE -static-libgcc LINKER:--exclude-libs,ALL)
  if(NOT SD_HAS_DL_FIND_OBJECT)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/ci/cmake/old_glibc/loader.c)
    target_compile_definitions(${target} PRIVATE SD_PRELOADED)
    target_link_options(${target} PRIVATE LINKER:--wrap=dl_iterate_phdr)
  endif()
endfunction()

# sd_tests([LINKS target...] [LABELS label...]) adds what is in the tests folders below this one:
# each NAME_test.c as the target and test NAME_test, and each test_NAME.py as a pytest run.
# Other C files in a tests folder are shared by its unit tests; its subfolders are left alone.
function(sd_tests)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "LINKS;LABELS")
  if(NOT BUILD_TESTING)
    return()
  endif()
  file(GLOB_RECURSE files CONFIGURE_DEPENDS *_test.c test_*.py)
  list(FILTER files INCLUDE REGEX "/tests/[^/]*$")
  foreach(file ${files})
    cmake_path(GET file STEM name)
    if(file MATCHES "\\.c$")
      sd_unit_test(${name} ${file} "${arg_LINKS}" "${arg_LABELS}")
    else()
      add_test(NAME ${name} COMMAND ${SHAKEDOWN_PYTHON} -m pytest -q ${file}
               WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
      # pytest exits with 5 when every test of the file is for the nightly run.
      set_tests_properties(${name} PROPERTIES LABELS program TIMEOUT 900 SKIP_RETURN_CODE 5
                           ENVIRONMENT SHAKEDOWN_PREFIX=${PROJECT_BINARY_DIR})
    endif()
  endforeach()
endfunction()

function(sd_unit_test name file links labels)
  cmake_path(GET file PARENT_PATH folder)
  file(GLOB shared CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER shared EXCLUDE REGEX "_test\\.c$")
  if(shared)
    file(RELATIVE_PATH support ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${support} support)
    if(NOT TARGET ${support})
      add_library(${support} STATIC ${shared})
      target_link_libraries(${support} PUBLIC sd_testing ${links})
    endif()
    list(PREPEND links ${support})
  endif()
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE sd_testing ${links})
  target_compile_definitions(${name} PRIVATE SD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS "unit;${labels}" TIMEOUT 120)
endfunction()
