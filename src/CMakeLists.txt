# One library for each layer. scripts/check_layers.py checks that includes point down, and the tests
# link each layer against only what it names here.
function(memstrat_layer name)
    cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "FOLDERS;EXCEPT;USES")
    list(TRANSFORM layer_FOLDERS APPEND /*.c)
    file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${layer_FOLDERS})
    list(REMOVE_ITEM sources ${layer_EXCEPT} "")
    add_library(memstrat_${name} STATIC ${sources})
    target_link_libraries(memstrat_${name} PUBLIC memstrat_options ${layer_USES})
endfunction()

# The layers see CUDA's headers but not its library, so that a program can choose the real runtime
# or the simulator.
add_library(memstrat_cuda_headers INTERFACE)
target_include_directories(memstrat_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

set(real_sources platform/real.c platform/cupti.c platform/nvml.c compiler/module.c)

memstrat_layer(base FOLDERS base USES m ${CMAKE_DL_LIBS})
memstrat_layer(platform FOLDERS platform EXCEPT ${real_sources}
               USES memstrat_base memstrat_cuda_headers Threads::Threads)
memstrat_layer(staging FOLDERS staging USES memstrat_platform)
memstrat_layer(engine FOLDERS engine USES memstrat_staging)
memstrat_layer(verify FOLDERS verify USES memstrat_engine)
memstrat_layer(strategies FOLDERS explicit managed streams baselines USES memstrat_engine)
memstrat_layer(plans FOLDERS plan USES memstrat_strategies memstrat_verify)
memstrat_layer(compiler FOLDERS compiler EXCEPT ${real_sources} USES memstrat_platform)
memstrat_layer(results FOLDERS results USES memstrat_base ${JANSSON_LIBRARY})
memstrat_layer(measure FOLDERS measure USES memstrat_plans memstrat_results)
memstrat_layer(report FOLDERS report USES memstrat_results)
memstrat_layer(cli FOLDERS cli profile EXCEPT cli/api.c cli/main.c cli/manuals.c
               USES memstrat_measure memstrat_report memstrat_compiler)
target_include_directories(memstrat_results SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR})
target_compile_definitions(memstrat_compiler PRIVATE MEMSTRAT_TOOLKIT_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
target_compile_definitions(memstrat_measure PRIVATE MEMSTRAT_BUILD_TYPE="$<IF:$<CONFIG:>,default,$<CONFIG>>")
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
           OUTPUT_VARIABLE bin_to_lib)
set_property(SOURCE base/loader.c PROPERTY COMPILE_DEFINITIONS MEMSTRAT_BIN_TO_LIB="${bin_to_lib}")

# The compilers run under this program, which is looked for beside the libraries.
file(GLOB child_sources CONFIGURE_DEPENDS compiler/child/*.c)
add_executable(memstrat-compile ${child_sources})
target_link_libraries(memstrat-compile PRIVATE memstrat_base)
target_compile_definitions(memstrat-compile PRIVATE MEMSTRAT_TOOLKIT_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
set_property(TARGET memstrat-compile PROPERTY RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(memstrat_compiler memstrat-compile)

file(GLOB programs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/standalone/*.cu)
add_custom_command(OUTPUT programs.c DEPENDS ${programs} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
                   COMMAND ${CMAKE_COMMAND} -DFROM=${PROJECT_SOURCE_DIR}/examples/standalone
                           -DTO=programs.c -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
target_sources(memstrat_report PRIVATE programs.c)

add_library(memstrat_api OBJECT cli/api.c)
target_link_libraries(memstrat_api PUBLIC memstrat_cli)

# What tests/sim replaces: first what the runtime library needs of it, then the rest.
add_library(memstrat_real_core OBJECT platform/real.c platform/copy_kernel.cu)
target_link_libraries(memstrat_real_core PUBLIC memstrat_platform CUDA::cudart_static Threads::Threads stdc++)
add_library(memstrat_real OBJECT platform/cupti.c platform/nvml.c compiler/module.c)
target_link_libraries(memstrat_real PUBLIC memstrat_real_core memstrat_compiler
                      INTERFACE $<TARGET_OBJECTS:memstrat_real_core>)
find_library(CUPTI_LIBRARY cupti HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_LIBRARY_ROOT}
             PATH_SUFFIXES extras/CUPTI/lib64)
set(cupti_folder ${CUDAToolkit_LIBRARY_DIR})
if(CUPTI_LIBRARY)
    cmake_path(GET CUPTI_LIBRARY PARENT_PATH cupti_folder)
endif()
set_property(SOURCE platform/cupti_load.c PROPERTY COMPILE_DEFINITIONS MEMSTRAT_CUPTI_FOLDER="${cupti_folder}")

# `memstrat profile` has the driver load it into another program.
file(GLOB watch_sources CONFIGURE_DEPENDS profile/injected/*.c)
add_library(memstrat_watch MODULE ${watch_sources} platform/cupti_load.c profile/libraries.c)
target_link_libraries(memstrat_watch PRIVATE memstrat_base memstrat_cuda_headers Threads::Threads)
target_link_options(memstrat_watch PRIVATE
                    LINKER:-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/profile/injected/exports.map)
set_target_properties(memstrat_watch PROPERTIES OUTPUT_NAME memstrat-watch)

# And it preloads this into every process, so it has no sanitizer and needs only the C library.
add_library(memstrat_ends MODULE profile/preloaded/ends.c)
target_include_directories(memstrat_ends PRIVATE .)
target_compile_definitions(memstrat_ends PRIVATE _GNU_SOURCE)
target_compile_options(memstrat_ends PRIVATE ${c_flags} -fno-sanitize=all)
target_link_libraries(memstrat_ends PRIVATE ${CMAKE_DL_LIBS})
target_link_options(memstrat_ends PRIVATE LINKER:-Bsymbolic,-z,now
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/profile/preloaded/exports.map)
set_target_properties(memstrat_ends PROPERTIES OUTPUT_NAME memstrat-ends)
add_dependencies(memstrat_watch memstrat_ends)

# `memstrat boost` preloads it. The staging ring is compiled again for it, as it must load into
# programs that have no sanitizer. Its dlsym needs the optimiser's tail call in every build type.
file(GLOB boost_sources CONFIGURE_DEPENDS boost/*.c)
add_library(memstrat_boost_staging OBJECT)
foreach(file base/arena base/arrays base/error base/format base/loader
             platform/affinity platform/handles platform/memory platform/process platform/ranks
             platform/shares platform/system platform/tasks platform/thread_pool
             staging/bounce_buffers staging/bounce_pool staging/cache_bypass staging/marks
             staging/pages staging/ring staging/strided)
    target_sources(memstrat_boost_staging PRIVATE ${file}.c)
endforeach()
# Listed twice, a file would be checked twice by clang-tidy.
set_target_properties(memstrat_boost_staging PROPERTIES EXPORT_COMPILE_COMMANDS OFF POSITION_INDEPENDENT_CODE ON)
target_include_directories(memstrat_boost_staging PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(memstrat_boost_staging PUBLIC _GNU_SOURCE)
target_compile_options(memstrat_boost_staging PUBLIC ${c_flags} -O2 -fno-sanitize=all -ffunction-sections -fdata-sections)
target_link_libraries(memstrat_boost_staging PUBLIC memstrat_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
add_library(memstrat_boost MODULE ${boost_sources})
target_link_libraries(memstrat_boost PRIVATE memstrat_boost_staging)
target_link_options(memstrat_boost PRIVATE LINKER:-Bsymbolic,--gc-sections,--no-undefined,-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/boost/exports.map)
set_target_properties(memstrat_boost PROPERTIES OUTPUT_NAME memstrat-boost)

include(${PROJECT_SOURCE_DIR}/cmake/Libraries.cmake)

if(NOT PROJECT_IS_TOP_LEVEL)
    return()
endif()

memstrat_layer(workloads FOLDERS workloads workloads/* USES m)
target_compile_options(memstrat_workloads PRIVATE -fopenmp-simd) # Only hints; it links nothing.
add_library(memstrat_kernels OBJECT workloads/vector_add/kernel.cu workloads/shapes/kernels.cu)
target_link_libraries(memstrat_kernels PUBLIC memstrat_workloads)

# It holds its own copy of the library.
add_executable(memstrat cli/main.c)
target_link_libraries(memstrat PRIVATE memstrat_cli memstrat_real memstrat_kernels)
add_dependencies(memstrat memstrat_watch memstrat_boost)

add_executable(memstrat-manuals cli/manuals.c cli/option_table.c cli/help.c measure/fields.c)
target_link_libraries(memstrat-manuals PRIVATE memstrat_base memstrat_cuda_headers)
