# The programs that check.sh runs with and without the preloaded library. They have no run path, so
# they use the machine's driver unless the script chooses the simulated one.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/boost-tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/boost-tests)
add_library(boost_test_options INTERFACE)
target_include_directories(boost_test_options INTERFACE ..)
target_link_libraries(boost_test_options INTERFACE memstrat_options memstrat_cuda_headers
                      Threads::Threads ${CMAKE_DL_LIBS})
link_libraries(boost_test_options)

foreach(version 12000 13990)
    add_library(boost-driver-${version} SHARED driver/entry.c driver/memory.c driver/queue.c)
    target_compile_definitions(boost-driver-${version} PRIVATE DRIVER_VERSION=${version})
    target_link_options(boost-driver-${version} PRIVATE LINKER:-Bsymbolic,-z,nodelete)
    set_target_properties(boost-driver-${version} PROPERTIES OUTPUT_NAME cuda SOVERSION 1
        C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${version})
endforeach()

add_library(boost_differential OBJECT differential.c)
add_executable(differential-driver by_driver.c)
target_link_libraries(differential-driver PRIVATE boost_differential)
foreach(runtime static shared per-thread)
    add_executable(differential-${runtime} by_runtime.cu)
    target_link_libraries(differential-${runtime} PRIVATE boost_differential)
    set_target_properties(differential-${runtime} PROPERTIES CUDA_RUNTIME_LIBRARY Static)
endforeach()
set_target_properties(differential-shared PROPERTIES CUDA_RUNTIME_LIBRARY Shared
                      LINK_OPTIONS LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR})
target_compile_options(differential-per-thread PRIVATE --default-stream=per-thread)

add_executable(tally tally.c)
add_executable(no-cuda no_cuda.c)
add_library(other-preload MODULE other_preload.c)

function(add_scenarios name)
    add_executable(${name} scenarios.c)
    target_link_libraries(${name} PRIVATE boost-driver-12000)
    target_compile_options(${name} PRIVATE ${ARGN})
    target_link_options(${name} PRIVATE ${ARGN})
    set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()
add_scenarios(scenarios)
include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=address MEMSTRAT_HAS_ASAN)
if(MEMSTRAT_HAS_ASAN)
    add_scenarios(scenarios-asan -fsanitize=address)
endif()

foreach(driver sim gpu)
    add_test(NAME boost-${driver}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${PROJECT_BINARY_DIR} ${driver})
endforeach()
set_tests_properties(boost-gpu PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)

get_directory_property(targets BUILDSYSTEM_TARGETS)
add_custom_target(boost-tests)
add_dependencies(boost-tests memstrat_boost ${targets})
