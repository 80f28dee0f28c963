sd_sources(sources)
set(program_sources ${sources})
list(FILTER program_sources INCLUDE REGEX "/runtime/program/[^/]*$")
list(REMOVE_ITEM sources ${program_sources})

# The library is built twice: as users get it, and with the defect switches.
foreach(library mrt mrt_defects)
  add_library(${library} STATIC ${sources})
  target_link_libraries(${library} PUBLIC sd_base PkgConfig::JANSSON ${CMAKE_DL_LIBS})
  # Kernels call some of the host's functions as undefined symbols.
  target_link_options(${library} INTERFACE -rdynamic)
endforeach()
target_compile_definitions(mrt_defects PUBLIC MRT_WITH_DEFECTS)
set_target_properties(mrt_defects PROPERTIES EXCLUDE_FROM_ALL ON)

sd_program(mrt_program bin NAME mrt SOURCES ${program_sources} LINKS mrt)
if(BUILD_TESTING)
  add_executable(mrt-defects ${program_sources})
  target_link_libraries(mrt-defects PRIVATE mrt_defects)
  set_target_properties(mrt-defects PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
sd_tests(LINKS mrt LABELS runtime)
