find_path(CRITERION_INCLUDE_DIR criterion/criterion.h)
find_library(CRITERION_LIBRARY criterion)
if(NOT CRITERION_INCLUDE_DIR OR NOT CRITERION_LIBRARY)
    message(FATAL_ERROR "The tests need Criterion (libcriterion-dev); ./test.sh installs it")
endif()

# Each folder is one Criterion program.
function(memstrat_suite name folder)
    cmake_parse_arguments(PARSE_ARGV 2 suite "" "" "SUPPORT;USES")
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
    list(TRANSFORM suite_SUPPORT PREPEND support/)
    add_executable(test-${name} ${sources} ${suite_SUPPORT})
    target_include_directories(test-${name} PRIVATE .)
    target_include_directories(test-${name} SYSTEM PRIVATE ${CRITERION_INCLUDE_DIR})
    target_compile_definitions(test-${name} PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
                               BUILD_FOLDER="${PROJECT_BINARY_DIR}")
    target_link_libraries(test-${name} PRIVATE ${suite_USES} ${CRITERION_LIBRARY})
    # A conda toolchain does not see the system libraries that Criterion itself needs.
    target_link_options(test-${name} PRIVATE LINKER:--allow-shlib-undefined)
    # One at a time: each test's threads take all the cores, and one test reads free GPU memory.
    add_test(NAME ${name} COMMAND test-${name} --jobs 1)
    set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

memstrat_suite(unit unit SUPPORT made_up.c shell.c USES memstrat_cli memstrat_real memstrat_vector_add)
memstrat_suite(strategies-sim strategies SUPPORT measuring.c USES memstrat_measure memstrat_sim)
memstrat_suite(strategies-gpu strategies SUPPORT measuring.c
               USES memstrat_measure memstrat_real memstrat_kernel)
set_tests_properties(strategies-gpu PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED, no GPU")

memstrat_suite(runtime runtime SUPPORT measuring.c USES memstrat_api memstrat_sim)
target_link_options(test-runtime PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free)

memstrat_suite(cli cli SUPPORT made_up.c shell.c USES memstrat_record)
add_dependencies(test-cli memstrat memstrat-sim memstrat_library manuals)

# Links all of a layer against only the layers that it declares.
if(NOT MEMSTRAT_SANITIZE)
    foreach(layer base record report host gpu strategies measure)
        add_library(layer-${layer} MODULE $<TARGET_OBJECTS:memstrat_${layer}>)
        target_link_libraries(layer-${layer} PRIVATE memstrat_${layer})
        if(layer MATCHES "gpu|strategies|measure")
            target_link_libraries(layer-${layer} PRIVATE memstrat_real)
        endif()
        target_link_options(layer-${layer} PRIVATE LINKER:--no-undefined)
        set_target_properties(layer-${layer} PROPERTIES LIBRARY_OUTPUT_DIRECTORY layers)
    endforeach()
endif()
