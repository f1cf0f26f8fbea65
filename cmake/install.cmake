# The installed prefix, which can be moved whole, and its packages.

# Inside another project, only what its programs need at run time is installed.
if(NOT KILN_INSTALL_ALL)
    install(TARGETS kiln LIBRARY NAMELINK_SKIP)
    install(TARGETS kiln-worker DESTINATION "${CMAKE_INSTALL_LIBDIR}/kiln")
    return()
endif()

include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/kiln")
file(RELATIVE_PATH bindir_to_libdir "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH libdir_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH libdir_to_includedir "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")

set_target_properties(kiln_command PROPERTIES INSTALL_RPATH "$ORIGIN/${bindir_to_libdir}")
install(TARGETS kiln kiln_static kiln_command EXPORT kiln INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS kiln-worker kiln-emulator DESTINATION "${CMAKE_INSTALL_LIBDIR}/kiln")
if(KILN_MPI)
    set_target_properties(kiln-mpi PROPERTIES INSTALL_RPATH "$ORIGIN/${bindir_to_libdir}")
    install(TARGETS kiln-mpi COMPONENT mpi)
endif()
install(DIRECTORY include/kiln TYPE INCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples include TYPE DOC) # the pages link to the headers too

install(EXPORT kiln NAMESPACE kiln:: FILE kiln-targets.cmake DESTINATION "${package_dir}")
configure_package_config_file(cmake/kiln-config.cmake.in package/kiln-config.cmake INSTALL_DESTINATION "${package_dir}")
write_basic_package_version_file(package/kiln-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/kiln.pc.in package/kiln.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/package/kiln-config.cmake" "${PROJECT_BINARY_DIR}/package/kiln-config-version.cmake"
    cmake/kiln_embed.cmake DESTINATION "${package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/package/kiln.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

add_custom_command(OUTPUT package/kiln.1
    COMMAND ${CMAKE_COMMAND} -DKILN=$<TARGET_FILE:kiln_command> -DVERSION=${PROJECT_VERSION} -DOUTPUT=package/kiln.1
        "-DTEMPLATE=${PROJECT_SOURCE_DIR}/cmake/kiln.1.in" -P "${PROJECT_SOURCE_DIR}/cmake/make_manual.cmake"
    DEPENDS kiln_command cmake/kiln.1.in cmake/make_manual.cmake
    VERBATIM)
add_custom_target(kiln_manual ALL DEPENDS package/kiln.1)
install(FILES "${PROJECT_BINARY_DIR}/package/kiln.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR DEB TGZ)
    # All but kiln-mpi, which is tied to one MPI.
    set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};kiln;Unspecified;/")
    set(CPACK_PACKAGE_CONTACT "The Kiln authors")
    set(CPACK_STRIP_FILES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    # A package that is built against this release runs on any later one.
    set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/package/shlibs")
    file(CONFIGURE OUTPUT package/shlibs CONTENT "libkiln ${PROJECT_VERSION_MAJOR} kiln (>= ${PROJECT_VERSION})\n")
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libjansson-dev, libxxhash-dev") # for linking statically
    include(CPack)
endif()
