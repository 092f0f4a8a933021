find_path(CRITERION_INCLUDE_DIR criterion/criterion.h)
find_library(CRITERION_LIBRARY criterion)
if(NOT CRITERION_INCLUDE_DIR OR NOT CRITERION_LIBRARY)
    message(FATAL_ERROR "The tests need Criterion (libcriterion-dev); ./test.sh installs it")
endif()

add_library(memstrat_test_options INTERFACE)
target_include_directories(memstrat_test_options INTERFACE .)
target_include_directories(memstrat_test_options SYSTEM INTERFACE ${CRITERION_INCLUDE_DIR})
target_compile_definitions(memstrat_test_options INTERFACE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
                           BUILD_FOLDER="${PROJECT_BINARY_DIR}")
target_link_libraries(memstrat_test_options INTERFACE ${CRITERION_LIBRARY})
# A conda toolchain does not see the system libraries that Criterion itself needs.
target_link_options(memstrat_test_options INTERFACE LINKER:--allow-shlib-undefined)

# Sources that several suites use are compiled once.
function(memstrat_test_objects name)
    cmake_parse_arguments(PARSE_ARGV 1 objects "" "" "FILES;USES")
    file(GLOB sources CONFIGURE_DEPENDS ${objects_FILES})
    add_library(${name} OBJECT ${sources})
    target_link_libraries(${name} PUBLIC memstrat_test_options ${objects_USES})
endfunction()

