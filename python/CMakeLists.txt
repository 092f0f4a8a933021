# The extension module: on the real CUDA runtime for a wheel, and on the simulator for the tests.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT DLPACK_INCLUDE_DIR)
    message(FATAL_ERROR "memstrat's Python package needs DLPack's header: libdlpack-dev, or dlpack from conda-forge")
endif()

add_library(memstrat_python MODULE core/handle.c core/memory.c core/copies.c core/module.c core/plans.c
            core/records.c core/functions.c core/kernels.c core/types.c core/views.c)
target_include_directories(memstrat_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS} ${DLPACK_INCLUDE_DIR})
target_compile_definitions(memstrat_python PRIVATE Py_LIMITED_API=0x030B0000)
set_target_properties(memstrat_python PROPERTIES PREFIX "" OUTPUT_NAME _core.abi3
                      LIBRARY_OUTPUT_DIRECTORY memstrat)

add_dependencies(memstrat_python memstrat_watch memstrat_boost)

if(SKBUILD)
    # PyTorch and CuPy bring CUDA runtimes of their own, which must not see ours.
    target_link_options(memstrat_python PRIVATE
                        LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/core/exports.map)
    target_link_libraries(memstrat_python PRIVATE memstrat_cli memstrat_real memstrat_kernels)
    install(TARGETS memstrat_python memstrat_watch memstrat_ends memstrat_boost memstrat-compile
            DESTINATION memstrat COMPONENT python)
    install(FILES _memstrat_command.py DESTINATION . COMPONENT python)
    # With Jansson beside it, a wheel needs only the C and C++ libraries and the driver.
    set_target_properties(memstrat_python PROPERTIES INSTALL_RPATH $ORIGIN)
    file(REAL_PATH ${JANSSON_LIBRARY} jansson)
    install(FILES ${jansson} DESTINATION memstrat RENAME libjansson.so.4 COMPONENT python)
    install(FILES /usr/share/doc/libjansson4/copyright DESTINATION memstrat RENAME libjansson.txt
            COMPONENT python OPTIONAL)
    return()
endif()

target_link_libraries(memstrat_python PRIVATE memstrat_cli memstrat_sim)
target_link_options(memstrat_python PRIVATE
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/tests/python/simulated/exports.map)
foreach(file memstrat_watch memstrat_ends memstrat_boost memstrat-compile)
    add_custom_command(TARGET memstrat_python POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                       $<TARGET_FILE:${file}> memstrat/$<TARGET_FILE_NAME:${file}>)
endforeach()
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} memstrat/*.py)
foreach(module ${modules} _memstrat_command.py)
    configure_file(${module} ${module} COPYONLY)
endforeach()

# Two entries, so that ctest can run them side by side. `python` takes whatever the other does not.
set(tests ${PROJECT_SOURCE_DIR}/tests)
set(pytest Python::Interpreter -B -m pytest -q -p no:cacheprovider)
set(measuring ${tests}/python/test_compare_functions.py ${tests}/python/test_own_data.py
    ${tests}/python/test_results.py ${tests}/release_1_2)
list(TRANSFORM measuring PREPEND --ignore= OUTPUT_VARIABLE not_measuring)
add_test(NAME python COMMAND ${pytest} ${tests}/python ${not_measuring})
add_test(NAME python-compare COMMAND ${pytest} ${measuring})
# NumPy's idle BLAS threads would spin in every interpreter that a test starts.
set_tests_properties(python python-compare PROPERTIES
                     ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};OPENBLAS_THREAD_TIMEOUT=4"
                     ENVIRONMENT_MODIFICATION CUDA_VISIBLE_DEVICES=unset:)
set_tests_properties(python PROPERTIES COST 50)
set_tests_properties(python-compare PROPERTIES COST 60)
