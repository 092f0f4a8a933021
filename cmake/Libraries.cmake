# The three libraries that users link: libmemstrat-runtime, shared and static, and libmemstrat.

function(memstrat_public_library target file export)
    add_library(memstrat::${export} ALIAS ${target})
    target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    # Sleeping workers would lose their code if the library were unloaded.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} EXPORT_NAME ${export}
                          VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endfunction()

set(runtime_map ${PROJECT_SOURCE_DIR}/src/plan/exports.map)
set(api_map ${PROJECT_SOURCE_DIR}/src/cli/exports.map)
# Nothing inside calls the public functions, so their layers go in whole.
set(public_objects $<TARGET_OBJECTS:memstrat_plans> $<TARGET_OBJECTS:memstrat_staging>)

add_library(memstrat_runtime SHARED ${public_objects})
target_link_libraries(memstrat_runtime PRIVATE memstrat_strategies memstrat_verify memstrat_real_core)
target_link_options(memstrat_runtime PRIVATE LINKER:--version-script=${runtime_map},--no-undefined)
memstrat_public_library(memstrat_runtime memstrat-runtime runtime)

add_library(memstrat_library SHARED ${public_objects})
target_link_libraries(memstrat_library PRIVATE memstrat_api memstrat_real)
target_link_options(memstrat_library PRIVATE
                    LINKER:--version-script=${api_map})
memstrat_public_library(memstrat_library memstrat memstrat)

# One object in which only the public names are global, so that none can clash with a user's.
set(archives "")
foreach(layer strategies verify engine platform base)
    list(APPEND archives $<TARGET_FILE:memstrat_${layer}>)
endforeach()
set(objects ${public_objects} $<TARGET_OBJECTS:memstrat_real_core>)
add_custom_command(OUTPUT runtime.o COMMAND_EXPAND_LISTS VERBATIM
                   DEPENDS ${objects} ${archives} memstrat_plans memstrat_staging memstrat_real_core
                   COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o runtime.o ${objects} ${archives}
                   COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=memstrat_* runtime.o)
add_library(memstrat_runtime_static STATIC runtime.o)
target_link_libraries(memstrat_runtime_static INTERFACE CUDA::cudart_static stdc++ m)
set_target_properties(memstrat_runtime_static PROPERTIES LINKER_LANGUAGE C)
memstrat_public_library(memstrat_runtime_static memstrat-runtime runtime_static)
