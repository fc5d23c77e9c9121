# The drop-in library: our own tests, and the reference's testers from Debian's packages.

function(add_blas_test name label)
  add_test(NAME drop_in_${name} COMMAND ${CMAKE_COMMAND} -E env ${test_environment} ${ARGN})
  set_tests_properties(drop_in_${name} PROPERTIES LABELS ${label} SKIP_REGULAR_EXPRESSION "^skipped: ")
endfunction()

foreach(name bounds cases extensions groups level2 resources threads)
  add_executable(test_blas_${name} test_${name}.c)
  target_link_libraries(test_blas_${name} PRIVATE test_support ${CMAKE_DL_LIBS})
  add_blas_test(${name} library ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:test_blas_${name}>)
endforeach()
foreach(name bounds cases extensions groups level2 threads) # test_support needs libeinkern, too
  target_link_libraries(test_blas_${name} PRIVATE blas einkern)
endforeach()
target_compile_definitions(test_blas_threads PRIVATE EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING_EMULATOR}>)
get_target_property(blas_objects blas SOURCES)
target_sources(test_blas_resources PRIVATE ${blas_objects})
target_include_directories(test_blas_resources PRIVATE ${PROJECT_BINARY_DIR}/blas)
target_link_libraries(test_blas_resources PRIVATE einkern_static)
wrap_resources(test_blas_resources)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

# A program of a user's, which is bound to its cores before it starts.
find_package(OpenMP COMPONENTS C QUIET)
if(OpenMP_C_FOUND AND NOT CMAKE_C_FLAGS MATCHES "sanitize")
  add_executable(test_blas_openmp test_openmp.c)
  target_link_libraries(test_blas_openmp PRIVATE test_support blas einkern OpenMP::OpenMP_C)
  add_blas_test(openmp testers OMP_PROC_BIND=true $<TARGET_FILE:test_blas_openmp>)
else()
  add_blas_test(openmp testers echo "skipped: this build has no OpenMP")
endif()

set(folder $<TARGET_FILE_DIR:blas>)
set(testers ${CMAKE_CURRENT_SOURCE_DIR}/reference-testers ${folder} $<TARGET_FILE:einkern_cli>)
set(tiny_blocks cpu.planned.min_work=1 cpu.threads.min_work=200 cpu.block.depth_bytes=80
                cpu.block.max_rows=13 cpu.cache.l1_bytes=256 cpu.cache.l2_bytes=2048
                cpu.split.min_depth=24 cpu.triangle.rows=11 cpu.triangle.panel_bytes=1024
                cpu.loop.chunk_bytes=64)
string(JOIN , tiny_blocks ${tiny_blocks})

foreach(isa IN LISTS instruction_sets)
  add_blas_test(testers_${isa} testers EINKERN_ISA=${isa} ${testers} blas)
  add_blas_test(testers_${isa}_tiny_blocks testers EINKERN_ISA=${isa} EINKERN_NUM_THREADS=2
                EINKERN_PARAMS=${tiny_blocks} ${testers} blas large)
  add_blas_test(slow_testers_${isa}_large slow EINKERN_ISA=${isa} ${testers} blas large)
endforeach()
add_blas_test(testers_ilp64 testers ${testers} blas64)
add_blas_test(preload testers CC=${CMAKE_C_COMPILER} ${CMAKE_CURRENT_SOURCE_DIR}/preload/reference ${folder})
add_blas_test(symbols testers ${CMAKE_CURRENT_SOURCE_DIR}/symbols ${folder})
