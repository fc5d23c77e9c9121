# libeinkern, shared and static, from one set of objects.

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
add_library(einkern_objects OBJECT ${library_sources})
target_include_directories(einkern_objects PUBLIC include src)
set_target_properties(einkern_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                 C_VISIBILITY_PRESET hidden)

add_library(einkern SHARED $<TARGET_OBJECTS:einkern_objects>)
add_library(einkern_static STATIC $<TARGET_OBJECTS:einkern_objects>)
set_target_properties(einkern PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(einkern_static PROPERTIES OUTPUT_NAME einkern)
foreach(library einkern einkern_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads m)
endforeach()
