# The `einkern` command: a client of the public API alone.

file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(einkern_cli ${cli_sources})
target_link_libraries(einkern_cli PRIVATE einkern_static m)
set_target_properties(einkern_cli PROPERTIES OUTPUT_NAME einkern
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
