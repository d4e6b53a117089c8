# Runs during `cmake --install`, when the prefix is known.
set(BIN ${CMAKE_INSTALL_PREFIX}/bin)
set(ETC ${CMAKE_INSTALL_PREFIX}/etc)
if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
  set(ETC /etc)
endif()

foreach(unit plimsolld.service plimsoll-aggregator.service)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/systemd/${unit} $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/systemd/system/${unit}
                 @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_PREFIX}/lib/systemd/system/${unit})
endforeach()

# An operator's own settings stay.
foreach(name config.yaml aggregator.yaml)
  if(NOT EXISTS $ENV{DESTDIR}${ETC}/plimsoll/${name})
    file(INSTALL ${CMAKE_CURRENT_LIST_DIR}/etc/${name} DESTINATION ${ETC}/plimsoll)
  endif()
endforeach()
