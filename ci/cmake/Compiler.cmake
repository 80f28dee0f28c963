option(SHAKEDOWN_WERROR "Treat warnings as errors" OFF)
set(SHAKEDOWN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
# Assertions stay on: they catch our own mistakes, and cost nothing measurable.
string(REPLACE "-DNDEBUG" "" CMAKE_C_FLAGS_RELWITHDEBINFO "${CMAKE_C_FLAGS_RELWITHDEBINFO}")

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(${PROJECT_SOURCE_DIR}/harness ${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE)
add_compile_options(
  -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wundef -Wwrite-strings -Wimplicit-fallthrough
  # Function tables fix the parameters, and option tables leave most fields zero.
  -Wno-unused-parameter -Wno-missing-field-initializers
  # Valgrind 3.19 cannot read clang's DWARF 5.
  -gdwarf-4
  # Nothing installed refers to the checkout.
  -ffile-prefix-map=${PROJECT_BINARY_DIR}=. -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # Cutting a text to fit a fixed buffer is intended wherever snprintf does it.
  add_compile_options(-Wno-format-truncation -fno-semantic-interposition)
endif()
if(SHAKEDOWN_WERROR)
  add_compile_options(-Werror)
endif()
if(SHAKEDOWN_SANITIZE)
  add_compile_options(-fsanitize=${SHAKEDOWN_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SHAKEDOWN_SANITIZE})
endif()
