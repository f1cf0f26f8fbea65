# Everything here is written on the public API alone.
file(GLOB sources CONFIGURE_DEPENDS kiln/*.c)
add_executable(kiln_command ${sources})
target_link_libraries(kiln_command PRIVATE kiln PkgConfig::JANSSON ${CMAKE_DL_LIBS} m)
set_target_properties(kiln_command PROPERTIES OUTPUT_NAME kiln EXPORT_NAME command)
add_executable(kiln::command ALIAS kiln_command)
