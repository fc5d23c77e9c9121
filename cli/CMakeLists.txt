# The `einkern` command: a client of the public API alone. libzip and cJSON are optional, and its own.

option(EINKERN_FILE_LIBRARIES "Use libzip for .npz and cJSON for safetensors and networks, if they are there"
       ON)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(main|network|npz|safetensors)\\.c$")
add_library(cli_common OBJECT ${sources})
target_include_directories(cli_common PUBLIC .)
target_link_libraries(cli_common PUBLIC einkern_static m)

# The formats that depend on what is installed.
add_library(cli_formats OBJECT files/network.c files/npz.c files/safetensors.c)
target_include_directories(cli_formats PUBLIC .)
target_link_libraries(cli_formats PUBLIC einkern_static)

function(use_if_found name header library)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${library})
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    target_compile_definitions(cli_formats PRIVATE HAS_${name})
    target_include_directories(cli_formats SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
    target_link_libraries(cli_formats PUBLIC ${${name}_LIBRARY})
  endif()
endfunction()

# A cross build looks for them only if it cannot find the host's by mistake.
if(EINKERN_FILE_LIBRARIES AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_FIND_ROOT_PATH_MODE_LIBRARY STREQUAL ONLY))
  use_if_found(LIBZIP zip.h zip)
  use_if_found(CJSON cjson/cJSON.h cjson)
endif()

add_executable(einkern_cli main.c)
target_link_libraries(einkern_cli PRIVATE cli_common cli_formats)
set_target_properties(einkern_cli PROPERTIES OUTPUT_NAME einkern
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
