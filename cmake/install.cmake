# What `make install` installs. Its files find each other by relative paths, so the tree can move.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(DIRECTORY include/einkern TYPE INCLUDE)
install(TARGETS einkern einkern_static EXPORT einkern
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS einkern_cli)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/einkern)
install(EXPORT einkern NAMESPACE einkern:: FILE einkern-targets.cmake
        DESTINATION ${package_directory})
write_basic_package_version_file(einkern-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/einkern-config.cmake ${PROJECT_BINARY_DIR}/einkern-config-version.cmake
        DESTINATION ${package_directory})

file(RELATIVE_PATH includedir_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/einkern.pc.in einkern.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/einkern.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The Fortran module is installed as source, which any compiler can use, so we need none.
install(DIRECTORY fortran DESTINATION ${CMAKE_INSTALL_LIBDIR}/einkern)

if(NOT builds_blas)
  return()
endif()

# The drop-in has folders of its own, where neither the loader nor a compiler looks unless it is told.
install(TARGETS blas blas64 DESTINATION ${CMAKE_INSTALL_LIBDIR}/einkern)
install(FILES blas/cblas.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/einkern/blas)
foreach(library blas blas64)
  get_property(library_flags TARGET ${library} PROPERTY INTERFACE_COMPILE_OPTIONS)
  configure_file(cmake/einkern-blas.pc.in einkern-${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/einkern-${library}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
