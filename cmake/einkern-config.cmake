# For find_package(einkern): defines einkern::einkern and einkern::einkern_static, and with
# COMPONENTS Fortran also einkern::fortran.

if("Fortran" IN_LIST einkern_FIND_COMPONENTS)
  enable_language(C Fortran)
endif()

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/einkern-targets.cmake)

if("Fortran" IN_LIST einkern_FIND_COMPONENTS)
  include(${CMAKE_CURRENT_LIST_DIR}/../../einkern/fortran/einkern-fortran.cmake)
  set(einkern_Fortran_FOUND TRUE)
endif()
