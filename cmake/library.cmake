# libeinkern, shared and static, from one set of objects.

# Compiles some of the library's sources, and adds them to `library_objects`.
function(add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE include src)
  # A multiply-add is fused where the source says so and nowhere else.
  target_compile_options(${name} PRIVATE -ffp-contract=off -fno-math-errno -fno-semantic-interposition)
  # A whole call must fit in a stack of 64 KiB.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-Wframe-larger-than=20480>)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  set(library_objects ${library_objects} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
endfunction()

# For src/backend/parts.h.
list(TRANSFORM omitted_parts PREPEND EK_PART_ OUTPUT_VARIABLE omissions)
list(JOIN omissions + omissions)
set(omissions $<$<BOOL:${omissions}>:EK_OMITTED=${omissions}>)

# Compiles the CPU's kernels for one instruction set, if it is chosen, with the flags that follow its
# name. DOTS is the name and any flag of its extension for dot products of bytes.
function(add_instruction_set isa)
  if(NOT isa IN_LIST built_isas)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" DOTS)
  set(kernels src/backend/cpu/kernels)
  set(parts table ${built_types})
  add_objects(einkern_${isa}_table ${kernels}/table.c)
  target_compile_definitions(einkern_${isa}_table PRIVATE ${omissions})
  foreach(dtype IN LISTS built_types)
    add_objects(einkern_${isa}_${dtype} ${kernels}/gemm/gemm_table.c ${kernels}/map/elementwise.c)
    if(NOT dtype MATCHES ^i)
      target_sources(einkern_${isa}_${dtype} PRIVATE ${kernels}/level12/blas_table.c
                                                     ${kernels}/move/mix.c)
    endif()
    target_compile_definitions(einkern_${isa}_${dtype} PRIVATE COMPUTE_${dtype}
                                                               COMPUTE_SUFFIX=_${dtype})
  endforeach()
  # Maps also compute in booleans and in narrow integers.
  set(narrow_types truth)
  if(i32 IN_LIST built_types)
    list(APPEND narrow_types i8 i16)
  endif()
  foreach(dtype IN LISTS narrow_types)
    list(APPEND parts ${dtype})
    add_objects(einkern_${isa}_${dtype} ${kernels}/map/elementwise.c)
    target_compile_definitions(einkern_${isa}_${dtype} PRIVATE COMPUTE_${dtype}
                                                               COMPUTE_SUFFIX=_${dtype})
  endforeach()
  if(f32 IN_LIST built_types)
    target_sources(einkern_${isa}_f32 PRIVATE ${kernels}/gemm/widening.c ${kernels}/gemm/decoding.c)
  endif()
  # The kernels that multiply bytes are compiled without the extension, and again with it.
  set(dots_of_i32 ${kernels}/gemm/int8_dot.c)
  set(dots_of_f32 ${kernels}/gemm/code_dots.c)
  list(POP_FRONT _DOTS extension)
  foreach(dtype i32 f32)
    if(dtype IN_LIST built_types)
      target_sources(einkern_${isa}_${dtype} PRIVATE ${dots_of_${dtype}})
      target_compile_definitions(einkern_${isa}_${dtype} PRIVATE DOTS_SUFFIX= DOTS_NAME="pairs")
    endif()
    if(dtype IN_LIST built_types AND extension)
      list(APPEND parts ${dtype}_dots)
      add_objects(einkern_${isa}_${dtype}_dots ${dots_of_${dtype}})
      target_compile_options(einkern_${isa}_${dtype}_dots PRIVATE ${_DOTS})
      target_compile_definitions(einkern_${isa}_${dtype}_dots PRIVATE COMPUTE_${dtype} DOTS DOTS_SUFFIX=_dots
                                                                      DOTS_NAME="${extension}")
      target_compile_definitions(einkern_${isa}_table PRIVATE HAS_DOTS)
    endif()
  endforeach()
  foreach(part IN LISTS parts)
    # The loops' indices are as few as they can be, and the cases that matter are written out: GCC's
    # rewriting and copying of loops only adds instructions, and minutes to the build.
    target_compile_options(einkern_${isa}_${part} PRIVATE ${_UNPARSED_ARGUMENTS}
                           "$<$<C_COMPILER_ID:GNU>:-fno-ivopts;-fno-version-loops-for-strides;-fno-split-loops>")
    target_compile_definitions(einkern_${isa}_${part} PRIVATE ISA=${isa} ISA_NAME="${isa}"
                                                      ISA_HEADER="backend/cpu/kernels/simd/${isa}.h")
  endforeach()
  set(library_objects ${library_objects} PARENT_SCOPE)
  set(instruction_sets ${instruction_sets} ${isa} PARENT_SCOPE)
endfunction()

# A conversion to an integer that might raise a flag would not be vectorised.
set_source_files_properties(src/backend/cpu/kernels/table.c PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
# Its vectors are explicit.
set_source_files_properties(src/backend/cpu/kernels/gemm/gemm_table.c PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
# These have no long loops for -O3 to unroll, which would only make them larger.
file(GLOB_RECURSE planners CONFIGURE_DEPENDS src/compile/lower/*.c src/compile/tree/*.c
     src/compile/gradients/*.c src/ops/expr/*.c src/ops/network/*.c src/ops/blocks/*.c src/tuning/*.c)
set_source_files_properties(${planners} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
file(GLOB_RECURSE tools CONFIGURE_DEPENDS src/tools/*.c)
set_source_files_properties(${tools} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/backend/cpu/kernels/")
# The GPU's kernels are compiled at run time, so the library carries their text.
file(GLOB kernel_texts CONFIGURE_DEPENDS src/backend/gpu/kernels/* src/backend/gpu/*/*.c[lu])
list(REMOVE_DUPLICATES kernel_texts)
add_custom_command(OUTPUT kernel_texts.c DEPENDS cmake/embed.cmake ${kernel_texts} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=kernel_texts.c
                           -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake ${kernel_texts})

foreach(part IN LISTS omitted_parts)
  list(FILTER library_sources EXCLUDE REGEX "/src/backend/gpu/${part}/")
endforeach()
if(built_backends STREQUAL cpu)
  list(FILTER library_sources EXCLUDE REGEX "/src/backend/gpu/")
else()
  list(APPEND library_sources kernel_texts.c)
endif()

add_objects(einkern_objects ${library_sources})
target_compile_definitions(einkern_objects PRIVATE ${omissions})
add_instruction_set(portable)
add_instruction_set(avx2 -mavx2 -mfma -mf16c -mtune=skylake DOTS avx-vnni)
add_instruction_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mtune=skylake
                    DOTS vnni -mavx512vnni)
add_instruction_set(neon DOTS dotprod -march=armv8.2-a+dotprod)

add_library(einkern SHARED ${library_objects})
add_library(einkern_static STATIC ${library_objects})
set_target_properties(einkern PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(einkern_static PROPERTIES OUTPUT_NAME einkern)
foreach(library einkern einkern_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
endforeach()
