# Builds the timeline page into the server as it is written, so that no Node is needed.
find_path(ENVHOST_PRISM_DIR components/prism-core.min.js
          PATHS /usr/share/nodejs/prismjs /usr/lib/node_modules/prismjs DOC "Prism, for syntax colours")
find_path(ENVHOST_JSDIFF_DIR dist/diff.js
          PATHS /usr/share/nodejs/diff /usr/lib/node_modules/diff DOC "jsdiff, for changed words")

set(libraries "window.Prism = {manual: true, disableWorkerMessageHandler: true};\n")
set(library_files "")
if(ENVHOST_PRISM_DIR)
  # A grammar follows those that it extends.
  foreach(part core markup css clike javascript markup-templating bash c cpp cmake csharp docker go
          hcl ini java json jsx kotlin lua makefile markdown perl php protobuf python r ruby rust
          scala scss sql swift toml typescript tsx yaml zig)
    list(APPEND library_files "${ENVHOST_PRISM_DIR}/components/prism-${part}.min.js")
  endforeach()
else()
  message(WARNING "Prism was not found, so the timeline page has no syntax colours. "
                  "Install node-prismjs, or set ENVHOST_PRISM_DIR.")
endif()
if(ENVHOST_JSDIFF_DIR)
  list(APPEND library_files "${ENVHOST_JSDIFF_DIR}/dist/diff.js")
else()
  message(WARNING "jsdiff was not found, so the timeline page marks no changed words. "
                  "Install node-diff, or set ENVHOST_JSDIFF_DIR.")
endif()
foreach(file IN LISTS library_files)
  file(READ "${file}" text)
  string(APPEND libraries "${text}\n;\n")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${library_files})
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/libraries.new" "${libraries}")
file(COPY_FILE "${CMAKE_CURRENT_BINARY_DIR}/libraries.new" "${CMAKE_CURRENT_BINARY_DIR}/libraries.js"
     ONLY_IF_DIFFERENT)
# Debian moves each library's licence out of its folder.
foreach(folder IN ITEMS ${ENVHOST_PRISM_DIR} ${ENVHOST_JSDIFF_DIR})
  if(folder)
    cmake_path(GET folder FILENAME name)
    set(licence "${folder}/LICENSE")
    if(NOT EXISTS "${licence}")
      set(licence "/usr/share/doc/node-${name}/copyright")
    endif()
    install(FILES "${licence}" DESTINATION share/doc/envhost/licences RENAME node-${name})
  endif()
endforeach()

file(GLOB page_files CONFIGURE_DEPENDS ui/page/*.html ui/page/*.js ui/page/*.css ui/page/*.svg)
list(APPEND page_files "${CMAKE_CURRENT_BINARY_DIR}/libraries.js")
set(symbols "")
set(rows "")
foreach(file IN LISTS page_files)
  cmake_path(GET file FILENAME name)
  string(MAKE_C_IDENTIFIER "envhost_page_${name}" symbol)
  string(APPEND symbols "asm(R\"asm(.pushsection .rodata\n${symbol}: .incbin \"${file}\"\n.byte 0\n"
                        ".popsection)asm\");\nextern \"C\" [[gnu::visibility(\"hidden\")]] const char ${symbol}[];\n")
  string(APPEND rows "{\"${name}\", ${symbol}},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.cpp @ONLY CONTENT [[
#include "server/ui/page_files.hpp"
@symbols@
const std::map<std::string_view, std::string_view>& envhost::server::ui::page_files() {
  static const std::map<std::string_view, std::string_view> files{@rows@};
  return files;
}
]])
add_library(envhost_page_files STATIC "${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp")
target_include_directories(envhost_page_files PRIVATE ..)
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp" PROPERTIES OBJECT_DEPENDS "${page_files}")
# A compiler cache does not see into .incbin.
set_target_properties(envhost_page_files PROPERTIES CXX_COMPILER_LAUNCHER "")
