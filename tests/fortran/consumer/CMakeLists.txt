# A user's project, in Fortran alone, with a program for each of SOURCES.

cmake_minimum_required(VERSION 3.20)
project(consumer Fortran)

find_package(einkern 0.1 REQUIRED COMPONENTS Fortran)
foreach(source IN LISTS SOURCES)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE einkern::fortran)
endforeach()
