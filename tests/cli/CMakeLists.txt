# Each test_NAME.c is a cmocka program that runs the `einkern` command as a user does. Where that
# takes an emulator, there are none.

if(CMAKE_CROSSCOMPILING)
  return()
endif()

add_library(cli_harness STATIC harness.c)
target_compile_definitions(cli_harness PRIVATE EINKERN_COMMAND="$<TARGET_FILE:einkern_cli>")
target_include_directories(cli_harness PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(cli_harness SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(cli_harness PUBLIC ${CMOCKA_LIBRARY} m)

# The command as it is built where libzip and cJSON are missing.
set(cli ${PROJECT_SOURCE_DIR}/cli)
add_executable(einkern_bare ${cli}/main.c ${cli}/files/network.c ${cli}/files/npz.c
                            ${cli}/files/safetensors.c)
target_link_libraries(einkern_bare PRIVATE cli_common)
set_target_properties(einkern_bare PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

file(GLOB cli_test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS cli_test_sources)
  get_filename_component(program ${source} NAME_WE)
  string(REGEX REPLACE "^test_" "cli_" name ${program})
  add_executable(test_${name} ${source})
  target_link_libraries(test_${name} PRIVATE cli_harness)
  add_dependencies(test_${name} einkern_cli einkern_bare)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E env ${test_environment}
                                $<TARGET_FILE:test_${name}>)
  set_tests_properties(${name} PROPERTIES LABELS cli TIMEOUT 120)
endforeach()

# This one calls the command's code instead.
target_link_libraries(test_cli_balance PRIVATE cli_common cli_formats)

# A sanitizer reserves far more memory than this test allows.
set_tests_properties(cli_limits PROPERTIES LABELS capped)
