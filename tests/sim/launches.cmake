# Rewrites the CUDA file FROM as the C++ file TO, for the simulator.
file(READ ${FROM} text)
string(REGEX REPLACE "([A-Za-z_0-9]+(<[a-z]+>)?)<<<" "sim_kernel(\"\\1\", \\1, " text "${text}")
string(REPLACE ">>>(" ")(" text "${text}")
file(WRITE ${TO} "#include \"sim/kernel_shim.h\"\n#line 1 \"${FROM}\"\n${text}")
