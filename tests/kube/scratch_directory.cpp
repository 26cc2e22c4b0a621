#include "kube/scratch_directory.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace reconq::test {

ScratchDirectory::ScratchDirectory()
    : path_((std::filesystem::temp_directory_path() / "reconq-XXXXXX").string()) {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchDirectory::write(const std::string& name, std::string_view text) const {
  std::string file = path_ + "/" + name;
  std::filesystem::create_directories(std::filesystem::path(file).parent_path());
  if (!(std::ofstream(file + ".new", std::ios::binary) << text << std::flush)) {
    throw std::runtime_error("cannot write " + file);
  }
  std::filesystem::rename(file + ".new", file);
  return file;
}

}  // namespace reconq::test
