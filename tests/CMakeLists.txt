# Each test_NAME.c is one cmocka program, labelled `library`, or `slow` if NAME begins with slow_.
#
# EINKERN_TEST_SCALE multiplies the number of random cases (0.1 suits a sanitizer or an emulator).
# EINKERN_TEST_SEED runs only the random case whose failure printed that seed.

find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)
find_library(CMOCKA_LIBRARY cmocka REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC ${CMOCKA_LIBRARY} Threads::Threads m)

# Whatever the user has set for their own work must not change what is tested.
set(cleared_variables EINKERN_BACKEND EINKERN_ISA EINKERN_LOG EINKERN_NUM_THREADS EINKERN_PARAMS
                      EINKERN_RECORD OMP_NUM_THREADS)
list(TRANSFORM cleared_variables PREPEND --unset=)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS test_sources)
  get_filename_component(program ${source} NAME_WE)
  string(REGEX REPLACE "^test_" "" name ${program})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE test_support einkern)
  add_test(NAME ${name}
           COMMAND ${CMAKE_COMMAND} -E env ${cleared_variables} EINKERN_TUNING=none
                   ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${program}>)
  if(name MATCHES "^slow_")
    set_tests_properties(${name} PROPERTIES LABELS slow)
  else()
    set_tests_properties(${name} PROPERTIES LABELS library)
  endif()
endforeach()

foreach(directory cli install)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${directory}/CMakeLists.txt)
    add_subdirectory(${directory})
  endif()
endforeach()
