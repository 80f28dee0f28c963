find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(LIBXML2 REQUIRED IMPORTED_TARGET libxml-2.0)
pkg_check_modules(LIBYAML REQUIRED IMPORTED_TARGET yaml-0.1)
# The C++ library has the demangler, and is on every system that libdw's users are.
set(SD_DEMANGLER -l:libstdc++.so.6)

pkg_check_modules(CUNIT IMPORTED_TARGET cunit)
option(BUILD_TESTING "Build the tests" ${CUNIT_FOUND})
option(SHAKEDOWN_FUZZERS "Build the fuzz targets for the engines that are installed" ON)
set(SHAKEDOWN_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH
    "The Python of the whole-program tests; ci/setup makes it")
if(BUILD_TESTING)
  enable_testing()
  add_custom_target(unit_tests)
endif()
