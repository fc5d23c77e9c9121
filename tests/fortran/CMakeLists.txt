# The Fortran module, built from an installed copy in each way that a user might.

foreach(way command cmake)
  add_test(NAME fortran_${way}
           COMMAND ${CMAKE_COMMAND} -E env ${test_environment} CC=${CMAKE_C_COMPILER}
                   ${CMAKE_CURRENT_SOURCE_DIR}/build-and-run
                   ${PROJECT_BINARY_DIR}/tests/install/prefix ${way})
  set_tests_properties(fortran_${way} PROPERTIES LABELS "install;fortran" FIXTURES_REQUIRED installed
                       SKIP_RETURN_CODE 77)
endforeach()
