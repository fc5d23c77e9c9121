# A libFuzzer target for each parser, which tests/fuzz/run runs. Without EINKERN_FUZZ they are only
# compiled, for the compiler's and the linter's sake.

function(add_fuzzer name source)
  if(EINKERN_FUZZ)
    add_executable(fuzz_${name} ${source})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  else()
    add_library(fuzz_${name} OBJECT ${source})
  endif()
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(fuzz_${name} PRIVATE cli_common cli_formats)
endfunction()

add_custom_target(fuzzers DEPENDS einkern_cli)
foreach(name spec backend tuning table network)
  add_fuzzer(${name} ${name}.c)
endforeach()
foreach(name npy npz safetensors txt)
  add_fuzzer(${name} tensors.c)
  target_compile_definitions(fuzz_${name} PRIVATE FORMAT=${name}_format)
endforeach()

# The kernels parse nothing, and take the longest to instrument.
if(EINKERN_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  foreach(target einkern_objects cli_common cli_formats)
    target_compile_options(${target} PRIVATE -O1 -g1 -fsanitize=fuzzer-no-link ${sanitizers})
  endforeach()
  target_link_options(einkern_static INTERFACE -fsanitize=fuzzer-no-link ${sanitizers})
endif()