memstrat_test_objects(test_skips FILES support/skips.c USES memstrat_options)
memstrat_test_objects(test_records FILES support/made_up.c support/shell.c USES memstrat_report)
memstrat_test_objects(test_running FILES support/measuring.c support/guarded.c USES memstrat_cli)
memstrat_test_objects(test_strategies FILES strategies/*.c USES memstrat_cli)
memstrat_test_objects(test_kernels_gpu FILES support/odd_pipelines.cu USES memstrat_options)
add_library(test_kernels_sim OBJECT)
target_link_libraries(test_kernels_sim PUBLIC memstrat_test_options memstrat_platform)
memstrat_simulate(test_kernels_sim ${CMAKE_CURRENT_SOURCE_DIR}/support/odd_pipelines.cu)

# Each suite is one Criterion program.
function(memstrat_suite name)
    cmake_parse_arguments(PARSE_ARGV 1 suite "" "" "FILES;USES")
    set(sources "")
    if(suite_FILES)
        file(GLOB sources CONFIGURE_DEPENDS ${suite_FILES})
    endif()
    add_executable(test-${name} ${sources})
    target_link_libraries(test-${name} PRIVATE ${suite_USES})
    if(NOT name STREQUAL strategies-gpu) # MEMSTRAT_REQUIRE_GPU decides whether that one may skip.
        target_link_libraries(test-${name} PRIVATE test_skips)
    endif()
    # A suite's tests take turns, as one reads free GPU memory. ctest runs the suites side by side.
    add_test(NAME ${name} COMMAND test-${name} --jobs 1)
    # Criterion prints an assertion that fails in a suite's .fini, but counts the test as passed.
    set_tests_properties(${name} PROPERTIES TIMEOUT 1500 FAIL_REGULAR_EXPRESSION "Assertion Failed")
endfunction()

memstrat_suite(unit FILES unit/*.c USES test_records memstrat_cli memstrat_real memstrat_kernels)
memstrat_suite(strategies-sim USES test_strategies test_running test_kernels_sim memstrat_sim)
memstrat_suite(strategies-gpu
               USES test_strategies test_running test_kernels_gpu memstrat_real memstrat_kernels)
set_tests_properties(strategies-gpu PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED, no GPU" RUN_SERIAL ON)

memstrat_suite(runtime FILES runtime/*.c USES test_running test_kernels_sim memstrat_api memstrat_sim)
target_link_options(test-runtime PRIVATE LINKER:--wrap=system_available_memory
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free)

memstrat_suite(threads FILES threads/*.c USES test_running test_kernels_sim memstrat_api memstrat_sim)
if(MEMSTRAT_THREAD_SANITIZE)
    target_sources(test-threads PRIVATE support/arena_address.c)
    # Any report fails the suite, whichever process makes it. Forked children may start threads.
    set_property(TEST threads APPEND PROPERTY FAIL_REGULAR_EXPRESSION ThreadSanitizer)
    set_tests_properties(threads PROPERTIES ENVIRONMENT TSAN_OPTIONS=halt_on_error=1:die_after_fork=0)
endif()

# The client includes the headers beside it, and not today's.
add_executable(test-release-1.2 release_1_2/client.c release_1_2/simulator.c)
target_link_libraries(test-release-1.2 PRIVATE memstrat_api memstrat_sim)
add_test(NAME release-1.2 COMMAND test-release-1.2)

memstrat_suite(cli FILES cli/*.c USES test_records)
# The simulator heeds this variable, but has other GPUs than the machine.
set_tests_properties(strategies-sim runtime threads release-1.2 cli PROPERTIES
                     ENVIRONMENT_MODIFICATION CUDA_VISIBLE_DEVICES=unset:)
# Roughly in seconds. ctest starts the longest first, so that no core is idle at the end.
set_tests_properties(cli PROPERTIES COST 90)
set_tests_properties(unit strategies-sim runtime PROPERTIES COST 30)
add_dependencies(test-cli memstrat memstrat-sim memstrat_library memstrat_runtime
                 memstrat_runtime_static manuals)

# A program to profile, and the driver and CUPTI that it runs on.
add_library(cupti-simulator SHARED cli/watched/driver.c)
target_link_libraries(cupti-simulator PUBLIC memstrat_options memstrat_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
add_executable(watched cli/watched/program.c)
target_compile_options(watched PRIVATE -g)
target_link_libraries(watched PRIVATE cupti-simulator)
add_dependencies(test-cli watched memstrat_watch)
add_executable(watched-ends cli/watched/ends.c)
target_link_libraries(watched-ends PRIVATE cupti-simulator)
add_dependencies(test-cli watched-ends)
add_dependencies(test-unit cupti-simulator)
add_library(copier-driver SHARED boost/driver/entry.c boost/driver/memory.c boost/driver/queue.c)
target_compile_definitions(copier-driver PRIVATE DRIVER_VERSION=12000)
target_include_directories(copier-driver PRIVATE .)
target_link_libraries(copier-driver PUBLIC cupti-simulator)
add_library(copier-libcuda SHARED cli/watched/libcuda.c)
target_link_libraries(copier-libcuda PUBLIC copier-driver)
set_target_properties(copier-driver PROPERTIES C_VISIBILITY_PRESET hidden)
set_target_properties(copier-libcuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/copier)
add_executable(copier cli/watched/copier.c)
target_link_libraries(copier PRIVATE copier-libcuda)
add_executable(drop-in-copier cli/watched/drop_in.c)
target_link_libraries(drop-in-copier PRIVATE cupti-simulator memstrat_staging memstrat_sim)
target_link_options(drop-in-copier PRIVATE LINKER:--wrap=cudaMemcpyAsync)
set_property(TARGET copier drop-in-copier APPEND PROPERTY COMPILE_OPTIONS -g)
add_dependencies(test-cli copier drop-in-copier)

# The standalone programs, with their host side on the simulator.
file(GLOB programs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/standalone/*.cu)
foreach(program ${programs})
    cmake_path(GET program STEM name)
    if(MEMSTRAT_MANAGED OR NOT name MATCHES "managed|system")
        add_executable(standalone-${name})
        memstrat_simulate(standalone-${name} ${program})
        target_link_libraries(standalone-${name} PRIVATE memstrat_sim)
        add_dependencies(test-cli standalone-${name})
    endif()
endforeach()

# Links all of a layer against only the layers that it declares.
if(NOT MEMSTRAT_SANITIZE AND NOT MEMSTRAT_THREAD_SANITIZE)
    foreach(layer base results report platform staging engine verify strategies plans measure)
        add_library(layer-${layer} MODULE $<TARGET_OBJECTS:memstrat_${layer}>)
        target_link_libraries(layer-${layer} PRIVATE memstrat_${layer})
        if(NOT layer MATCHES "base|results|report")
            target_link_libraries(layer-${layer} PRIVATE memstrat_real)
        endif()
        target_link_options(layer-${layer} PRIVATE LINKER:--no-undefined)
        set_target_properties(layer-${layer} PROPERTIES LIBRARY_OUTPUT_DIRECTORY layers)
    endforeach()
endif()

# The preloaded library is never sanitized, so those builds would only repeat its tests.
if(NOT MEMSTRAT_SANITIZE AND NOT MEMSTRAT_THREAD_SANITIZE)
    add_subdirectory(boost)
endif()
