# The README's C example, built against an installed copy in each way that a user might.

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install-and-move ${PROJECT_BINARY_DIR}
                              ${prefix} ${PROJECT_VERSION})
set_tests_properties(install PROPERTIES LABELS install FIXTURES_SETUP installed)

foreach(language c cpp)
  foreach(way pkg-config pkg-config-static cmake)
    set(name readme_${language}_${way})
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-example ${prefix} ${language}
                                  ${way})
    set_tests_properties(${name} PROPERTIES LABELS install FIXTURES_REQUIRED installed
                                            ENVIRONMENT CC=${CMAKE_C_COMPILER})
  endforeach()
endforeach()
