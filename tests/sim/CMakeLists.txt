# Without the instruction, each fmaf of a kernel is a call into libm, which is most of the tests' time.
include(CheckSourceRuns)
check_source_runs(C "int main(void) { return !__builtin_cpu_supports(\"fma\"); }" SIM_HOST_HAS_FMA)

# Adds CUDA files to a target, rewritten as C++ for the simulator.
function(memstrat_simulate target)
    foreach(source ${ARGN})
        cmake_path(GET source STEM name)
        set(rewritten ${CMAKE_CURRENT_BINARY_DIR}/${target}_${name}.cpp)
        set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/launches.cmake)
        add_custom_command(OUTPUT ${rewritten} DEPENDS ${source} ${script}
                           COMMAND ${CMAKE_COMMAND} -DFROM=${source} -DTO=${rewritten} -P ${script})
        target_sources(${target} PRIVATE ${rewritten})
    endforeach()
    target_compile_features(${target} PRIVATE cxx_std_17)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off -Wno-unknown-pragmas
                           $<$<BOOL:${SIM_HOST_HAS_FMA}>:-mfma>>)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM sources main.c)
add_library(memstrat_sim OBJECT ${sources})
set(src ${PROJECT_SOURCE_DIR}/src)
memstrat_simulate(memstrat_sim ${src}/platform/copy_kernel.cu ${src}/workloads/vector_add/kernel.cu
                  ${src}/workloads/shapes/kernels.cu)
target_include_directories(memstrat_sim PUBLIC ${PROJECT_SOURCE_DIR}/tests)
list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include)

# module.c builds kernel files with this command. Parsing the shim would be most of each build, so
# it is precompiled; the compiler looks for that in the first folder, and needs the same flags.
set(precompiled ${CMAKE_CURRENT_BINARY_DIR}/precompiled)
set(compiler ${CMAKE_CXX_COMPILER} -std=c++17 -O1 -w -fPIC -fvisibility=hidden -I${precompiled}
    -I${PROJECT_SOURCE_DIR}/tests -I${PROJECT_SOURCE_DIR}/include -I${cuda_include})
set(shim ${precompiled}/sim/kernel_file_shim.h.gch)
add_custom_command(OUTPUT ${shim} DEPENDS kernel_file_shim.h DEPFILE ${shim}.d
                   COMMAND ${CMAKE_COMMAND} -E make_directory ${precompiled}/sim
                   COMMAND ${compiler} -x c++-header ${CMAKE_CURRENT_SOURCE_DIR}/kernel_file_shim.h
                           -MD -MF ${shim}.d -MQ ${shim} -o ${shim} VERBATIM)
target_sources(memstrat_sim PRIVATE ${shim})
list(JOIN compiler "\",\"" words)
target_compile_definitions(memstrat_sim PRIVATE SIM_COMPILER="${words}")
target_link_libraries(memstrat_sim PUBLIC memstrat_platform memstrat_workloads Threads::Threads)

add_executable(memstrat-sim main.c)
target_link_libraries(memstrat-sim PRIVATE memstrat_cli memstrat_sim)
