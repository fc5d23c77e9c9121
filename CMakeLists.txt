cmake_minimum_required(VERSION 3.20)

file(STRINGS include/einkern/version.h version_lines REGEX "^#define EK_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version_lines}")
string(JOIN "." version ${version})
project(einkern VERSION ${version} LANGUAGES C)

option(EINKERN_WERROR "Treat warnings as errors" OFF)
option(EINKERN_TESTS "Build the tests, which need cmocka" OFF)
option(EINKERN_FUZZ "Build the fuzzers, which need clang" OFF)
option(EINKERN_PYTHON "Build the Python extension, which needs Python's and NumPy's headers" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    $<$<BOOL:${EINKERN_WERROR}>:-Werror>)
# GCC would clear and copy a descriptor with `rep stos` or `rep movs`, which take 10 ns to start on
# Zen 3. The C library is done in a third of that.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_compile_options(-mstringop-strategy=libcall)
endif()
find_package(Threads REQUIRED)

include(cmake/parts.cmake)
include(cmake/library.cmake)
if(builds_blas)
  add_subdirectory(blas)
endif()
add_subdirectory(cli)
add_subdirectory(examples)
include(cmake/install.cmake)

# For `make bench-scaling`. The tests build it too, so that it keeps up with the private headers.
add_executable(simulator bench/scaling/simulator.c)
set_target_properties(simulator PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${EINKERN_TESTS}>>)
target_include_directories(simulator PRIVATE src)
target_link_libraries(simulator PRIVATE einkern_static m)
target_link_options(simulator PRIVATE LINKER:--wrap=ek_run_schedule,--wrap=ek_take_task)

if(EINKERN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(EINKERN_TESTS OR EINKERN_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

if(EINKERN_PYTHON)
  add_subdirectory(python)
endif()
