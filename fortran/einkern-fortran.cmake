# For find_package(einkern COMPONENTS Fortran): defines einkern::fortran, and builds it in the user's
# project, since a .mod file can be read only by the compiler that wrote it.

if(TARGET einkern::fortran)
  return()
endif()

# The bridge needs the Fortran compiler's own ISO_Fortran_binding.h. That may lie among headers which
# would confuse another C compiler, so it is copied out.
get_filename_component(einkern_compiler_bin ${CMAKE_Fortran_COMPILER} DIRECTORY)
find_file(EINKERN_FORTRAN_BINDING ISO_Fortran_binding.h
          HINTS ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES} ${CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES}
                ${einkern_compiler_bin}/..
          PATH_SUFFIXES include include/flang NO_DEFAULT_PATH REQUIRED
          DOC "The Fortran compiler's ISO_Fortran_binding.h")
set(einkern_fortran_build ${CMAKE_CURRENT_BINARY_DIR}/einkern_fortran)
configure_file(${EINKERN_FORTRAN_BINDING} ${einkern_fortran_build}/ISO_Fortran_binding.h COPYONLY)

add_library(einkern_fortran STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/einkern.f90
                                                    ${CMAKE_CURRENT_LIST_DIR}/einkern_bridge.c)
set_target_properties(einkern_fortran PROPERTIES Fortran_MODULE_DIRECTORY ${einkern_fortran_build}
                                                 POSITION_INDEPENDENT_CODE ON)
target_include_directories(einkern_fortran PUBLIC ${einkern_fortran_build})
target_compile_features(einkern_fortran PRIVATE c_std_11)
target_link_libraries(einkern_fortran PUBLIC einkern::einkern)
add_library(einkern::fortran ALIAS einkern_fortran)
