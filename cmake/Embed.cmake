# Writes the programs in the folder FROM into the C file TO. See src/report/code.h.
file(GLOB programs ${FROM}/*.cu)
set(arrays "")
set(table "")
foreach(program ${programs})
    cmake_path(GET program STEM name)
    string(REPLACE "_" "-" strategy ${name})
    file(READ ${program} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
    string(APPEND arrays "static const char ${name}_text[] = {${bytes}0};\n")
    string(APPEND table "{\"${strategy}\", ${name}_text},")
endforeach()
file(WRITE ${TO} "#include \"report/code.h\"\n${arrays}"
                 "const StandaloneProgram standalone_programs[] = {${table}{0}};\n")
