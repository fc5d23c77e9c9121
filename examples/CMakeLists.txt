# Programs that use the library as its users would, and check their own results.

add_executable(einkern_demo demo.c)
target_link_libraries(einkern_demo PRIVATE einkern_static m)
set_target_properties(einkern_demo PROPERTIES OUTPUT_NAME demo)

add_executable(einkern_devices devices.c)
target_link_libraries(einkern_devices PRIVATE einkern m)
set_target_properties(einkern_devices PROPERTIES OUTPUT_NAME devices)

add_executable(conjugate_gradient conjugate_gradient.c)
target_link_libraries(conjugate_gradient PRIVATE einkern m)
