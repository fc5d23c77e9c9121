# For find_package(einkern): defines einkern::einkern and einkern::einkern_static.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/einkern-targets.cmake)
