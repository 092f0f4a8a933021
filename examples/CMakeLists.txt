# This folder also builds alone, as your own project would: against an installed memstrat, or with
# -DMEMSTRAT_GIT=URL against one that CMake fetches.
cmake_minimum_required(VERSION 3.25...4.1)
project(memstrat_examples LANGUAGES CXX CUDA)

if(MEMSTRAT_GIT)
    include(FetchContent)
    FetchContent_Declare(memstrat GIT_REPOSITORY ${MEMSTRAT_GIT} GIT_TAG main)
    FetchContent_MakeAvailable(memstrat)
elseif(NOT TARGET memstrat::memstrat)
    find_package(memstrat 1.0 REQUIRED)
endif()

foreach(example option_pricing rgba_to_grey)
    add_executable(${example} ${example}.cu)
    target_link_libraries(${example} PRIVATE memstrat::memstrat)
    target_compile_options(${example} PRIVATE --threads=0 -Wno-deprecated-gpu-targets)
endforeach()
