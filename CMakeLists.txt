cmake_minimum_required(VERSION 3.25)
project(shakedown VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Finds the hangs, leaks and lifetime bugs of measurement runtimes")

include(ci/cmake/Compiler.cmake)
include(ci/cmake/Dependencies.cmake)
include(ci/cmake/Targets.cmake)

foreach(folder harness/base harness/testing harness/runtime harness/process harness/report
               harness/watch harness/devices harness/disturb hang leak harness/probe fuzz
               harness/replay ci/gate harness/suite harness/cli harness/python ci/package ci/tests)
  add_subdirectory(${folder})
endforeach()
