# cmake -DOUTPUT=FILE.c -P embed.cmake FILE...
# Writes each file as a C string: ek_text_NAME, or if it is a driver's own, ek_text_DRIVER_NAME.

set(code "/* Made by embed.cmake. */\n")
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(i RANGE 4 ${last})
  string(REGEX REPLACE "^.*/gpu/(kernels/)?(.*)\\..*$" "\\2" name ${CMAKE_ARGV${i}})
  string(MAKE_C_IDENTIFIER ${name} name)
  file(READ ${CMAKE_ARGV${i}} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  string(REPLACE "0x0a," "0x0a,\n" bytes ${bytes})
  string(APPEND code "const char ek_text_${name}[] = {\n${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
