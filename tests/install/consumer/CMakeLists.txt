# A user's project, in C alone or in C++ alone, that builds SOURCE with each of the two libraries.

cmake_minimum_required(VERSION 3.20)
if(SOURCE MATCHES "\\.cpp$")
  project(consumer CXX)
else()
  project(consumer C)
endif()

find_package(einkern 0.1 REQUIRED)
add_executable(shared ${SOURCE})
target_link_libraries(shared PRIVATE einkern::einkern)
add_executable(static ${SOURCE})
target_link_libraries(static PRIVATE einkern::einkern_static)
