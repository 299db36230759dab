cmake_minimum_required(VERSION 3.20)
project(warpweave LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(WARPWEAVE_OUTPUT_DIR "${PROJECT_SOURCE_DIR}/python/warpweave" CACHE PATH
    "Where the extension module is written")
option(WARPWEAVE_WERROR "Treat compiler warnings as errors" ON)

find_package(MLIR REQUIRED CONFIG)
if(LLVM_VERSION_MAJOR LESS 21 OR LLVM_VERSION_MAJOR GREATER 22)
  message(FATAL_ERROR "warpweave needs MLIR 21 or 22; ${MLIR_DIR} has ${LLVM_PACKAGE_VERSION}")
endif()
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 REQUIRED CONFIG)
find_package(Threads REQUIRED)
find_program(WARPWEAVE_TBLGEN mlir-tblgen HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)

# MLIR's imported targets depend on libLLVM.so. Naming the archives keeps the
# module self-contained, so that it loads beside the LLVM inside libtriton.
set(archives)
foreach(name MLIRAnalysis MLIRPass MLIRParser MLIRBytecodeReader MLIRAsmParser
             MLIRBytecodeOpInterface MLIRIR MLIRSupport LLVMSupport LLVMDemangle)
  find_library(WARPWEAVE_${name} lib${name}.a HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
  list(APPEND archives ${WARPWEAVE_${name}})
endforeach()

set(generated "${PROJECT_BINARY_DIR}/include")
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE td_includes)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS lib/*.cpp third_party/*.cpp)
add_library(warpweave OBJECT ${sources} python/src/Driver.cpp)
target_include_directories(warpweave PUBLIC include)

# Each folder of third_party declares its passes in include/<folder>/Passes.td.
file(GLOB declarations CONFIGURE_DEPENDS third_party/*/include/*/Passes.td)
foreach(td ${declarations})
  cmake_path(GET td PARENT_PATH folder)
  target_include_directories(warpweave PUBLIC "${folder}/..")
endforeach()
file(GLOB others CONFIGURE_DEPENDS include/warpweave/*/Passes.td third_party/*/include/*/*/Passes.td)
foreach(td ${declarations} ${others})
  cmake_path(GET td PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  add_custom_command(
    OUTPUT "${generated}/${name}/Passes.h.inc"
    COMMAND ${CMAKE_COMMAND} -E make_directory "${generated}/${name}"
    COMMAND ${WARPWEAVE_TBLGEN} -gen-pass-decls -name ${name} ${td_includes} ${td}
            -o "${generated}/${name}/Passes.h.inc"
    DEPENDS ${td})
  target_sources(warpweave PRIVATE "${generated}/${name}/Passes.h.inc")
endforeach()

set(td "${PROJECT_SOURCE_DIR}/include/warpweave/Dialect/Pipe/Pipe.td")
set(parts Dialect Types Attributes Ops)
set(generators dialect typedef attrdef op)
foreach(part generator IN ZIP_LISTS parts generators)
  set(stem "${generated}/Pipe/${part}")
  add_custom_command(
    OUTPUT "${stem}.h.inc" "${stem}.cpp.inc"
    COMMAND ${CMAKE_COMMAND} -E make_directory "${generated}/Pipe"
    COMMAND ${WARPWEAVE_TBLGEN} -gen-${generator}-decls ${td_includes} ${td} -o "${stem}.h.inc"
    COMMAND ${WARPWEAVE_TBLGEN} -gen-${generator}-defs ${td_includes} ${td} -o "${stem}.cpp.inc"
    DEPENDS ${td})
  target_sources(warpweave PRIVATE "${stem}.h.inc")
endforeach()

target_include_directories(warpweave SYSTEM PUBLIC
  "${generated}" ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_compile_options(warpweave PUBLIC -Wall -Wextra -ffunction-sections -fdata-sections
  $<$<BOOL:${WARPWEAVE_WERROR}>:-Werror>)
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(warpweave PRIVATE -fno-rtti)
endif()
target_precompile_headers(warpweave PRIVATE
  <mlir/IR/Builders.h> <mlir/IR/BuiltinOps.h> <mlir/IR/IRMapping.h> <mlir/Pass/Pass.h>
  <llvm/ADT/MapVector.h> <llvm/ADT/SetVector.h> <llvm/ADT/StringSet.h>)

pybind11_add_module(_C NO_EXTRAS python/src/Module.cpp)
target_link_libraries(_C PRIVATE warpweave -Wl,--start-group ${archives} -Wl,--end-group
  Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(_C PRIVATE -Wl,--exclude-libs,ALL -Wl,--gc-sections
  $<$<CONFIG:Release,MinSizeRel>:-s>)
set_target_properties(_C PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${WARPWEAVE_OUTPUT_DIR}")
