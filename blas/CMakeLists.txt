# The drop-in libraries, libblas.so.3 and libblas64.so.3. Each has its own copy of the engine.

function(add_blas_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE .. ../include ../src)
  target_compile_options(${name} PRIVATE -ffp-contract=off -fno-math-errno)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  set(objects ${objects} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
endfunction()

add_blas_objects(blas_routines batch.c host.c level2.c level3.c rank2k.c threads.c neighbours/objects.c
                               neighbours/thunks.c)
target_compile_options(blas_routines PRIVATE -fno-semantic-interposition)

function(add_blas name)
  # Fortran's names have no header. Only the handlers of errors may be replaced from outside.
  add_blas_objects(${name}_once entries/errors.c neighbours/rebind.c)
  target_compile_options(${name}_once PRIVATE -Wno-missing-prototypes ${ARGN})
  add_blas_objects(${name}_mixed entries/mixed.c)
  target_compile_options(${name}_mixed PRIVATE -Wno-missing-prototypes -fno-semantic-interposition
                                               ${ARGN})
  foreach(type s d c z)
    add_blas_objects(${name}_${type} entries/groups.c entries/level1.c entries/level2.c
                                     entries/level3.c entries/rotations.c)
    target_compile_options(${name}_${type} PRIVATE -Wno-missing-prototypes -DTYPE_${type}
                                                   -fno-semantic-interposition ${ARGN})
  endforeach()
  add_library(${name} SHARED ${objects})
  target_link_libraries(${name} PRIVATE einkern_static Threads::Threads m ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${name} PROPERTIES SOVERSION 3
                                           LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
  target_compile_options(${name} INTERFACE ${ARGN})
endfunction()

add_blas(blas)
add_blas(blas64 -DEINKERN_BLAS_ILP64)
configure_file(cblas.h cblas.h COPYONLY)
