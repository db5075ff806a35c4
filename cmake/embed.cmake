# Writes OUTPUT, a C++ file that holds the text of FILES (relative to ROOT, joined by commas).
string(REPLACE "," ";" FILES "${FILES}")
set(entries "")
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" text)
  string(APPEND entries "EmbeddedFile{\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"codegen/embedded.hpp\"
namespace segfold::codegen {
std::span<const EmbeddedFile> embedded_files() {
static const EmbeddedFile files[] = {\n${entries}};
return files;
}
}
")
