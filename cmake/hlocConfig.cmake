# find_package(hloc) defines:
#
#   hloc_add_library(<target> <module>
#                    [GRAD|VJP|JVP|JACOBIAN|HESSIAN|HVP <argument>...] [CHECKPOINT]
#                    [NAME <prefix>] [ENTRY <function>] [EXPORT <N=F[:grad=ARGS]>...]
#                    [SHAPE <I=DIMS>...] [BIND <I=file>...] [ALIAS <IN=OUT>...]
#                    [TARGET <triple>] [CPU <cpu>] [FEATURES <+a|-b>...]
#                    [MAX_THREADS <count>] [OPTIONS <flag>...])
#
# Linking to <target> gives the compiled module, the pool, and the header <prefix>.h.

if(CMAKE_VERSION VERSION_LESS 3.20)
  message(FATAL_ERROR "hloc needs CMake 3.20 or later, for dependency files")
endif()
cmake_policy(VERSION 3.20...3.31)

find_program(HLOC_EXECUTABLE hloc
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../target/release"
  DOC "The hloc command" NO_CMAKE_FIND_ROOT_PATH)
if(NOT HLOC_EXECUTABLE)
  set(hloc_FOUND FALSE)
  set(hloc_NOT_FOUND_MESSAGE "The hloc command was not found. Put it on PATH, or set HLOC_EXECUTABLE.")
  return()
endif()
set(HLOC_TARGET "" CACHE STRING "The triple that hloc compiles for; empty follows the toolchain")
set(HLOC_CPU "" CACHE STRING "The CPU that hloc compiles for; empty follows the C compiler's flags, or else hloc's default")

