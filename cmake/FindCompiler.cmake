# Finds nvcc and tries it, so that a failure names its fix in place of CMake's raw output.
if(CMAKE_CUDA_COMPILER_LOADED OR EXISTS ${CMAKE_BINARY_DIR}/CMakeFiles/${CMAKE_VERSION}/CMakeCUDACompiler.cmake)
    return()
endif()

if(CMAKE_CUDA_COMPILER)
    set(nvcc ${CMAKE_CUDA_COMPILER})
elseif(DEFINED ENV{CUDACXX})
    separate_arguments(nvcc UNIX_COMMAND $ENV{CUDACXX})
else()
    find_program(nvcc nvcc NO_CACHE PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
    if(nvcc)
        set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "")
    endif()
endif()

set(host_compiler ${CMAKE_CUDA_HOST_COMPILER} $ENV{CUDAHOSTCXX})
list(SUBLIST host_compiler 0 1 host_compiler)
list(TRANSFORM host_compiler PREPEND -ccbin=)
separate_arguments(flags UNIX_COMMAND "${CMAKE_CUDA_FLAGS} $ENV{CUDAFLAGS}")
execute_process(COMMAND ${nvcc} ${host_compiler} ${flags} -E -x cu /dev/null
                RESULT_VARIABLE refused ERROR_VARIABLE refusal OUTPUT_QUIET)
if(refusal MATCHES "unsupported (GNU|clang) version[^\n]*")
    message(FATAL_ERROR "nvcc refuses this system's compiler: ${CMAKE_MATCH_0}\n"
            "Install an older one and pass -DCMAKE_CUDA_HOST_COMPILER=g++-12, or run ./run.sh, which looks for one.")
elseif(refused MATCHES "[A-Za-z]")
    message(FATAL_ERROR "memstrat needs nvcc 12 or 13, and none was found. Put it on the PATH, "
            "pass -DCMAKE_CUDA_COMPILER=/path/to/nvcc, or run ./run.sh, which can install it.")
endif()
