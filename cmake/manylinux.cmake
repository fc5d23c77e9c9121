# A toolchain for the wheels: conda-forge's GCC, whose sysroot has glibc 2.28. scripts/build-wheels
# sets the two variables of the environment, and lays out the folder of tools. Libraries are looked
# for only there, since the host's need a later glibc.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{EINKERN_WHEEL_PROCESSOR})
set(CMAKE_C_COMPILER $ENV{EINKERN_WHEEL_TOOLS}/gcc/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc)
set(CMAKE_FIND_ROOT_PATH $ENV{EINKERN_WHEEL_TOOLS}/libraries)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
