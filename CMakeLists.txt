cmake_minimum_required(VERSION 3.25...4.1)

# Before project(), which would otherwise settle on the compiler's one default architecture.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(MEMSTRAT_EVERY_ARCHITECTURE ON CACHE INTERNAL "")
endif()

include(cmake/FindCompiler.cmake)

project(memstrat VERSION 1.3.0 LANGUAGES C CXX CUDA
        DESCRIPTION "Times and checks ways of moving data to a GPU and back")

option(MEMSTRAT_MANAGED "Build the strategies that use managed memory" ON)
option(MEMSTRAT_TESTS "Build the tests, which need Criterion" OFF)
option(MEMSTRAT_PYTHON "Build the Python package on the simulator, for its tests" OFF)
option(MEMSTRAT_WERROR "Treat warnings as errors" OFF)
option(MEMSTRAT_SANITIZE "Build host code with AddressSanitizer and UBSan" OFF)
option(MEMSTRAT_THREAD_SANITIZE "Build host code with ThreadSanitizer, for the threads suite" OFF)
option(MEMSTRAT_FUZZ "Build the libFuzzer targets, which need clang" OFF)

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)

find_package(CUDAToolkit 12 REQUIRED)
find_package(Threads REQUIRED)
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
if(NOT JANSSON_INCLUDE_DIR OR NOT JANSSON_LIBRARY)
    message(FATAL_ERROR "memstrat needs Jansson: libjansson-dev, or jansson from conda-forge")
endif()

add_subdirectory(src)

if(SKBUILD)
    add_subdirectory(python)
elseif(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(tests/sim)
    add_subdirectory(examples)
    add_subdirectory(bench)
    include(cmake/Install.cmake)
    if(MEMSTRAT_TESTS)
        enable_testing()
        add_subdirectory(tests)
    endif()
    if(MEMSTRAT_PYTHON)
        add_subdirectory(python)
    endif()
    if(MEMSTRAT_FUZZ)
        add_subdirectory(tests/fuzz)
    endif()
endif()