# The toolchain's triple, or nothing where it builds for this machine.
function(_hloc_toolchain_triple language result)
  list(LENGTH CMAKE_OSX_ARCHITECTURES architectures)
  if(CMAKE_${language}_COMPILER_TARGET)
    set(triple "${CMAKE_${language}_COMPILER_TARGET}")
  elseif(APPLE AND architectures GREATER 1)
    message(FATAL_ERROR "hloc compiles for one architecture at a time; set CMAKE_OSX_ARCHITECTURES to one")
  elseif(APPLE AND architectures EQUAL 1)
    set(triple "${CMAKE_OSX_ARCHITECTURES}-apple-darwin")
  elseif(NOT CMAKE_CROSSCOMPILING)
    set(triple "")
  else()
    execute_process(COMMAND "${CMAKE_${language}_COMPILER}" -dumpmachine
      OUTPUT_VARIABLE triple OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(NOT triple)
      message(FATAL_ERROR "hloc cannot tell the toolchain's target; set HLOC_TARGET")
    endif()
  endif()
  set(${result} "${triple}" PARENT_SCOPE)
endfunction()

# Writes the flags that this directory's sources get, for each configuration and language. It runs when the directory
# ends, since they may be set until then.
function(_hloc_write_c_flags target language stem)
  get_directory_property(options COMPILE_OPTIONS)
  set(flags "${CMAKE_${language}_COMPILER_ARG1} ${CMAKE_${language}_FLAGS}")
  foreach(configuration IN LISTS CMAKE_CONFIGURATION_TYPES CMAKE_BUILD_TYPE)
    string(TOUPPER "${configuration}" suffix)
    string(REPLACE ">" "$<ANGLE-R>" own "${CMAKE_${language}_FLAGS_${suffix}}")
    string(APPEND flags " $<$<CONFIG:${configuration}>:${own}>")
  endforeach()
  string(REPLACE "SHELL:" "" options "${options}")
  file(GENERATE OUTPUT "${stem}-$<CONFIG>-$<COMPILE_LANGUAGE>" CONTENT "${flags} $<JOIN:${options}, >\n" TARGET ${target})
endfunction()

function(hloc_add_library target module)
  set(derivatives GRAD VJP JVP JACOBIAN HESSIAN HVP)
  cmake_parse_arguments(PARSE_ARGV 2 arg
    "CHECKPOINT" "NAME;ENTRY;TARGET;CPU;MAX_THREADS" "${derivatives};EXPORT;SHAPE;BIND;ALIAS;FEATURES;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "hloc_add_library: cannot use ${arg_UNPARSED_ARGUMENTS}${arg_KEYWORDS_MISSING_VALUES}")
  endif()

  set(language CXX)
  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
  endif()
  if(NOT DEFINED arg_NAME)
    string(MAKE_C_IDENTIFIER "${target}" arg_NAME)
  endif()
  if(NOT DEFINED arg_TARGET AND HLOC_TARGET)
    set(arg_TARGET "${HLOC_TARGET}")
  elseif(NOT DEFINED arg_TARGET)
    _hloc_toolchain_triple(${language} arg_TARGET)
  endif()
  if(NOT DEFINED arg_CPU AND HLOC_CPU)
    set(arg_CPU "${HLOC_CPU}")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.hloc")
  file(MAKE_DIRECTORY "${folder}")
  set(c_flags "${folder}/flags-$<CONFIG>-${language}")
  cmake_language(EVAL CODE "cmake_language(DEFER CALL _hloc_write_c_flags ${target} ${language} [==[${folder}/flags]==])")
  if(CMAKE_CONFIGURATION_TYPES AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.21)
    string(APPEND folder "/$<CONFIG>")
  endif()
  set(library "${folder}/${CMAKE_STATIC_LIBRARY_PREFIX}${arg_NAME}${CMAKE_STATIC_LIBRARY_SUFFIX}")
  set(header "${folder}/${arg_NAME}.h")
  set(depfile "${folder}/${arg_NAME}.d")
  get_filename_component(module "${module}" ABSOLUTE)

  set(flags ${arg_OPTIONS})
  if(DEFINED arg_EXPORT)
    unset(arg_NAME)
  endif()
  foreach(keyword IN LISTS derivatives)
    list(JOIN arg_${keyword} "," arg_${keyword})
  endforeach()
  foreach(keyword ${derivatives} NAME ENTRY TARGET CPU FEATURES MAX_THREADS EXPORT SHAPE ALIAS)
    string(TOLOWER "--${keyword}" flag)
    string(REPLACE "_" "-" flag "${flag}")
    foreach(value IN LISTS arg_${keyword})
      list(APPEND flags "${flag}=${value}")
    endforeach()
  endforeach()
  foreach(binding IN LISTS arg_BIND)
    if(NOT binding MATCHES "^([^=]+)=(.+)$")
      message(FATAL_ERROR "hloc_add_library: BIND takes an argument and a file, as in params=w.npz, not `${binding}`")
    endif()
    get_filename_component(file "${CMAKE_MATCH_2}" ABSOLUTE)
    list(APPEND flags "--bind=${CMAKE_MATCH_1}=${file}")
  endforeach()
  if(arg_CHECKPOINT)
    list(APPEND flags --checkpoint)
  endif()

  add_custom_command(OUTPUT "${library}" "${header}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    # CMake reads the depfile, even where Make runs the command.
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKELEVEL
            "${HLOC_EXECUTABLE}" compile "${module}" "--cflags=@${c_flags}" ${flags}
            --emit static -o "${library}" --header "${header}" --depfile "${depfile}"
    DEPENDS "${module}" "${HLOC_EXECUTABLE}" "${c_flags}"
    DEPFILE "${depfile}"
    COMMENT "Compiling ${target} with hloc"
    VERBATIM)
  add_custom_target(${target}_hloc DEPENDS "${library}" "${header}")

  add_library(${target} INTERFACE)
  add_dependencies(${target} ${target}_hloc)
  target_include_directories(${target} INTERFACE "${folder}")
  target_link_libraries(${target} INTERFACE "${library}")
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_link_libraries(${target} INTERFACE -pthread)
  endif()
  if(NOT MSVC)
    target_link_libraries(${target} INTERFACE m)
  endif()
endfunction()
