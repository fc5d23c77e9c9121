# Programs that use the library as its users would, and check their own results.

add_executable(einkern_demo demo.c)
target_link_libraries(einkern_demo PRIVATE einkern_static m)
set_target_properties(einkern_demo PROPERTIES OUTPUT_NAME demo)
