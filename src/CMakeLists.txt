# One static library for each layer. The tests link each against only what it names here, so an
# include that points the wrong way fails to link.
function(memstrat_layer name)
    cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "FOLDERS;EXCEPT;USES")
    list(TRANSFORM layer_FOLDERS APPEND /*.c)
    file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${layer_FOLDERS})
    list(REMOVE_ITEM sources ${layer_EXCEPT} "")
    add_library(memstrat_${name} STATIC ${sources})
    target_link_libraries(memstrat_${name} PUBLIC memstrat_options ${layer_USES})
endfunction()

# The layers see CUDA's headers but not its library, so that a program can choose the real runtime
# or the stand-in.
add_library(memstrat_cuda_headers INTERFACE)
target_include_directories(memstrat_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

memstrat_layer(base FOLDERS base USES m)
memstrat_layer(record FOLDERS record USES memstrat_base ${JANSSON_LIBRARY})
memstrat_layer(report FOLDERS report USES memstrat_record)
memstrat_layer(host FOLDERS host USES memstrat_base OpenMP::OpenMP_C)
memstrat_layer(gpu FOLDERS gpu EXCEPT gpu/real.c gpu/cupti.c
               USES memstrat_host memstrat_cuda_headers ${CMAKE_DL_LIBS})
memstrat_layer(strategies FOLDERS pipeline explicit managed streams mapped cpu
               USES memstrat_gpu memstrat_record)
memstrat_layer(measure FOLDERS measure USES memstrat_strategies)
memstrat_layer(cli FOLDERS cli EXCEPT cli/main.c cli/manuals.c USES memstrat_measure memstrat_report)
target_include_directories(memstrat_record SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR})

add_library(memstrat_api OBJECT api/api.c)
target_link_libraries(memstrat_api PUBLIC memstrat_cli)

# What tests/sim replaces.
add_library(memstrat_real OBJECT gpu/real.c gpu/cupti.c)
target_link_libraries(memstrat_real PUBLIC memstrat_gpu CUDA::cudart_static Threads::Threads)
find_library(CUPTI_LIBRARY cupti HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_LIBRARY_ROOT}
             PATH_SUFFIXES extras/CUPTI/lib64)
set(cupti_folder ${CUDAToolkit_LIBRARY_DIR})
if(CUPTI_LIBRARY)
    cmake_path(GET CUPTI_LIBRARY PARENT_PATH cupti_folder)
endif()
target_compile_definitions(memstrat_real PRIVATE MEMSTRAT_CUPTI_FOLDER="${cupti_folder}")

add_library(memstrat_library SHARED)
add_library(memstrat::memstrat ALIAS memstrat_library)
target_link_libraries(memstrat_library PRIVATE memstrat_api memstrat_real)
target_include_directories(memstrat_library INTERFACE
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(memstrat_library PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
set_target_properties(memstrat_library PROPERTIES OUTPUT_NAME memstrat EXPORT_NAME memstrat
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

if(NOT PROJECT_IS_TOP_LEVEL)
    return()
endif()

memstrat_layer(vector_add FOLDERS vector_add USES m OpenMP::OpenMP_C)
add_library(memstrat_kernel OBJECT vector_add/kernel.cu)
target_link_libraries(memstrat_kernel PUBLIC memstrat_vector_add)
target_compile_options(memstrat_kernel PRIVATE --threads=0)

# It uses only the public API, but holds its own copy of the library, so that it is one file.
add_executable(memstrat cli/main.c)
target_link_libraries(memstrat PRIVATE memstrat_api memstrat_real memstrat_kernel)

add_executable(memstrat-manuals cli/manuals.c cli/option_table.c cli/help.c)
target_link_libraries(memstrat-manuals PRIVATE memstrat_record)
