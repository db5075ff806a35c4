# Writes OUTPUT, a source file that names the commit of the tree in SOURCE, if that has changed.
execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=10
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
namespace segfold::bench {
extern const char* const commit;
const char* const commit = "@commit@";
}
]] @ONLY)
