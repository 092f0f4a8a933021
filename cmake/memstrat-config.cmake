# Gives memstrat::memstrat, memstrat::runtime and memstrat::runtime_static. Only the last needs the
# CUDA toolkit.
find_package(CUDAToolkit QUIET)
include(${CMAKE_CURRENT_LIST_DIR}/memstrat-targets.cmake)
