# What `cmake --install` and CPack deliver.
include(CMakePackageConfigHelpers)

set(man_page ${PROJECT_BINARY_DIR}/memstrat.1)
set(completion ${PROJECT_BINARY_DIR}/memstrat.bash)
add_custom_command(OUTPUT ${man_page} ${completion}
                   COMMAND memstrat-manuals man > ${man_page}
                   COMMAND memstrat-manuals bash > ${completion}
                   DEPENDS memstrat-manuals)
add_custom_target(manuals ALL DEPENDS ${man_page} ${completion})

# Libraries from a conda environment are found again after installing; system ones need no path.
set_target_properties(memstrat memstrat_library memstrat_runtime PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS memstrat)
install(TARGETS memstrat_watch memstrat_ends memstrat_boost memstrat-compile DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS memstrat_library memstrat_runtime EXPORT memstrat)
install(TARGETS memstrat_runtime_static EXPORT memstrat)
install(DIRECTORY include/memstrat TYPE INCLUDE)
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME memstrat)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/memstrat)
install(EXPORT memstrat NAMESPACE memstrat:: FILE memstrat-targets.cmake DESTINATION ${package_folder})
install(FILES cmake/memstrat-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(memstrat-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/memstrat-config-version.cmake DESTINATION ${package_folder})

# Paths relative to the file itself, so that the .tar.gz works wherever it is unpacked.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
           BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE lib_to_include)
foreach(library memstrat memstrat-runtime)
    configure_file(cmake/memstrat.pc.in ${library}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The memstrat contributors")
set(CPACK_PACKAGE_VENDOR "The memstrat contributors")
set(CPACK_PACKAGE_DESCRIPTION "Runs a CUDA pipeline under several memory strategies, times them
fairly, checks them against each other and says which to use.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
